// truth: race | thread 0 of each block adds to one total, and the grid has several blocks for n > 256
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn total_without_atomic(input: &[f32], total: *mut f32) {
        static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { TILE[t] = input.get(i).copied().unwrap_or(0.0) };
        let mut half = 128;
        while half > 0 {
            thread::sync_threads();
            if t < half {
                unsafe { TILE[t] += TILE[t + half] };
            }
            half >>= 1;
        }
        if t == 0 {
            unsafe { *total += TILE[0] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let text = std::fs::read_to_string("samples.txt")?;
    let samples: Vec<f32> = text.lines().map(|line| line.parse().unwrap()).collect();
    let input = DeviceBuffer::from_host(&stream, &samples)?;
    let total = DeviceBuffer::<f32>::zeroed(&stream, 1)?;
    let config = LaunchConfig::for_num_elems(samples.len() as u32);
    unsafe { module.total_without_atomic(&stream, config, &input, total.cu_deviceptr() as *mut f32) }?;
    Ok(())
}
