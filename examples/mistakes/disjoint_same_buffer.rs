//! A mistake: `disjoint-same-buffer`.
//!
//! A launch passes one buffer for two parameters, and threads race in it.

use cuda_core::*;
use cuda_device::*;
use cuda_host::cuda_launch;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn shift(input: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let next = input.get(index.get() + 1).copied().unwrap_or(0.0);
        if let Some(cell) = out.get_mut(index) {
            *cell = next;
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe {
        cuda_launch! {
            kernel: kernels::shift, stream: stream, module: module, config: config,
            args: [slice(out), slice_mut(out)]
        }
    }.unwrap();
}
