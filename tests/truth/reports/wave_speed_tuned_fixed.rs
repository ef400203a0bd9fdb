// truth: clean | the mended form of: the block size is tuned past a shared array of 256
// Written from the report https://github.com/seanwevans/fluid-sims/pull/26
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn wave_speed_tuned_fixed(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut FASTEST: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { FASTEST[t] = if i < input.len() { input[i].abs() } else { 0.0 } };
        thread::sync_threads();
        let mut half = thread::blockDim_x() as usize / 2;
        while half > 0 {
            if t < half {
                unsafe { FASTEST[t] = FASTEST[t].max(FASTEST[t + half]) };
            }
            thread::sync_threads();
            half /= 2;
        }
        if t == 0 {
            unsafe { *out.get_unchecked_mut(thread::blockIdx_x() as usize) = FASTEST[0] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let cells: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, cells as usize)?;
    for threads in [64u32, 128, 256] {
        let blocks = cells.div_ceil(threads);
        let mut out = DeviceBuffer::<f32>::zeroed(&stream, blocks as usize)?;
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
        unsafe { module.wave_speed_tuned_fixed(&stream, config, &input, &mut out) }?;
    }
    Ok(())
}
