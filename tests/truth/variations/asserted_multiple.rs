// truth: clean | four elements to a thread and no guard, but the host asserts a multiple of 512
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn asserted_multiple(input: &[f32], mut out: DisjointSlice<f32>) {
        let first = thread::index_1d().get() * 4;
        for i in first..first + 4 {
            unsafe { *out.get_unchecked_mut(i) = input.get_unchecked(i).max(0.0) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).expect("a length").parse().expect("a number");
    assert_eq!(n % 512, 0, "the length must be a multiple of 512");
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let config = LaunchConfig { grid_dim: ((n / 512) as u32, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.asserted_multiple(&stream, config, &input, &mut out) }?;
    Ok(())
}
