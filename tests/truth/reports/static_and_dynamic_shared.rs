// truth: fault | 48 KiB of dynamic shared memory and a static array pass the default limit together
// Written from the report https://github.com/NVIDIA/numba-cuda-mlir/pull/148
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn static_and_dynamic_shared(mut out: DisjointSlice<f32>) {
        static mut FIRST: SharedArray<f32, 128> = SharedArray::UNINIT;
        let big = DynamicSharedArray::<f32>::get();
        let t = thread::threadIdx_x() as usize;
        unsafe {
            FIRST[t] = t as f32;
            *big.add(t * 64) = 1.0;
        }
        thread::sync_threads();
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = unsafe { FIRST[127 - t] + *big.add((127 - t) * 64) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 128)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 48 * 1024 };
    unsafe { module.static_and_dynamic_shared(&stream, config, &mut out) }?;
    Ok(())
}
