// truth: bounds | the scratch has a slot for each warp of 64, and warps have 32 lanes
// Written from the report https://github.com/ROCm/rocSOLVER/pull/1019
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

const THREADS: usize = 1024;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn dot_with_warp_slots(a: &[f32], b: &[f32], mut out: DisjointSlice<f32>) {
        static mut PARTS: SharedArray<f32, { THREADS / 64 }> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let mut sum = 0.0;
        let mut i = t;
        while i < a.len().min(b.len()) {
            sum += a[i] * b[i];
            i += THREADS;
        }
        let mut gap = 16;
        while gap > 0 {
            sum += warp::shuffle_down_f32(sum, gap);
            gap >>= 1;
        }
        if t & 31 == 0 {
            unsafe { *PARTS.as_mut_ptr().add(t >> 5) = sum };
        }
        thread::sync_threads();
        if t == 0 {
            let mut total = 0.0;
            for w in 0..THREADS / 32 {
                total += unsafe { *PARTS.as_mut_ptr().add(w) };
            }
            unsafe { *out.get_unchecked_mut(0) = total };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let a = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let b = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.dot_with_warp_slots(&stream, config, &a, &b, &mut out) }?;
    Ok(())
}
