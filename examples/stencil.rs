//! Blurs an image: each pixel becomes the mean of itself and its four neighbours.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::thread::Runtime2DIndex;
use cuda_device::{DisjointSlice, cuda_module, kernel, thread};
use cuda_host::RowWidth;

/// The positions before and after `at`, where an edge counts as its own neighbour.
fn around(at: usize, count: usize) -> (usize, usize) {
    (at.saturating_sub(1), (at + 1).min(count - 1))
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn stencil(height: u32, image: &[f32], mut blurred: DisjointSlice<f32, Runtime2DIndex>) {
        let width = blurred.row_width() as usize;
        let Some(index) = thread::index_2d_runtime(&blurred) else {
            return;
        };
        let (row, col) = (index.row(), index.col());
        if let Some(pixel) = blurred.get_mut(index) {
            let (up, down) = around(row, height as usize);
            let (left, right) = around(col, width);
            let across = image[row * width + left] + image[row * width + right];
            let along = image[up * width + col] + image[down * width + col];
            *pixel = (image[row * width + col] + across + along) * 0.2;
        }
    }
}

const WIDTH: u32 = 100;
const HEIGHT: u32 = 60;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let pixels = (WIDTH * HEIGHT) as usize;
    let image = DeviceBuffer::from_host(&stream, &vec![1.0f32; pixels])?;
    let mut blurred = DeviceBuffer::<f32>::zeroed(&stream, pixels)?;
    let config = LaunchConfig {
        grid_dim: (WIDTH.div_ceil(16), HEIGHT.div_ceil(16), 1),
        block_dim: (16, 16, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.stencil(&stream, config, HEIGHT, &image, RowWidth::new(&mut blurred, WIDTH)) }?;

    println!("{:?}", &blurred.to_host_vec(&stream)?[..4]);
    Ok(())
}
