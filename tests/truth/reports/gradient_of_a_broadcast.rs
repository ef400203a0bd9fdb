// truth: race | each thread adds its gradient to the one input that all have read
// Written from the report https://github.com/vgvassilev/clad/pull/1104
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn gradient_of_a_broadcast(upstream: &[f32], mut gradient: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if 2 * i + 1 < upstream.len() {
            let part = upstream[2 * i] + upstream[2 * i + 1];
            unsafe { *gradient.get_unchecked_mut(0) += part };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let upstream = DeviceBuffer::<f32>::zeroed(&stream, 2 * n as usize)?;
    let mut gradient = DeviceBuffer::<f32>::zeroed(&stream, 1)?;
    let config = LaunchConfig::for_num_elems(n);
    unsafe { module.gradient_of_a_broadcast(&stream, config, &upstream, &mut gradient) }?;
    Ok(())
}
