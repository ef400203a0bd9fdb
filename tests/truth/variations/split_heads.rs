// truth: clean | [token, head, dim] to [head, token, dim], by division and remainder
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn split_heads(tokens: usize, heads: usize, input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i >= tokens * heads * 64 {
            return;
        }
        let (dim, head, token) = (i % 64, i / 64 % heads, i / (64 * heads));
        unsafe { *out.get_unchecked_mut((head * tokens + token) * 64 + dim) = input[i] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tokens: usize = std::env::args().nth(1).unwrap().parse()?;
    let heads: usize = std::env::args().nth(2).unwrap().parse()?;
    let n = tokens * heads * 64;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    unsafe { module.split_heads(&stream, LaunchConfig::for_num_elems(n as u32), tokens, heads, &input, &mut out) }?;
    Ok(())
}
