// truth: race | one thread publishes the block's total, and all read it with no barrier
// Written from the report https://github.com/ORNL/HeCBench/issues/254
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn totals_broadcast(counts: &[u32], mut offsets: DisjointSlice<u32>) {
        static mut SUMS: SharedArray<u32, 32> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        let mut v = if i < counts.len() { counts[i] } else { 0 };
        let mut step = 16;
        while step > 0 {
            v += warp::shuffle_down(v, step);
            step /= 2;
        }
        if t % 32 == 0 {
            unsafe { SUMS[t / 32] = v };
        }
        thread::sync_threads();
        if t == 0 {
            unsafe { SUMS[31] = SUMS[0] + SUMS[1] + SUMS[2] + SUMS[3] };
        }

        let total = unsafe { SUMS[31] };
        if let Some((o, _)) = offsets.get_mut_indexed() {
            *o = total;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let cells: u32 = std::env::args().nth(1).unwrap().parse()?;
    let counts = DeviceBuffer::<u32>::zeroed(&stream, cells as usize)?;
    let mut offsets = DeviceBuffer::<u32>::zeroed(&stream, cells as usize)?;
    let config = LaunchConfig { grid_dim: (cells.div_ceil(128), 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.totals_broadcast(&stream, config, &counts, &mut offsets) }?;
    Ok(())
}
