//! A mistake: `launch-rank`.
//!
//! A launch has more or fewer dimensions than the kernel's indexing.

use cuda_core::{CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = 0.0;
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream, out: &mut DeviceBuffer<f32>) {
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, out) }.unwrap();
}
