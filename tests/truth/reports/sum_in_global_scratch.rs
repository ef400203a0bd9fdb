// truth: race | a one-block reduction in global memory is launched with three blocks
// Written from the report https://github.com/kaldi-asr/kaldi/issues/3036
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn sum_in_global_scratch(mut buffer: DisjointSlice<f32>) {
        let p = buffer.as_mut_ptr();
        let t = thread::threadIdx_x() as usize;
        let mut live = thread::blockDim_x() as usize;
        while live > 1 {
            let half = (live + 1) / 2;
            if t >= half && t < live {
                unsafe { *p.add(t - half) += *p.add(t) };
            }
            thread::sync_threads();
            live = half;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let mut buffer = DeviceBuffer::<f32>::zeroed(&stream, 96)?;
    let config = LaunchConfig { grid_dim: (3, 1, 1), block_dim: (96, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.sum_in_global_scratch(&stream, config, &mut buffer) }?;
    Ok(())
}
