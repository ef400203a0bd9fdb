// truth: bounds | the guard is `i > n`, and the grid always has a thread for `n`
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn grid_plus_one(n: u32, gain: f32, mut samples: DisjointSlice<f32>) {
        let i = thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x();
        if i > n {
            return;
        }
        unsafe { *samples.get_unchecked_mut(i as usize) *= gain };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let seconds: u32 = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(3);
    let n = seconds * 44_100;
    let mut samples = DeviceBuffer::<f32>::zeroed(&stream, n as usize)?;
    unsafe { module.grid_plus_one(&stream, covering(n), n, 0.5, &mut samples) }?;
    Ok(())
}

fn covering(n: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (n / 128 + 1, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 }
}
