// truth: race | the slot is a u8, and the block has 512 threads
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn slot_in_u8(input: &[u32], mut out: DisjointSlice<u32>) {
        static mut STAGE: SharedArray<u32, 512> = SharedArray::UNINIT;
        let (x, y) = (thread::threadIdx_x() as u8, thread::threadIdx_y() as u8);
        let slot = (y * 32 + x) as usize;
        let i = thread::blockIdx_x() as usize * 512 + y as usize * 32 + x as usize;
        unsafe { STAGE[slot] = input[i] };
        thread::sync_threads();
        unsafe { *out.get_unchecked_mut(i) = STAGE[slot ^ 1] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let tiles: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<u32>::zeroed(&stream, tiles as usize * 512)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, input.len())?;
    let config = LaunchConfig { grid_dim: (tiles, 1, 1), block_dim: (32, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.slot_in_u8(&stream, config, &input, &mut out) }?;
    Ok(())
}
