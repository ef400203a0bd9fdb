//! A correct transpose that is slow. docs/performance.md makes it fast.

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::*;

const TILE: usize = 32;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn transpose(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let left = thread::blockIdx_x() as usize * TILE;
        let top = thread::blockIdx_y() as usize * TILE;
        for row in [y, y + 8, y + 16, y + 24] {
            let value = input[(top + row) * n + left + x];
            unsafe { *output.get_unchecked_mut((left + x) * n + top + row) = value };
        }
    }
}

const N: usize = 4096;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let input = DeviceBuffer::<f32>::zeroed(&stream, N * N)?;
    let mut output = DeviceBuffer::<f32>::zeroed(&stream, N * N)?;
    let tiles = (N / TILE) as u32;
    let config = LaunchConfig {
        grid_dim: (tiles, tiles, 1),
        block_dim: (TILE as u32, 8, 1),
        shared_mem_bytes: 0,
    };
    unsafe { module.transpose(&stream, config, N, &input, &mut output) }?;
    Ok(())
}
