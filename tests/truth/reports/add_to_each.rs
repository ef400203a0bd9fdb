// truth: fault | a checked index panics for the threads past the end
// Written from the report https://github.com/numba/numba/issues/7284
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn add_to_each(amount: i64, input: &[i64], mut out: DisjointSlice<i64>) {
        let i = thread::index_1d().get();
        let sum = input[i] + amount;
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let input = DeviceBuffer::<i64>::zeroed(&stream, 32)?;
    let mut out = DeviceBuffer::<i64>::zeroed(&stream, 32)?;
    let config = LaunchConfig::for_num_elems(32);
    unsafe { module.add_to_each(&stream, config, 7, &input, &mut out) }?;
    Ok(())
}
