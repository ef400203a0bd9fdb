//! A mistake: `launch-contract`.
//!
//! A launch breaks its kernel's `#[launch_contract]`.

use cuda_core::LaunchConfig1D;
use cuda_device::{DisjointSlice, cuda_module, kernel, launch_contract, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[launch_contract(domain = 1, block = (128, 1, 1))]
    pub fn clear(mut out: DisjointSlice<f32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = 0.0;
        }
    }
}

fn prepare(module: &kernels::LoadedModule) {
    module.prepare_clear(LaunchConfig1D::new(4, 256, 0)).unwrap();
}
