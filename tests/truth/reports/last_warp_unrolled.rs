// truth: race | the last six steps of a reduction have no warp barrier
// Written from the report https://github.com/mark-poscablo/gpu-sum-reduction/issues/1
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn last_warp_unrolled(input: &[f32], mut out: DisjointSlice<f32>) {
        let s = DynamicSharedArray::<f32>::get();
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { *s.add(t) = if i < input.len() { input[i] } else { 0.0 } };
        thread::sync_threads();
        let mut half = thread::blockDim_x() as usize / 2;
        while half > 32 {
            if t < half {
                unsafe { *s.add(t) += *s.add(t + half) };
            }
            thread::sync_threads();
            half /= 2;
        }
        if t < 32 {
            for gap in [32, 16, 8, 4, 2, 1] {
                let sum = unsafe { *s.add(t) + *s.add(t + gap) };
                unsafe { *s.add(t) = sum };
            }
        }
        if t == 0 {
            unsafe { *out.get_unchecked_mut(thread::blockIdx_x() as usize) = *s };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let blocks = n.div_ceil(256);
    let input = DeviceBuffer::<f32>::zeroed(&stream, n as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, blocks as usize)?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 256 * 4 };
    unsafe { module.last_warp_unrolled(&stream, config, &input, &mut out) }?;
    Ok(())
}
