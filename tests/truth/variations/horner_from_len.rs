// truth: bounds | the loop counts down from `len`, and reads before it decrements
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn horner_from_len(coefficients: &[f32], mut values: DisjointSlice<f32>) {
        if let Some((value, _)) = values.get_mut_indexed() {
            let mut sum = 0.0;
            let mut k = coefficients.len();
            while k > 0 {
                sum = sum * *value + unsafe { *coefficients.get_unchecked(k) };
                k -= 1;
            }
            *value = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let degree: usize = std::env::args().nth(1).unwrap().parse()?;
    let coefficients = DeviceBuffer::<f32>::zeroed(&stream, degree + 1)?;
    let mut values = DeviceBuffer::<f32>::zeroed(&stream, 5000)?;
    unsafe { module.horner_from_len(&stream, LaunchConfig::for_num_elems(5000), &coefficients, &mut values) }?;
    Ok(())
}
