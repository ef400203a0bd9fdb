// truth: bounds | the grid is rounded up, and the kernel has no guard
// Written from the report https://github.com/risc0/risc0/issues/3803
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

fn simple_config(count: usize) -> LaunchConfig {
    let block = 256;
    LaunchConfig { grid_dim: ((count as u32 + block - 1) / block, 1, 1), block_dim: (block, 1, 1), shared_mem_bytes: 0 }
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn zeroize_without_count(mut values: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        let cell = unsafe { values.get_unchecked_mut(i) };
        if *cell == u32::MAX {
            *cell = 0;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let count: usize = std::env::args().nth(1).unwrap().parse()?;
    let mut values = DeviceBuffer::<u32>::zeroed(&stream, count)?;
    let config = simple_config(count);
    unsafe { module.zeroize_without_count(&stream, config, &mut values) }?;
    Ok(())
}
