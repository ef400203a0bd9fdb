// truth: clean | the mended form of: each stage reads its neighbour's slot and writes its own before the one barrier
// Written from the report https://github.com/ORNL/HeCBench/issues/256
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn filter_cascade_fixed(samples: u32, signal: &[f32], mut out: DisjointSlice<f32>) {
        static mut STAGE: SharedArray<f32, 64> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        unsafe { STAGE[t] = 0.0 };
        thread::sync_threads();
        let mut last = 0.0;
        for n in 0..samples as usize {
            let x = if t == 0 { signal[n] } else { unsafe { STAGE[t - 1] } };
            thread::sync_threads();
            last = 0.5 * x + 0.25 * last;
            unsafe { STAGE[t] = last };
            thread::sync_threads();
        }
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = last;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let samples: u32 = std::env::args().nth(1).unwrap().parse()?;
    let signal = DeviceBuffer::<f32>::zeroed(&stream, samples as usize)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 8 * 64)?;
    let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.filter_cascade_fixed(&stream, config, samples, &signal, &mut out) }?;
    Ok(())
}
