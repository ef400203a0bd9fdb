//! Multiplies two `f16` matrices on the tensor cores of sm_80 and later.
//!
//! A block of four warps makes a 64×64 tile of the product. While it multiplies one slab of the
//! inputs, `cp.async` fetches the next two into the other stages of shared memory.
#![feature(f16)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::async_copy::{cp_async_cg_16, cp_async_commit_group, cp_async_wait_group};
use cuda_device::wmma::{ldmatrix_x4, ldmatrix_x4_trans, mma_m16n8k16_f32_f16};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, device, kernel, thread};

const THREADS: usize = 128;
const TILE: usize = 64;
/// How many columns of `left`, and rows of `right`, make a slab.
const DEPTH: usize = 32;
const STAGES: usize = 3;
/// The elements in 16 bytes, which is what `cp.async` copies and a row of `ldmatrix` holds.
const CHUNK: usize = 8;
const SLAB: usize = TILE * DEPTH;

static mut LEFT: SharedArray<f16, { STAGES * SLAB }, 128> = SharedArray::UNINIT;
static mut RIGHT: SharedArray<f16, { STAGES * SLAB }, 128> = SharedArray::UNINIT;

/// Where a chunk of `left` is kept. The XOR spreads eight rows over all the banks.
#[device]
unsafe fn left_chunk(stage: usize, row: usize, chunk: usize) -> *mut u32 {
    let offset = stage * SLAB + row * DEPTH + (chunk ^ (row / 2 % 4)) * CHUNK;
    unsafe { SharedArray::as_raw_mut_ptr(&raw mut LEFT).add(offset).cast() }
}

#[device]
unsafe fn right_chunk(stage: usize, row: usize, chunk: usize) -> *mut u32 {
    let offset = stage * SLAB + row * TILE + (chunk ^ (row % 8)) * CHUNK;
    unsafe { SharedArray::as_raw_mut_ptr(&raw mut RIGHT).add(offset).cast() }
}

/// Starts to copy this thread's share of a slab.
#[device]
unsafe fn fetch(slab: usize, n: usize, k: usize, left: &[f16], right: &[f16]) {
    let stage = slab % STAGES;
    let first_row = thread::blockIdx_y() as usize * TILE;
    let first_col = thread::blockIdx_x() as usize * TILE;
    for round in 0..SLAB / CHUNK / THREADS {
        let index = round * THREADS + thread::threadIdx_x() as usize;

        let (row, chunk) = (index / 4, index % 4);
        let source = (first_row + row) * k + slab * DEPTH + chunk * CHUNK;
        unsafe { cp_async_cg_16(left_chunk(stage, row, chunk), left.as_ptr().add(source).cast()) };

        let (row, chunk) = (index / 8, index % 8);
        let source = (slab * DEPTH + row) * n + first_col + chunk * CHUNK;
        unsafe { cp_async_cg_16(right_chunk(stage, row, chunk), right.as_ptr().add(source).cast()) };
    }
}

/// Adds a slab's part to the 16 rows of the tile that this warp makes.
#[device]
unsafe fn multiply(slab: usize, sums: &mut [[f32; 4]; 8]) {
    let stage = slab % STAGES;
    let warp = thread::threadIdx_x() as usize / 32;
    let lane = thread::threadIdx_x() as usize % 32;
    // Each lane names one row of the four 8×8 matrices that make a 16×16 square.
    let (row, chunk) = (lane % 16, lane / 16);
    for half in 0..2 {
        let a = unsafe { ldmatrix_x4(left_chunk(stage, warp * 16 + row, half * 2 + chunk)) };
        for pair in 0..4 {
            let b = unsafe { ldmatrix_x4_trans(right_chunk(stage, half * 16 + row, pair * 2 + chunk)) };
            sums[2 * pair] = unsafe { mma_m16n8k16_f32_f16(sums[2 * pair], a, [b[0], b[1]]) };
            sums[2 * pair + 1] = unsafe { mma_m16n8k16_f32_f16(sums[2 * pair + 1], a, [b[2], b[3]]) };
        }
    }
}

#[cuda_module]
mod kernels {
    use super::*;

    /// `left` has `k` columns and `right` has `n`. The grid has a block for each tile of the product.
    #[kernel]
    pub fn mma_matmul(n: u32, k: u32, left: &[f16], right: &[f16], mut product: DisjointSlice<f32>) {
        let (n, k) = (n as usize, k as usize);
        let slabs = k / DEPTH;
        let mut sums = [[0.0; 4]; 8];
        unsafe {
            for slab in 0..STAGES - 1 {
                if slab < slabs {
                    fetch(slab, n, k, left, right);
                }
                cp_async_commit_group();
            }
            for slab in 0..slabs {
                cp_async_wait_group(STAGES as u32 - 2);
                // All threads' copies of this slab have landed, and none still reads the one before.
                thread::sync_threads();
                if slab + STAGES - 1 < slabs {
                    fetch(slab + STAGES - 1, n, k, left, right);
                }
                // Even an empty group counts, which keeps the wait right for the last slabs.
                cp_async_commit_group();
                multiply(slab, &mut sums);
            }
        }

        let warp = thread::threadIdx_x() as usize / 32;
        let lane = thread::threadIdx_x() as usize % 32;
        let first_row = thread::blockIdx_y() as usize * TILE + warp * 16 + lane / 4;
        let first_col = thread::blockIdx_x() as usize * TILE + lane % 4 * 2;
        for fragment in 0..8 {
            for element in 0..4 {
                let row = first_row + element / 2 * 8;
                let col = first_col + fragment * 8 + element % 2;
                // SAFETY: the tiles cover the product exactly, and each element is one lane's.
                unsafe { *product.get_unchecked_mut(row * n + col) = sums[fragment][element] };
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (m, n) = (128, 192);
    let k: usize = std::env::args().nth(1).map_or(Ok(256), |text| text.parse())?;
    assert!(k % DEPTH == 0);

    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let left = DeviceBuffer::from_host(&stream, &vec![1.0f16; m * k])?;
    let right = DeviceBuffer::from_host(&stream, &vec![2.0f16; k * n])?;
    let mut product = DeviceBuffer::<f32>::zeroed(&stream, m * n)?;
    let config = LaunchConfig {
        grid_dim: ((n / TILE) as u32, (m / TILE) as u32, 1),
        block_dim: (THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.mma_matmul(&stream, config, n as u32, k as u32, &left, &right, &mut product) }?;

    println!("{:?}", &product.to_host_vec(&stream)?[..4]);
    Ok(())
}
