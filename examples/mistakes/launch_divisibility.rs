//! A mistake: `launch-divisibility`.
//!
//! A launch passes a size that the kernel's loop does not divide.

use cuda_core::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn sum(size: u32, mut out: DisjointSlice<f32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            for tile in 0..size / 16 {
                *cell += tile as f32;
            }
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.sum(stream, config, 100, &mut out) }.unwrap();
}
