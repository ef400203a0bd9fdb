// truth: clean | a 2-D launch over an image of run-time size, indexed in u32
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

struct Size {
    width: u32,
    height: u32,
}

impl Size {
    fn pixels(&self) -> usize {
        self.width as usize * self.height as usize
    }
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn image_at_any_size(width: u32, height: u32, rgb: &[u8], mut grey: DisjointSlice<u8>) {
        let x = thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x();
        let y = thread::blockIdx_y() * thread::blockDim_y() + thread::threadIdx_y();
        if x >= width || y >= height {
            return;
        }
        let pixel = (y * width + x) as usize;
        let sum: u32 = (0..3).map(|channel| unsafe { *rgb.get_unchecked(3 * pixel + channel) } as u32).sum();
        unsafe { *grey.get_unchecked_mut(pixel) = (sum / 3) as u8 };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let arguments: Vec<String> = std::env::args().collect();
    let size = Size { width: arguments[1].parse()?, height: arguments[2].parse()? };
    let rgb = DeviceBuffer::<u8>::zeroed(&stream, 3 * size.pixels())?;
    let mut grey = DeviceBuffer::<u8>::zeroed(&stream, size.pixels())?;
    let grid_dim = (size.width.div_ceil(16), size.height.div_ceil(16), 1);
    let config = LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.image_at_any_size(&stream, config, size.width, size.height, &rgb, &mut grey) }?;
    Ok(())
}
