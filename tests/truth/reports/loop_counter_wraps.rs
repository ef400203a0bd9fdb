// truth: bounds | the i32 counter of a grid-stride loop wraps after its last element
// Written from the report https://github.com/pytorch/pytorch/pull/24818
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn loop_counter_wraps(n: i32, mut out: DisjointSlice<u8>) {
        let mut i = (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as i32;
        while i < n {
            unsafe { *out.as_mut_ptr().offset(i as isize) = 1 };
            i += (thread::blockDim_x() * thread::gridDim_x()) as i32;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n = (1i32 << 30) + 1;
    let mut out = DeviceBuffer::<u8>::zeroed(&stream, n as usize)?;
    let config =
        LaunchConfig { grid_dim: ((n as u32).div_ceil(1024), 1, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.loop_counter_wraps(&stream, config, n, &mut out) }?;
    Ok(())
}
