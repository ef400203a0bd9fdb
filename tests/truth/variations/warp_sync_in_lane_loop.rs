// truth: race | lanes make different numbers of trips through the warp barrier, and none follows the last store
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn warp_sync_in_lane_loop(n: usize, input: &[f32], mut out: DisjointSlice<f32>) {
        static mut SUMS: SharedArray<f32, 32> = SharedArray::UNINIT;
        let lane = warp::lane_id() as usize;
        unsafe { SUMS[lane] = 0.0 };
        let mut i = lane;
        while i < n {
            unsafe { SUMS[lane] += input[i] };
            warp::sync_mask(u32::MAX);
            i += 32;
        }
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { SUMS[31 - lane] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 32)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.warp_sync_in_lane_loop(&stream, config, n, &input, &mut out) }?;
    Ok(())
}
