// truth: clean | the mended form of: a second block reduction reuses the scratch of the first with no barrier between
// Written from the report https://github.com/NVIDIA/Fuser/pull/489
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[device]
fn block_sum(mut v: f32) -> f32 {
    static mut PARTS: SharedArray<f32, 4> = SharedArray::UNINIT;
    for gap in [16, 8, 4, 2, 1] {
        v += warp::shuffle_xor_f32(v, gap);
    }
    if thread::threadIdx_x() % 32 == 0 {
        unsafe { PARTS[thread::threadIdx_x() as usize / 32] = v };
    }
    thread::sync_threads();
    let total = unsafe { PARTS[0] + PARTS[1] + PARTS[2] + PARTS[3] };
    thread::sync_threads();
    total
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn two_reductions_one_scratch_fixed(input: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        let x = if i < input.len() { input[i] } else { 0.0 };
        let sum = block_sum(x);
        let squares = block_sum(x * x);
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = (x - sum / 128.0) / (squares + 1.0);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let config =
        LaunchConfig { grid_dim: ((n as u32).div_ceil(128), 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.two_reductions_one_scratch_fixed(&stream, config, &input, &mut out) }?;
    Ok(())
}
