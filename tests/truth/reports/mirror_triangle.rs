// truth: race | a matrix is mirrored with a stride that is smaller than its width
// Written from the report https://github.com/kaldi-asr/kaldi/issues/2612
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn mirror_triangle(size: u32, stride: u32, mut a: DisjointSlice<f32>) {
        let i = thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x();
        let j = thread::blockIdx_y() * thread::blockDim_y() + thread::threadIdx_y();
        if i <= j || i >= size {
            return;
        }
        let p = a.as_mut_ptr();
        unsafe { *p.add((j * stride + i) as usize) = *p.add((i * stride + j) as usize) };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let size = 40u32;
    let stride = size / 32 * 32;
    let mut a = DeviceBuffer::<f32>::zeroed(&stream, 64 * 64)?;
    let config = LaunchConfig {
        grid_dim: (size.div_ceil(16), size.div_ceil(16), 1),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.mirror_triangle(&stream, config, size, stride, &mut a) }?;
    Ok(())
}
