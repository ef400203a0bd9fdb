// truth: fault | thread 0 reads `prices[i - 1]`, so every launch panics
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn previous_of_the_first(prices: &[f64], mut returns: DisjointSlice<f64>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = returns.get_mut(index) {
            *cell = prices[i] / prices[i - 1] - 1.0;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let days: usize = std::env::args().nth(1).unwrap().parse()?;
    let prices = DeviceBuffer::from_host(&stream, &vec![1.0f64; days])?;
    let mut returns = DeviceBuffer::<f64>::zeroed(&stream, days)?;
    unsafe { module.previous_of_the_first(&stream, LaunchConfig::for_num_elems(days as u32), &prices, &mut returns) }?;
    Ok(())
}
