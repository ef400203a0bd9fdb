//! A mistake: `launch-arguments`.
//!
//! The arguments of a launch macro, or of a launch by name, do not fit the kernel's parameters.

use cuda_core::*;
use cuda_device::*;
use cuda_host::cuda_launch;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn fill(value: f32, mut out: DisjointSlice<f32>) {
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = value;
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe {
        cuda_launch! {
            kernel: kernels::fill, stream: stream, module: module, config: config,
            args: [slice_mut(out), 1.5f32]
        }
    }.unwrap();
}
