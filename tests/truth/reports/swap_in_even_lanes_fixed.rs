// truth: clean | the mended form of: only even threads reach the first barrier, and all the second
// Written from the report https://github.com/tile-ai/tilelang/issues/1026
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn swap_in_even_lanes_fixed(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut S: SharedArray<f32, 32> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        unsafe { S[t] = input[t] };
        thread::sync_threads();
        let mut a = 0.0;
        if t % 2 == 0 {
            a = unsafe { S[t] };
            unsafe { S[t ^ 1] = a };
        }
        thread::sync_threads();
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = a + unsafe { S[t] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, 32)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 32)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.swap_in_even_lanes_fixed(&stream, config, &input, &mut out) }?;
    Ok(())
}
