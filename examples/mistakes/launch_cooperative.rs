//! A mistake: `launch-cooperative`.
//!
//! A kernel with a grid barrier is not launched cooperatively.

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
        grid::sync();
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, &mut out) }.unwrap();
}
