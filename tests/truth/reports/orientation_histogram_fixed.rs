// truth: clean | the mended form of: atomics start on a shared histogram while it is still being cleared
// Written from the report https://github.com/alicevision/popsift/pull/82
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn orientation_histogram_fixed(angles: &[u32], mut out: DisjointSlice<u32>) {
        static mut BINS: SharedArray<u32, 36> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        if t < 36 {
            unsafe { BINS[t] = 0 };
        }
        thread::sync_threads();
        let i = thread::index_1d().get();
        if i < angles.len() {
            let bin = (angles[i] % 36) as usize;
            unsafe { BlockAtomicU32::from_ptr(BINS.as_mut_ptr().add(bin)) }.fetch_add(1, AtomicOrdering::Relaxed);
        }
        thread::sync_threads();
        if t < 36 {
            unsafe { *out.get_unchecked_mut(thread::blockIdx_x() as usize * 36 + t) = BINS[t] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let features: u32 = std::env::args().nth(1).unwrap().parse()?;
    let angles = DeviceBuffer::<u32>::zeroed(&stream, features as usize * 64)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, features as usize * 36)?;
    let config = LaunchConfig { grid_dim: (features, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.orientation_histogram_fixed(&stream, config, &angles, &mut out) }?;
    Ok(())
}
