// truth: clean | the mended form of: the tile is filled for the next matrix while it is read for this one
// Written from the report https://github.com/ggml-org/llama.cpp/pull/20507
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn transpose_several_matrices_fixed(
        rows: u32,
        cols: u32,
        matrices: u32,
        input: &[f32],
        mut out: DisjointSlice<f32>,
    ) {
        static mut TILE: SharedArray<f32, { 16 * 17 }> = SharedArray::UNINIT;
        let (tx, ty) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let (rows, cols) = (rows as usize, cols as usize);
        let (x, y) = (thread::blockIdx_x() as usize * 16, thread::blockIdx_y() as usize * 16);
        for m in 0..matrices as usize {
            if y + ty < rows && x + tx < cols {
                unsafe { TILE[ty * 17 + tx] = input[m * rows * cols + (y + ty) * cols + x + tx] };
            }
            thread::sync_threads();
            if x + ty < cols && y + tx < rows {
                unsafe { *out.get_unchecked_mut(m * rows * cols + (x + ty) * rows + y + tx) = TILE[tx * 17 + ty] };
            }
            thread::sync_threads();
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let (rows, cols, matrices) = (10u32, 10u32, 5u32);
    let input = DeviceBuffer::<f32>::zeroed(&stream, 500)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 500)?;
    let config = LaunchConfig {
        grid_dim: (cols.div_ceil(16), rows.div_ceil(16), 1),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.transpose_several_matrices_fixed(&stream, config, rows, cols, matrices, &input, &mut out) }?;
    Ok(())
}
