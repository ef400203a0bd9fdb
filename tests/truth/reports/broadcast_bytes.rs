// truth: bounds | a sum of products of ids wraps an i32
// Written from the report https://github.com/tinygrad/tinygrad/pull/8268
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn broadcast_bytes(input: &[i8], mut out: DisjointSlice<i8>) {
        let column = (thread::blockIdx_x() * 16 + thread::threadIdx_y()) as i32;
        let at = column + thread::blockIdx_y() as i32 * 37_748_736 + thread::threadIdx_x() as i32 * 12_582_912;
        let value = input[column as usize];
        for copy in 0..3 {
            unsafe { *out.as_mut_ptr().offset((at + copy * 4_194_304) as isize) = value };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let input = DeviceBuffer::<i8>::zeroed(&stream, 4_194_304)?;
    let mut out = DeviceBuffer::<i8>::zeroed(&stream, 58 * 37_748_736)?;
    let config = LaunchConfig { grid_dim: (262_144, 58, 1), block_dim: (3, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.broadcast_bytes(&stream, config, &input, &mut out) }?;
    Ok(())
}
