// truth: clean | the mended form of: vectors are stored after a scratch area whose size is no multiple of four
// Written from the report https://github.com/PaddlePaddle/Paddle/pull/23090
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
    pub fn bias_after_scratch_fixed(scratch: u32, quads: u32, mut workspace: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        if i < quads as usize {
            let vectors = unsafe { workspace.as_mut_ptr().add(scratch as usize) } as *mut Float4;
            unsafe { *vectors.add(i) = Float4([i as f32; 4]) };
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let sequence: u32 = std::env::args().nth(1).unwrap().parse()?;
    assert!(sequence <= 512);
    let scratch = (3 * sequence * sequence).div_ceil(4) * 4;
    let quads = sequence * 48;
    let mut workspace = DeviceBuffer::<f32>::zeroed(&stream, (scratch + 4 * quads) as usize)?;
    let config = LaunchConfig::for_num_elems(quads);
    unsafe { module.bias_after_scratch_fixed(&stream, config, scratch, quads, &mut workspace) }?;
    Ok(())
}
