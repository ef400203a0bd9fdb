// truth: bounds | shared_mem_bytes is given in elements (k, not 4*k), k from argv
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn dyn_runtime_bytes(k: u32, w: &[f32], mut out: DisjointSlice<f32>) {
        let t = thread::threadIdx_x() as usize;
        let s = DynamicSharedArray::<f32>::get();
        let mut j = t;
        while j < k as usize { unsafe { *s.add(j) = w[j] }; j += 256; }
        thread::sync_threads();
        let mut acc = 0.0;
        for j in 0..k as usize { acc += unsafe { *s.add(j) }; }
        if let Some((o, _)) = out.get_mut_indexed() { *o = acc; }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let k: u32 = std::env::args().nth(1).unwrap().parse()?;
    let w = DeviceBuffer::<f32>::zeroed(&stream, k as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1024)?;
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: k };
    unsafe { module.dyn_runtime_bytes(&stream, config, k, &w, &mut out) }?;
    Ok(())
}
