// truth: race | a helper is given one buffer as the source and the target of a transpose
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub unsafe fn transpose_onto_itself(n: u32, from: *const f32, to: *mut f32) {
        let x = thread::blockIdx_x() * 16 + thread::threadIdx_x();
        let y = thread::blockIdx_y() * 16 + thread::threadIdx_y();
        if x < n && y < n {
            unsafe { *to.add((x * n + y) as usize) = *from.add((y * n + x) as usize) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let matrix = DeviceBuffer::<f32>::zeroed(&stream, n as usize * n as usize)?;
    transpose(&module, &stream, n, &matrix, &matrix);
    Ok(())
}

fn transpose(module: &kernels::LoadedModule, stream: &CudaStream, n: u32, from: &DeviceBuffer<f32>, to: &DeviceBuffer<f32>) {
    let config = LaunchConfig { grid_dim: (n.div_ceil(16), n.div_ceil(16), 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    let (from, to) = (from.cu_deviceptr() as *const f32, to.cu_deviceptr() as *mut f32);
    unsafe { module.transpose_onto_itself(stream, config, n, from, to) }.unwrap();
}
