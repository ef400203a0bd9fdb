//! Running totals within each block: at every step a thread adds the total that is twice as far back.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread};

const BLOCK: usize = 256;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn block_scan(input: &[f32], mut totals: DisjointSlice<f32>) {
        static mut SO_FAR: SharedArray<f32, BLOCK> = SharedArray::UNINIT;

        let own = thread::threadIdx_x() as usize;
        let i = thread::blockIdx_x() as usize * BLOCK + own;
        unsafe { SO_FAR[own] = if i < input.len() { input[i] } else { 0.0 } };
        thread::sync_threads();

        let mut distance = 1;
        while distance < BLOCK {
            let earlier = if own >= distance { unsafe { SO_FAR[own - distance] } } else { 0.0 };
            thread::sync_threads();
            unsafe { SO_FAR[own] += earlier };
            thread::sync_threads();
            distance *= 2;
        }

        if let Some((total, _)) = totals.get_mut_indexed() {
            *total = unsafe { SO_FAR[own] };
        }
    }
}

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let input = DeviceBuffer::from_host(&stream, &vec![1.0f32; LENGTH])?;
    let mut totals = DeviceBuffer::<f32>::zeroed(&stream, LENGTH)?;
    let config = LaunchConfig::for_num_elems(LENGTH as u32);
    unsafe { module.block_scan(&stream, config, &input, &mut totals) }?;

    println!("{:?}", totals.to_host_vec(&stream)?);
    Ok(())
}
