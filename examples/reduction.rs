//! Sums each block's share of a vector: a halving tree in shared memory, then a warp's shuffles.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread, warp};

const BLOCK: usize = 256;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn block_sum(input: &[f32], mut sums: DisjointSlice<f32>) {
        static mut PARTIAL: SharedArray<f32, BLOCK> = SharedArray::UNINIT;

        let own = thread::threadIdx_x() as usize;
        let block = thread::blockIdx_x() as usize;
        let i = block * BLOCK + own;
        unsafe { PARTIAL[own] = if i < input.len() { input[i] } else { 0.0 } };
        thread::sync_threads();

        let mut half = BLOCK / 2;
        while half >= 32 {
            if own < half {
                unsafe { PARTIAL[own] += PARTIAL[own + half] };
            }
            thread::sync_threads();
            half /= 2;
        }

        if own < 32 {
            let mut total = unsafe { PARTIAL[own] };
            for distance in [16, 8, 4, 2, 1] {
                total += warp::shuffle_down_f32(total, distance);
            }
            if own == 0 && block < sums.len() {
                // SAFETY: one thread of each block gets here, and the index is in bounds.
                unsafe { *sums.get_unchecked_mut(block) = total };
            }
        }
    }
}

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let input = DeviceBuffer::from_host(&stream, &vec![1.0f32; LENGTH])?;
    let mut sums = DeviceBuffer::<f32>::zeroed(&stream, LENGTH.div_ceil(BLOCK))?;
    let config = LaunchConfig::for_num_elems(LENGTH as u32);
    unsafe { module.block_sum(&stream, config, &input, &mut sums) }?;

    println!("{:?}", sums.to_host_vec(&stream)?);
    Ok(())
}
