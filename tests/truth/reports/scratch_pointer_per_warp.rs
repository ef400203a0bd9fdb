// truth: race | lane 0 stores the warp's base, and the other lanes read it with no warp barrier
// Written from the report https://github.com/ORNL/HeCBench/pull/221
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn scratch_pointer_per_warp(bases: &[u32], mut out: DisjointSlice<u32>) {
        static mut BASE: SharedArray<u32, 4> = SharedArray::UNINIT;
        let w = (thread::threadIdx_x() / 32) as usize;
        if warp::lane_id() == 0 {
            unsafe { BASE[w] = bases[thread::blockIdx_x() as usize * 4 + w] };
        }

        let base = unsafe { BASE[w] };
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = base + warp::lane_id();
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let blocks: u32 = std::env::args().nth(1).unwrap().parse()?;
    let bases = DeviceBuffer::<u32>::zeroed(&stream, blocks as usize * 4)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, blocks as usize * 128)?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.scratch_pointer_per_warp(&stream, config, &bases, &mut out) }?;
    Ok(())
}
