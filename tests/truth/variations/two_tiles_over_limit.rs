// truth: fault | two tiles of 96 by 96 floats are 72 KiB of dynamic shared memory, and nothing opts in
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

const TILE: usize = 96;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn two_tiles_over_limit(input: &[f32], mut out: DisjointSlice<f32>) {
        let tiles = DynamicSharedArray::<f32>::get();
        let t = thread::threadIdx_x() as usize;
        for k in (t..2 * TILE * TILE).step_by(256) {
            unsafe { *tiles.add(k) = input[k] };
        }
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { *tiles.add(t) * *tiles.add(TILE * TILE + t) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let blocks: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, 2 * TILE * TILE)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, blocks as usize * 256)?;
    let shared_mem_bytes = (2 * TILE * TILE * std::mem::size_of::<f32>()) as u32;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes };
    unsafe { module.two_tiles_over_limit(&stream, config, &input, &mut out) }?;
    Ok(())
}
