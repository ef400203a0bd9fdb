// truth: fault | rows are read as 8-byte pairs, and the width may be odd
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Float2 {
    x: f32,
    y: f32,
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn pairs_at_odd_width(width: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::index_1d().get();
        if let Some((cell, _)) = out.get_mut_indexed() {
            let pairs = unsafe { matrix.as_ptr().add(row * width) } as *const Float2;
            for k in 0..width / 2 {
                let pair = unsafe { *pairs.add(k) };
                *cell += pair.x * pair.y;
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let width: usize = std::env::args().nth(1).unwrap().parse()?;
    let matrix = DeviceBuffer::<f32>::zeroed(&stream, 100 * width)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 100)?;
    unsafe { module.pairs_at_odd_width(&stream, LaunchConfig::for_num_elems(100), width, &matrix, &mut out) }?;
    Ok(())
}
