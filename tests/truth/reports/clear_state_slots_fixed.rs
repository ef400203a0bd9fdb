// truth: clean | the mended form of: slot * stride wraps a u32, so two slots share their elements
// Written from the report https://github.com/flagos-ai/FlagGems/pull/4156
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn clear_state_slots_fixed(stride: u32, mut state: DisjointSlice<u8>) {
        let base = thread::blockIdx_y() as usize * stride as usize;
        let i = (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as usize;
        if i < stride as usize {
            unsafe { *state.get_unchecked_mut(base + i) = thread::blockIdx_y() as u8 };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let (slots, stride) = (40_000u32, 131_072u32);
    let mut state = DeviceBuffer::<u8>::zeroed(&stream, slots as usize * stride as usize)?;
    let config = LaunchConfig { grid_dim: (stride / 256, slots, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.clear_state_slots_fixed(&stream, config, stride, &mut state) }?;
    Ok(())
}
