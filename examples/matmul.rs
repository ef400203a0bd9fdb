//! Multiplies two square matrices, a 16×16 tile at a time through shared memory.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, device, kernel, thread};

const TILE: usize = 16;

/// An element of an `n`×`n` matrix, or zero outside it.
#[device]
fn padded(matrix: &[f32], n: usize, row: usize, col: usize) -> f32 {
    if row < n && col < n { matrix[row * n + col] } else { 0.0 }
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn matmul(n: u32, left: &[f32], right: &[f32], mut product: DisjointSlice<f32>) {
        static mut LEFT: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;
        static mut RIGHT: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;

        let n = n as usize;
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let row = thread::blockIdx_y() as usize * TILE + y;
        let col = thread::blockIdx_x() as usize * TILE + x;
        let mut total = 0.0;
        for step in 0..n.div_ceil(TILE) {
            unsafe {
                LEFT[y * TILE + x] = padded(left, n, row, step * TILE + x);
                RIGHT[y * TILE + x] = padded(right, n, step * TILE + y, col);
            }
            thread::sync_threads();
            for k in 0..TILE {
                total += unsafe { LEFT[y * TILE + k] * RIGHT[k * TILE + x] };
            }
            thread::sync_threads();
        }
        if row < n && col < n && row * n + col < product.len() {
            // SAFETY: `col < n`, so no two threads share an index, and it is in bounds.
            unsafe { *product.get_unchecked_mut(row * n + col) = total };
        }
    }
}

const SIDE: usize = 72;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let left = DeviceBuffer::from_host(&stream, &vec![1.0f32; SIDE * SIDE])?;
    let right = DeviceBuffer::from_host(&stream, &vec![2.0f32; SIDE * SIDE])?;
    let mut product = DeviceBuffer::<f32>::zeroed(&stream, SIDE * SIDE)?;
    let tiles = SIDE.div_ceil(TILE) as u32;
    let config = LaunchConfig {
        grid_dim: (tiles, tiles, 1),
        block_dim: (TILE as u32, TILE as u32, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.matmul(&stream, config, SIDE as u32, &left, &right, &mut product) }?;

    println!("{:?}", &product.to_host_vec(&stream)?[..4]);
    Ok(())
}
