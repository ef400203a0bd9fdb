// truth: bounds | (z * ny + y) * nx + x passes i32::MAX in a volume of 1400 cubed
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

const SIDE: usize = 1400;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn volume_in_i32(nx: i32, ny: i32, mut volume: DisjointSlice<u8>) {
        let x = (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as i32;
        let (y, z) = (thread::blockIdx_y() as i32, thread::blockIdx_z() as i32);
        if x < nx {
            let voxel = (z * ny + y) * nx + x;
            unsafe { *volume.as_mut_ptr().offset(voxel as isize) = 1 };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let mut volume = DeviceBuffer::<u8>::zeroed(&stream, SIDE * SIDE * SIDE)?;
    let side = SIDE as u32;
    let config = LaunchConfig { grid_dim: (side.div_ceil(128), side, side), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.volume_in_i32(&stream, config, side as i32, side as i32, &mut volume) }?;
    Ok(())
}
