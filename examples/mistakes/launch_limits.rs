//! A mistake: `launch-limits`.
//!
//! A launch has a dimension of zero, or exceeds a limit of the hardware.

use cuda_core::*;
use cuda_device::*;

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

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 2048).unwrap();
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2048, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, &mut out) }.unwrap();
}
