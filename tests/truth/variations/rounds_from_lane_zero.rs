// truth: clean | lane 0 loads the number of rounds, and a shuffle gives it to the warp
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn rounds_from_lane_zero(rounds: &[u32], mut out: DisjointSlice<f32>) {
        static mut RING: SharedArray<f32, 128> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let loaded = if warp::lane_id() == 0 { rounds[thread::index_1d().get() / 32] } else { 0 };
        let mut value = t as f32;
        for _ in 0..warp::shuffle(loaded, 0) {
            unsafe { RING[t] = value };
            warp::sync_mask(u32::MAX);
            value += unsafe { RING[t ^ 1] };
            warp::sync_mask(u32::MAX);
        }
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = value;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let blocks: u32 = std::env::args().nth(1).unwrap().parse()?;
    let rounds = DeviceBuffer::<u32>::zeroed(&stream, blocks as usize * 4)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, blocks as usize * 128)?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.rounds_from_lane_zero(&stream, config, &rounds, &mut out) }?;
    Ok(())
}
