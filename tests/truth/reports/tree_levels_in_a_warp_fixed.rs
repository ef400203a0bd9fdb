// truth: clean | the mended form of: lanes expand a tree in shared memory level by level, relying on lock step
// Written from the report https://github.com/tpruvot/ccminer/pull/75
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn tree_levels_in_a_warp_fixed(nodes: &[u32], mut out: DisjointSlice<u32>) {
        static mut LEVELS: SharedArray<u32, 32> = SharedArray::UNINIT;
        let lane = thread::threadIdx_x() as usize;
        if lane == 0 {
            unsafe { LEVELS[0] = thread::blockIdx_x() };
        }
        let mut span = 32;
        while span > 1 {
            warp::sync_mask(u32::MAX);
            if lane % span == 0 {
                let node = unsafe { LEVELS[lane] } as usize % 1024;
                unsafe {
                    LEVELS[lane] = nodes[2 * node];
                    LEVELS[lane + span / 2] = nodes[2 * node + 1];
                }
            }
            span /= 2;
        }
        warp::sync_mask(u32::MAX);
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = unsafe { LEVELS[lane] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let nodes = DeviceBuffer::<u32>::zeroed(&stream, 2048)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, 32 * 100)?;
    let config = LaunchConfig { grid_dim: (100, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.tree_levels_in_a_warp_fixed(&stream, config, &nodes, &mut out) }?;
    Ok(())
}
