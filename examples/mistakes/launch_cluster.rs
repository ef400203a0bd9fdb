//! A mistake: `launch-cluster`.
//!
//! A kernel uses clusters without a cluster shape, or its grid is not made of whole clusters.

use cuda_core::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[cluster_launch(2, 1, 1)]
    pub fn clear(mut out: DisjointSlice<f32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = 0.0;
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (5, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, &mut out) }.unwrap();
}
