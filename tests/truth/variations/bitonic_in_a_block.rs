// truth: clean | a bitonic sort of each tile in shared memory
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn bitonic_in_a_block(mut keys: DisjointSlice<u32>) {
        static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { TILE[t] = *keys.get_unchecked_mut(i) };
        thread::sync_threads();
        for stage in 1..=6 {
            for step in (0..stage).rev() {
                let partner = t ^ (1 << step);
                if partner > t {
                    let (own, other) = unsafe { (TILE[t], TILE[partner]) };
                    if (own > other) == (t & (1 << stage) == 0) {
                        unsafe { (TILE[t], TILE[partner]) = (other, own) };
                    }
                }
                thread::sync_threads();
            }
        }
        unsafe { *keys.get_unchecked_mut(i) = TILE[t] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tiles: u32 = std::env::args().nth(1).unwrap().parse()?;
    let mut keys = DeviceBuffer::<u32>::zeroed(&stream, tiles as usize * 64)?;
    let config = LaunchConfig { grid_dim: (tiles, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.bitonic_in_a_block(&stream, config, &mut keys) }?;
    Ok(())
}
