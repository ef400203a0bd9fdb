// truth: bounds | the tile has room for a radius of 4, and the host allows 8
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn halo_for_small_radius(radius: usize, padded: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 136> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { TILE[t] = padded[i] };
        if t < 2 * radius {
            unsafe { TILE[128 + t] = padded[i + 128] };
        }
        thread::sync_threads();
        let mut sum = 0.0;
        for k in 0..=2 * radius {
            sum += unsafe { TILE[t + k] };
        }
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let radius: usize = std::env::args().nth(1).unwrap().parse()?;
    if radius > 8 {
        return Err("the radius is at most 8".into());
    }
    let padded = DeviceBuffer::<f32>::zeroed(&stream, 4096 + 2 * radius)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 4096)?;
    let config = LaunchConfig { grid_dim: (32, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.halo_for_small_radius(&stream, config, radius, &padded, &mut out) }?;
    Ok(())
}
