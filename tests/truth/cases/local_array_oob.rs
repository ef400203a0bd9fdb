// truth: bounds | unchecked write to a local [f32; 8] with k = 12 at the launch
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn local_array_oob(k: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        let mut w = [0.0f32; 8];
        for j in 0..k as usize { unsafe { *w.get_unchecked_mut(j) = input[(i + j) % 1024] }; }
        if let Some((o, _)) = out.get_mut_indexed() { *o = w[i % 8]; }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.local_array_oob(&stream, config, 12, &input, &mut out) }?;
    Ok(())
}
