// truth: clean | the mended form of: a `continue` on a thread's own data skips the barriers of the loop
// Written from the report https://github.com/1bit-MONSTER/1bit-MONSTER/issues/1262
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn skip_unrouted_experts_fixed(routes: &[i32], weights: &[f32], mut out: DisjointSlice<f32>) {
        static mut W: SharedArray<f32, 128> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let mut sum = 0.0;
        for slot in 0..4 {
            let expert = routes[slot];
            if expert < 0 || expert >= 8 {
                continue;
            }
            unsafe { W[t] = weights[expert as usize * 128 + t] };
            thread::sync_threads();
            sum += unsafe { W[127 - t] };
            thread::sync_threads();
        }
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let chosen: Vec<i32> = std::env::args().skip(1).filter_map(|word| word.parse().ok()).collect();
    assert_eq!(chosen.len(), 16);
    let routes = DeviceBuffer::from_host(&stream, &chosen)?;
    let weights = DeviceBuffer::<f32>::zeroed(&stream, 8 * 128)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 128)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.skip_unrouted_experts_fixed(&stream, config, &routes, &weights, &mut out) }?;
    Ok(())
}
