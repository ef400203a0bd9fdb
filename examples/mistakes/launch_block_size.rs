//! A mistake: `launch-block-size`.
//!
//! A launch has another block size than the kernel's body assumes.

use cuda_core::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn clear(mut out: DisjointSlice<f32>) {
        let i = (thread::blockIdx_x() * 128 + thread::threadIdx_x()) as usize;
        if i < out.len() {
            unsafe { *out.get_unchecked_mut(i) = 0.0 };
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear(stream, config, &mut out) }.unwrap();
}
