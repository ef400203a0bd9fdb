//! Adds two vectors, one element for each thread.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn vector_add(left: &[f32], right: &[f32], mut sum: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = sum.get_mut(index) {
            *cell = left[i] + right[i];
        }
    }
}

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let left = DeviceBuffer::from_host(&stream, &vec![1.0f32; LENGTH])?;
    let right = DeviceBuffer::from_host(&stream, &vec![2.0f32; LENGTH])?;
    let mut sum = DeviceBuffer::<f32>::zeroed(&stream, LENGTH)?;
    let config = LaunchConfig::for_num_elems(LENGTH as u32);
    unsafe { module.vector_add(&stream, config, &left, &right, &mut sum) }?;

    println!("{:?}", &sum.to_host_vec(&stream)?[..4]);
    Ok(())
}
