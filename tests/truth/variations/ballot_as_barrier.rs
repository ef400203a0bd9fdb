// truth: race | a vote stands where a warp barrier is needed
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn ballot_as_barrier(keys: &[u32], mut out: DisjointSlice<u32>) {
        static mut KEYS: SharedArray<u32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let key = keys.get(thread::index_1d().get()).copied().unwrap_or(0);
        unsafe { KEYS[t] = key };
        let odd_lanes = warp::ballot(key % 2 == 1);
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = odd_lanes + unsafe { KEYS[t & !31] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let keys = DeviceBuffer::<u32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, n)?;
    unsafe { module.ballot_as_barrier(&stream, LaunchConfig::for_num_elems(n as u32), &keys, &mut out) }?;
    Ok(())
}
