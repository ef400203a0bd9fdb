// truth: fault | the block has a thread for each of 4,096 elements
// Written from the report https://github.com/chelsea0x3b/cudarc/pull/41
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

fn config_for(n: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (n, 1, 1), shared_mem_bytes: 0 }
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn one_block_for_all(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = input[i] * 2.0;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n = 4096;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let config = config_for(n as u32);
    unsafe { module.one_block_for_all(&stream, config, &input, &mut out) }?;
    Ok(())
}
