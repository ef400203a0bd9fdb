// truth: barrier | a helper sets the trip count through a `&mut`, and it differs between threads
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    fn split(n: u32, t: u32, share: &mut [u32; 2]) {
        share[0] = t;
        share[1] = (n + 63 - t) / 64;
    }

    #[kernel]
    pub fn trips_by_borrow(n: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 64> = SharedArray::UNINIT;
        let t = thread::threadIdx_x();
        let mut share = [0; 2];
        split(n, t, &mut share);
        let mut sum = 0.0;
        for trip in 0..share[1] {
            unsafe { TILE[t as usize] = input[(share[0] + trip * 64) as usize] };
            thread::sync_threads();
            sum += unsafe { TILE[0] };
            thread::sync_threads();
        }
        unsafe { TILE[t as usize] = sum };
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { TILE[63 - t as usize] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 64)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.trips_by_borrow(&stream, config, n, &input, &mut out) }?;
    Ok(())
}
