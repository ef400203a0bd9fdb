// truth: barrier | only the lanes that hold a candidate reach a full-mask shuffle
// Written from the report https://github.com/uzh-rpg/vilib/pull/5
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn suppress_in_cell(width: u32, scores: &[f32], mut best: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        let inside = i < width as usize;
        let mut top = if inside { scores[i] } else { 0.0 };
        if inside {
            for gap in [16, 8, 4, 2, 1] {
                top = top.max(warp::shuffle_down_f32(top, gap));
            }
        }
        thread::sync_threads();
        if thread::threadIdx_x() == 0 {
            unsafe { *best.get_unchecked_mut(thread::blockIdx_x() as usize) = top };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let width: u32 = std::env::args().nth(1).unwrap().parse()?;
    let cells = width.div_ceil(32);
    let scores = DeviceBuffer::<f32>::zeroed(&stream, width as usize)?;
    let mut best = DeviceBuffer::<f32>::zeroed(&stream, cells as usize)?;
    let config = LaunchConfig { grid_dim: (cells, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.suppress_in_cell(&stream, config, width, &scores, &mut best) }?;
    Ok(())
}
