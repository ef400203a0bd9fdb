// truth: clean | the mended form of: blocks of 4 by 4 pixels are rounded up, but the image is not padded
// Written from the report https://github.com/ORNL/HeCBench/issues/132
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn compress_blocks_fixed(image: &[u32], mut out: DisjointSlice<u32>) {
        static mut COLOURS: SharedArray<u32, 16> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        if t < 16 {
            unsafe { COLOURS[t] = *image.get_unchecked(thread::blockIdx_x() as usize * 16 + t) };
        }
        thread::sync_threads();
        if t == 0 {
            let mut mix = 0;
            for j in 0..16 {
                mix ^= unsafe { COLOURS[j] };
            }
            unsafe { *out.get_unchecked_mut(thread::blockIdx_x() as usize) = mix };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let width: u32 = std::env::args().nth(1).unwrap().parse()?;
    let height: u32 = std::env::args().nth(2).unwrap().parse()?;
    assert!(width <= 8192 && height <= 8192);
    let blocks = ((width + 3) / 4) * ((height + 3) / 4);
    let image = DeviceBuffer::<u32>::zeroed(&stream, blocks as usize * 16)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, blocks as usize)?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.compress_blocks_fixed(&stream, config, &image, &mut out) }?;
    Ok(())
}
