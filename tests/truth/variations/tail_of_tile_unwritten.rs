// truth: fault | the last block fills only part of its tile, and sums all of it
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn tail_of_tile_unwritten(input: &[f32], mut sums: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        if i < input.len() {
            unsafe { TILE[t] = input[i] };
        }
        thread::sync_threads();
        if t == 0 {
            let mut sum = 0.0;
            for k in 0..256 {
                sum += unsafe { TILE[k] };
            }
            unsafe { *sums.get_unchecked_mut(thread::blockIdx_x() as usize) = sum };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, 10_000)?;
    let mut sums = DeviceBuffer::<f32>::zeroed(&stream, 40)?;
    unsafe { module.tail_of_tile_unwritten(&stream, LaunchConfig::for_num_elems(10_000), &input, &mut sums) }?;
    Ok(())
}
