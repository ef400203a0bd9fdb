// truth: clean | the mended form of: a Hillis-Steele scan reads and writes one array in the same step
// Written from the report https://github.com/ORNL/HeCBench/issues/255
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn running_max_in_place_fixed(input: &[u8], mut out: DisjointSlice<u8>) {
        let s = DynamicSharedArray::<u8>::get();
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { *s.add(t) = if i < input.len() { input[i] } else { 0 } };
        thread::sync_threads();
        let mut gap = 1;
        while gap < thread::blockDim_x() as usize {
            let left = if t >= gap { unsafe { *s.add(t - gap) } } else { 0 };
            thread::sync_threads();
            unsafe { *s.add(t) = (*s.add(t)).max(left) };
            thread::sync_threads();
            gap *= 2;
        }
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = unsafe { *s.add(t) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let window: u32 = std::env::args().nth(1).unwrap().parse()?;
    assert!(window >= 1 && window <= 256);
    let input = DeviceBuffer::<u8>::zeroed(&stream, 512 * 512)?;
    let mut out = DeviceBuffer::<u8>::zeroed(&stream, 512 * 512)?;
    let config = LaunchConfig {
        grid_dim: ((512 * 512u32).div_ceil(window), 1, 1),
        block_dim: (window, 1, 1),
        shared_mem_bytes: window,
    };
    unsafe { module.running_max_in_place_fixed(&stream, config, &input, &mut out) }?;
    Ok(())
}
