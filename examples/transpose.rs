//! Transposes a matrix through a tile in shared memory, so that both reads and writes run along rows.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread};

const TILE: usize = 16;
/// One more than a row of the tile, so that a column is spread over the memory banks.
const PITCH: usize = TILE + 1;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn transpose(rows: u32, columns: u32, input: &[f32], mut output: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, { TILE * PITCH }> = SharedArray::UNINIT;

        let (rows, columns) = (rows as usize, columns as usize);
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let top = thread::blockIdx_y() as usize * TILE;
        let left = thread::blockIdx_x() as usize * TILE;
        if top + y < rows && left + x < columns {
            unsafe { HELD[y * PITCH + x] = input[(top + y) * columns + left + x] };
        }
        thread::sync_threads();

        let at = (left + y) * rows + top + x;
        if left + y < columns && top + x < rows && at < output.len() {
            // SAFETY: `top + x < rows`, so no two threads share an index, and it is in bounds.
            unsafe { *output.get_unchecked_mut(at) = HELD[x * PITCH + y] };
        }
    }
}

const ROWS: usize = 40;
const COLUMNS: usize = 72;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let numbers: Vec<f32> = (0..ROWS * COLUMNS).map(|i| i as f32).collect();
    let input = DeviceBuffer::from_host(&stream, &numbers)?;
    let mut output = DeviceBuffer::<f32>::zeroed(&stream, ROWS * COLUMNS)?;
    let config = LaunchConfig {
        grid_dim: (COLUMNS.div_ceil(TILE) as u32, ROWS.div_ceil(TILE) as u32, 1),
        block_dim: (TILE as u32, TILE as u32, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.transpose(&stream, config, ROWS as u32, COLUMNS as u32, &input, &mut output) }?;

    println!("{:?}", &output.to_host_vec(&stream)?[..4]);
    Ok(())
}
