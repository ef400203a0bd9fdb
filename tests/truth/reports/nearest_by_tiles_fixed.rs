// truth: clean | the mended form of: the next tile is loaded while others still read this one
// Written from the report https://github.com/ORNL/HeCBench/issues/253
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn nearest_by_tiles_fixed(points: &[f32], mut depth: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let mut best = f32::MAX;
        let pixel = thread::index_1d().get() as f32;
        let mut base = 0;
        while base < points.len() {
            unsafe { TILE[t] = if base + t < points.len() { points[base + t] } else { f32::MAX } };
            thread::sync_threads();
            for j in 0..256 {
                let d = unsafe { TILE[j] } - pixel;
                if d * d < best {
                    best = d * d;
                }
            }
            thread::sync_threads();
            base += 256;
        }
        if let Some((o, _)) = depth.get_mut_indexed() {
            *o = best;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let count: usize = std::env::args().nth(1).unwrap().parse()?;
    let points = DeviceBuffer::<f32>::zeroed(&stream, count)?;
    let mut depth = DeviceBuffer::<f32>::zeroed(&stream, 64 * 64)?;
    let config = LaunchConfig { grid_dim: (16, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.nearest_by_tiles_fixed(&stream, config, &points, &mut depth) }?;
    Ok(())
}
