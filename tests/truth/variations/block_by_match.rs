// truth: bounds | the block is 512 for long rows, and the partial sums have 256 slots
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn block_by_match(cols: usize, matrix: &[f32], mut sums: DisjointSlice<f32>) {
        static mut PARTIAL: SharedArray<f32, 256> = SharedArray::UNINIT;
        let (row, t) = (thread::blockIdx_x() as usize, thread::threadIdx_x() as usize);
        let width = thread::blockDim_x() as usize;
        let mut sum = 0.0;
        for col in (t..cols).step_by(width) {
            sum += matrix[row * cols + col];
        }
        unsafe { PARTIAL[t] = sum };
        thread::sync_threads();
        if t == 0 {
            let mut total = 0.0;
            for other in 0..width {
                total += unsafe { PARTIAL[other] };
            }
            unsafe { *sums.get_unchecked_mut(row) = total };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let cols: usize = std::env::var("COLS")?.parse()?;
    let threads = match cols {
        0..=1024 => 128,
        1025..=8192 => 256,
        _ => 512,
    };
    let matrix = DeviceBuffer::from_host(&stream, &vec![1.0f32; 16 * cols])?;
    let mut sums = DeviceBuffer::<f32>::zeroed(&stream, 16)?;
    let config = LaunchConfig { grid_dim: (16, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.block_by_match(&stream, config, cols, &matrix, &mut sums) }?;
    Ok(())
}
