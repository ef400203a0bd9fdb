// truth: clean | the host walks a run-time length in batches, and the last is shorter
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn batches_in_a_while(start: usize, count: usize, mut data: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < count {
            unsafe { *data.get_unchecked_mut(start + i) += 1.0 };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let mut data = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut start = 0;
    while start < n {
        let count = (n - start).min(65_536);
        unsafe { module.batches_in_a_while(&stream, LaunchConfig::for_num_elems(count as u32), start, count, &mut data) }?;
        start += 65_536;
    }
    Ok(())
}
