// truth: bounds | the first window of a column is summed even if the image is lower than the radius
// Written from the report https://github.com/ORNL/HeCBench/issues/112
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn box_filter_columns(width: u32, height: u32, radius: u32, image: &[u32], mut sums: DisjointSlice<u32>) {
        let x = thread::index_1d().get();
        if x >= width as usize {
            return;
        }
        let mut sum = 0u32;
        for y in 0..radius + 1 {
            sum = sum.wrapping_add(unsafe { *image.get_unchecked(y as usize * width as usize + x) });
        }
        if let Some((o, _)) = sums.get_mut_indexed() {
            *o = sum / (height + 1);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let width: u32 = std::env::args().nth(1).unwrap().parse()?;
    let height: u32 = std::env::args().nth(2).unwrap().parse()?;
    let image = DeviceBuffer::<u32>::zeroed(&stream, width as usize * height as usize)?;
    let mut sums = DeviceBuffer::<u32>::zeroed(&stream, width as usize)?;
    let config = LaunchConfig { grid_dim: (width.div_ceil(64), 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.box_filter_columns(&stream, config, width, height, 10, &image, &mut sums) }?;
    Ok(())
}
