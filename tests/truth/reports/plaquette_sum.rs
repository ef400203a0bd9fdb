// truth: fault | the tail threads return before they fill their slots, which the reduction then reads
// Written from the report https://github.com/lattice/quda/pull/276
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn plaquette_sum(sites: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        static mut S: SharedArray<f32, 128> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        if i >= sites as usize {
            return;
        }
        unsafe { S[t] = input[i] };
        thread::sync_threads();
        let mut half = 64;
        while half > 0 {
            if t < half {
                unsafe { S[t] += S[t + half] };
            }
            thread::sync_threads();
            half /= 2;
        }
        if t == 0 {
            unsafe { *out.get_unchecked_mut(thread::blockIdx_x() as usize) = S[0] };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let sites: u32 = std::env::args().nth(1).unwrap().parse()?;
    let blocks = sites.div_ceil(128);
    let input = DeviceBuffer::<f32>::zeroed(&stream, sites as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, blocks as usize)?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.plaquette_sum(&stream, config, sites, &input, &mut out) }?;
    Ok(())
}
