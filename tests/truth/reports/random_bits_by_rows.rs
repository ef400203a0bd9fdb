// truth: fault | the grid has 65,536 blocks along y
// Written from the report https://github.com/ml-explore/mlx/issues/2267
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn random_bits_by_rows(mut out: DisjointSlice<u32>) {
        let i = (thread::blockIdx_y() as usize * thread::gridDim_x() as usize + thread::blockIdx_x() as usize)
            * thread::blockDim_x() as usize
            + thread::threadIdx_x() as usize;
        if i < out.len() {
            unsafe { *out.get_unchecked_mut(i) = (i as u32).wrapping_mul(2_654_435_761) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n = 2 * 4096 * 4 * 4096usize;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, n)?;
    let blocks = (n / 1024) as u32;
    let config = LaunchConfig { grid_dim: (2, blocks / 2, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.random_bits_by_rows(&stream, config, &mut out) }?;
    Ok(())
}
