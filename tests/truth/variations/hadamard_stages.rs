// truth: clean | one butterfly stage to a launch, with a span that the host doubles
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn hadamard_stages(span: usize, mut data: DisjointSlice<f32>) {
        let pair = thread::index_1d().get();
        let low = pair / span * 2 * span + pair % span;
        if low + span < data.len() {
            let base = data.as_mut_ptr();
            unsafe {
                let (a, b) = (*base.add(low), *base.add(low + span));
                *base.add(low) = a + b;
                *base.add(low + span) = a - b;
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let log_n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let n = 1usize << log_n;
    let mut data = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut span = 1;
    while span < n {
        unsafe { module.hadamard_stages(&stream, LaunchConfig::for_num_elems((n / 2) as u32), span, &mut data) }?;
        span *= 2;
    }
    Ok(())
}
