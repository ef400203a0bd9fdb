// truth: race | row k of the tile is read in step k while its owner rewrites it
// Written from the report https://github.com/ORNL/HeCBench/issues/261
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn shortest_paths_tile(mut distance: DisjointSlice<i32>) {
        static mut D: SharedArray<i32, 256> = SharedArray::UNINIT;
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let at = thread::blockIdx_x() as usize * 256 + y * 16 + x;
        unsafe { D[y * 16 + x] = *distance.get_unchecked_mut(at) };
        thread::sync_threads();
        for k in 0..16 {
            let through = unsafe { D[y * 16 + k] + D[k * 16 + x] };
            unsafe { D[y * 16 + x] = D[y * 16 + x].min(through + 1) };
            thread::sync_threads();
        }
        unsafe { *distance.get_unchecked_mut(at) = D[y * 16 + x] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tiles: u32 = std::env::args().nth(1).unwrap().parse()?;
    let mut distance = DeviceBuffer::<i32>::zeroed(&stream, tiles as usize * 256)?;
    let config = LaunchConfig { grid_dim: (tiles, 1, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.shortest_paths_tile(&stream, config, &mut distance) }?;
    Ok(())
}
