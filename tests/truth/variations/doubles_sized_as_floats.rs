// truth: bounds | dynamic shared memory is sized for f32, and holds f64
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn doubles_sized_as_floats(input: &[f64], mut out: DisjointSlice<f64>) {
        let stage = DynamicSharedArray::<f64>::get();
        let t = thread::threadIdx_x() as usize;
        unsafe { stage.add(t).write(input[thread::index_1d().get()]) };
        thread::sync_threads();
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { stage.add(thread::blockDim_x() as usize - 1 - t).read() };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let threads: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f64>::zeroed(&stream, 8 * threads as usize)?;
    let mut out = DeviceBuffer::<f64>::zeroed(&stream, input.len())?;
    let shared_mem_bytes = threads * size_of::<f32>() as u32;
    let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes };
    unsafe { module.doubles_sized_as_floats(&stream, config, &input, &mut out) }?;
    Ok(())
}
