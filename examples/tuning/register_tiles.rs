//! Multiplies two square matrices. A block takes a tile of the product, and a thread keeps its part of that in registers.
//!
//! The five constants are there to be tuned: see docs/tuning.md.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread};

/// A block's tile has `BM` rows and `BN` columns.
const BM: usize = 64;
const BN: usize = 64;
/// It goes along the inner dimension in steps of `BK`.
const BK: usize = 8;
/// A thread's part has `TM` rows and `TN` columns.
const TM: usize = 4;
const TN: usize = 4;

const THREADS_ACROSS: usize = BN / TN;
const THREADS: usize = BM / TM * THREADS_ACROSS;
const _: () = assert!(BM * BK % THREADS == 0 && BK * BN % THREADS == 0, "all threads must load equally many");

#[cuda_module]
mod kernels {
    use super::*;

    /// `n` must be a multiple of `BM`, `BN` and `BK`.
    #[kernel]
    pub fn product(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
        static mut A: SharedArray<f32, { BM * BK }> = SharedArray::UNINIT;
        static mut B: SharedArray<f32, { BK * BN }> = SharedArray::UNINIT;

        let id = thread::threadIdx_x() as usize;
        let top = thread::blockIdx_y() as usize * BM;
        let left = thread::blockIdx_x() as usize * BN;
        let first_row = id / THREADS_ACROSS * TM;
        let first_col = id % THREADS_ACROSS;

        let mut sums = [[0.0f32; TN]; TM];
        for step in 0..n / BK {
            for load in 0..BM * BK / THREADS {
                let at = load * THREADS + id;
                unsafe { A[at] = *a.get_unchecked((top + at / BK) * n + step * BK + at % BK) };
            }
            for load in 0..BK * BN / THREADS {
                let at = load * THREADS + id;
                unsafe { B[at] = *b.get_unchecked((step * BK + at / BN) * n + left + at % BN) };
            }
            thread::sync_threads();
            for k in 0..BK {
                for i in 0..TM {
                    for j in 0..TN {
                        sums[i][j] +=
                            unsafe { A[(first_row + i) * BK + k] * B[k * BN + first_col + j * THREADS_ACROSS] };
                    }
                }
            }
            thread::sync_threads();
        }
        for i in 0..TM {
            for j in 0..TN {
                let at = (top + first_row + i) * n + left + first_col + j * THREADS_ACROSS;
                // SAFETY: the tiles of the blocks do not overlap, nor do the parts of a block's threads.
                unsafe { *c.get_unchecked_mut(at) = sums[i][j] };
            }
        }
    }
}

const SIDE: usize = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let a = DeviceBuffer::from_host(&stream, &vec![1.0f32; SIDE * SIDE])?;
    let b = DeviceBuffer::from_host(&stream, &vec![2.0f32; SIDE * SIDE])?;
    let mut c = DeviceBuffer::<f32>::zeroed(&stream, SIDE * SIDE)?;
    let config = LaunchConfig {
        grid_dim: ((SIDE / BN) as u32, (SIDE / BM) as u32, 1),
        block_dim: (THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.product(&stream, config, SIDE, &a, &b, &mut c) }?;

    println!("{:?}", &c.to_host_vec(&stream)?[..4]);
    Ok(())
}
