// truth: data | the ranks are a permutation
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn scatter_by_rank(ranks: &[u32], keys: &[f32], mut sorted: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < keys.len() && (ranks[i] as usize) < sorted.len() {
            unsafe { *sorted.get_unchecked_mut(ranks[i] as usize) = keys[i] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let ranks = DeviceBuffer::from_host(&stream, &(0..n).rev().collect::<Vec<u32>>())?;
    let keys = DeviceBuffer::<f32>::zeroed(&stream, n as usize)?;
    let mut sorted = DeviceBuffer::<f32>::zeroed(&stream, n as usize)?;
    unsafe { module.scatter_by_rank(&stream, LaunchConfig::for_num_elems(n), &ranks, &keys, &mut sorted) }?;
    Ok(())
}
