// truth: bounds | the scan loads its element before it tests the index
// Written from the report https://github.com/boostorg/compute/pull/772
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn scan_loads_before_guard(count: u32, input: &[u32], mut out: DisjointSlice<u32>) {
        static mut S: SharedArray<u32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        let first = unsafe { *input.get_unchecked(i) };
        unsafe { S[t] = if i < count as usize { first } else { 0 } };
        thread::sync_threads();
        let mut gap = 1;
        while gap < 256 {
            let left = if t >= gap { unsafe { S[t - gap] } } else { 0 };
            thread::sync_threads();
            unsafe { S[t] += left };
            thread::sync_threads();
            gap <<= 1;
        }
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = unsafe { S[t] } - first;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let count: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<u32>::zeroed(&stream, count as usize)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, count as usize)?;
    let config = LaunchConfig { grid_dim: (count.div_ceil(256), 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.scan_loads_before_guard(&stream, config, count, &input, &mut out) }?;
    Ok(())
}
