//! Sums each row of a matrix. It is right only if `BLOCK` is a power of two, and `WAITS` is true.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread};

const BLOCK: u32 = 4;
const WAITS: bool = true;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn row_sums(columns: u32, steps: u32, matrix: &[f32], mut sums: DisjointSlice<f32>) {
        static mut PARTS: SharedArray<f32, { BLOCK as usize }> = SharedArray::UNINIT;
        let (row, id) = (thread::blockIdx_x(), thread::threadIdx_x());
        let mut part = 0.0;
        for step in 0..steps {
            if step * BLOCK + id < columns {
                part += matrix[(row * columns + step * BLOCK + id) as usize];
            }
        }
        unsafe { PARTS[id as usize] = part };
        if WAITS {
            thread::sync_threads();
        }
        if id == 0 {
            for other in 1..1 << BLOCK.ilog2() {
                part += unsafe { PARTS[other] };
            }
            unsafe { *sums.get_unchecked_mut(row as usize) = part };
        }
    }

    #[kernel]
    pub fn scale<const EACH: usize>(input: &[f32], mut output: DisjointSlice<f32>) {
        let first = thread::index_1d().get() * EACH;
        for at in first..first + EACH {
            if at < output.len() {
                unsafe { *output.get_unchecked_mut(at) = 3.0 * input[at] };
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let (rows, columns) = (6u32, 100u32);
    let matrix = DeviceBuffer::<f32>::zeroed(&stream, (rows * columns) as usize)?;
    let mut sums = DeviceBuffer::<f32>::zeroed(&stream, rows as usize)?;
    let config = LaunchConfig { grid_dim: (rows, 1, 1), block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.row_sums(&stream, config, columns, columns.div_ceil(BLOCK), &matrix, &mut sums) }?;

    let length: usize = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, length)?;
    let mut output = DeviceBuffer::<f32>::zeroed(&stream, length)?;
    let grid_dim = (length.div_ceil(512) as u32, 1, 1);
    let config = LaunchConfig { grid_dim, block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.scale::<2>(&stream, config, &input, &mut output) }?;
    Ok(())
}
