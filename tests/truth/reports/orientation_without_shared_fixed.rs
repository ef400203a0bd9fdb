// truth: clean | the mended form of: the launch gives no dynamic shared memory to a kernel that uses it
// Written from the report https://github.com/alicevision/popsift/pull/109
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn orientation_without_shared_fixed(input: &[f32], mut out: DisjointSlice<f32>) {
        let hist = DynamicSharedArray::<f32>::get();
        let t = thread::threadIdx_x() as usize;
        unsafe { *hist.add(t) = input[thread::index_1d().get()] };
        thread::sync_threads();
        let smooth = unsafe { *hist.add((t + 63) % 64) + *hist.add(t) + *hist.add((t + 1) % 64) };
        if let Some((o, _)) = out.get_mut_indexed() {
            *o = smooth / 3.0;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let extrema: u32 = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, extrema as usize * 64)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, extrema as usize * 64)?;
    let config = LaunchConfig { grid_dim: (extrema, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 64 * 4 };
    unsafe { module.orientation_without_shared_fixed(&stream, config, &input, &mut out) }?;
    Ok(())
}
