// truth: clean | the mended form of: rows of 785 floats are read four at a time
// Written from the report https://github.com/lhnguyen102/cuTAGI/issues/92
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Float4([f32; 4]);

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn packed_layer_input_fixed(width: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::index_1d().get();
        if let Some((o, _)) = out.get_mut_indexed() {
            let mut sum = 0.0;
            for pack in 0..width as usize / 4 {
                let v = unsafe { *(input.as_ptr().add(row * width as usize + 4 * pack) as *const Float4) };
                sum += v.0[0] + v.0[1] + v.0[2] + v.0[3];
            }
            *o = sum;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let (batch, width) = (32u32, 788u32);
    let input = DeviceBuffer::<f32>::zeroed(&stream, (batch * width) as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, batch as usize)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.packed_layer_input_fixed(&stream, config, width, &input, &mut out) }?;
    Ok(())
}
