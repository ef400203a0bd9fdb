//! A mistake: `launch-coverage`.
//!
//! A launch has too few threads for its data.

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
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1000).unwrap();
    let blocks = 1000 / 256;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, &mut out) }.unwrap();
}
