// truth: clean | the mended form of: all threads add to one shared counter with no atomic
// Written from the report https://github.com/numba/numba/issues/4907
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn count_in_shared_fixed(mut out: DisjointSlice<u32>) {
        static mut COUNT: SharedArray<u32, 1> = SharedArray::UNINIT;
        if thread::threadIdx_x() == 0 {
            unsafe { COUNT[0] = 0 };
        }
        thread::sync_threads();
        unsafe { BlockAtomicU32::from_ptr(COUNT.as_mut_ptr()) }.fetch_add(1, AtomicOrdering::Relaxed);
        thread::sync_threads();
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = unsafe { COUNT[0] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, 1)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.count_in_shared_fixed(&stream, config, &mut out) }?;
    Ok(())
}
