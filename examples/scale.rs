//! Multiplies a vector by a number. Its launch contract makes the launch safe.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig1D};
use cuda_device::{DisjointSlice, cuda_module, kernel, launch_contract, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    #[launch_contract(domain = 1, block = (128, 1, 1), requires = (input.len() >= out.len()))]
    pub fn scale(factor: f32, input: &[f32], mut out: DisjointSlice<f32>) {
        if let Some((cell, index)) = out.get_mut_indexed() {
            *cell = factor * input[index.get()];
        }
    }
}

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = unsafe { kernels::load(&context) }?;

    let input = DeviceBuffer::from_host(&stream, &vec![1.5f32; LENGTH])?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, LENGTH)?;
    let blocks = LENGTH.div_ceil(128) as u32;
    let launch = module.prepare_scale(LaunchConfig1D::new(blocks, 128, 0))?;
    module.scale(&stream, &launch, 2.0, &input, &mut out)?;

    println!("{:?}", &out.to_host_vec(&stream)?[..4]);
    Ok(())
}
