// truth: race | the launch passes one buffer as src and dst of a stencil
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn alias_raw_inplace(n: u32, src: *const f32, dst: *mut f32) {
        let i = thread::index_1d().get();
        if i >= 1 && i + 1 < n as usize { unsafe { *dst.add(i) = *src.add(i - 1) + *src.add(i + 1) }; }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let data = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
    let p = data.cu_deviceptr() as *mut f32;
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.alias_raw_inplace(&stream, config, 1024, p as *const f32, p) }?;
    Ok(())
}
