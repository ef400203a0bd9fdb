// truth: clean | the mended form of: each row is scanned by vectors, whatever the size of the vocabulary
// Written from the report https://github.com/lightseekorg/tokenspeed/pull/683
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
    pub fn scale_vocabulary_rows_fixed(vocabulary: u32, mut probabilities: DisjointSlice<f32>) {
        let row = unsafe { probabilities.as_mut_ptr().add(thread::blockIdx_x() as usize * vocabulary as usize) }
            as *mut Float4;
        let mut i = thread::threadIdx_x() as usize;
        while i < vocabulary as usize / 4 {
            let mut v = unsafe { *row.add(i) };
            for x in v.0.iter_mut() {
                *x *= 0.5;
            }
            unsafe { *row.add(i) = v };
            i += thread::blockDim_x() as usize;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let batch: u32 = std::env::args().nth(1).unwrap().parse()?;
    let vocabulary: u32 = std::env::args().nth(2).unwrap().parse()?;
    assert_eq!(vocabulary % 4, 0);
    let mut probabilities = DeviceBuffer::<f32>::zeroed(&stream, batch as usize * vocabulary as usize)?;
    let config = LaunchConfig { grid_dim: (batch, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.scale_vocabulary_rows_fixed(&stream, config, vocabulary, &mut probabilities) }?;
    Ok(())
}
