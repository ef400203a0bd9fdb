// truth: clean | the mended form of: the number of warps is rounded down, so the last warp's sum is lost
// Written from the report https://github.com/flashinfer-ai/flashinfer/pull/3879
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn norm_with_partial_warp_fixed(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut PARTS: SharedArray<f32, 32> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let lanes = (thread::blockDim_x() - (thread::threadIdx_x() & !31)).min(32);
        let mask = u32::MAX >> (32 - lanes);
        let x = input[thread::index_1d().get()];
        let mut sum = x * x;
        for gap in [16, 8, 4, 2, 1] {
            let has_partner = (thread::threadIdx_x() & 31) + gap < lanes;
            let other =
                warp::shuffle_f32_sync(mask, sum, if has_partner { (thread::threadIdx_x() & 31) + gap } else { 0 });
            if has_partner {
                sum += other;
            }
        }
        if t % 32 == 0 {
            unsafe { PARTS[t / 32] = sum };
        }
        thread::sync_threads();
        let mut total = 0.0;
        for w in 0..(thread::blockDim_x() + 31) as usize / 32 {
            total += unsafe { PARTS[w] };
        }
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = x / (total + 1e-6).sqrt();
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tokens: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, tokens as usize * 180)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, tokens as usize * 180)?;
    let config = LaunchConfig { grid_dim: (tokens, 1, 1), block_dim: (180, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.norm_with_partial_warp_fixed(&stream, config, &input, &mut out) }?;
    Ok(())
}
