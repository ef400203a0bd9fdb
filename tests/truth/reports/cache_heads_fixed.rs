// truth: clean | the mended form of: only the source is tested for alignment, and the cache's rows are 46 halves long
// Written from the report https://github.com/vllm-project/vllm/pull/45466
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Half8([u16; 8]);

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn cache_heads_fixed(head: u32, keys: &[u16], mut cache: DisjointSlice<u16>) {
        let from = unsafe { keys.as_ptr().add(thread::blockIdx_x() as usize * 48) };
        let to = unsafe { cache.as_mut_ptr().add(thread::blockIdx_x() as usize * head as usize) };
        let t = thread::threadIdx_x() as usize;
        if from as usize % 16 == 0 && to as usize % 16 == 0 {
            if t < head as usize / 8 {
                unsafe { *(to as *mut Half8).add(t) = *(from as *const Half8).add(t) };
            }
        } else if t < head as usize {
            unsafe { *to.add(t) = *from.add(t) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tokens: u32 = std::env::args().nth(1).unwrap().parse()?;
    let keys = DeviceBuffer::<u16>::zeroed(&stream, tokens as usize * 48)?;
    let mut cache = DeviceBuffer::<u16>::zeroed(&stream, tokens as usize * 46)?;
    let config = LaunchConfig { grid_dim: (tokens, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.cache_heads_fixed(&stream, config, 46, &keys, &mut cache) }?;
    Ok(())
}
