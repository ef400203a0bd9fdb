// truth: clean | each eight lanes exchange through shared memory under their own mask
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn groups_of_eight(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut STAGE: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let group = warp::lane_id() / 8;
        unsafe { STAGE[t] = input.get(thread::index_1d().get()).copied().unwrap_or(0.0) };
        warp::sync_mask(0xff << (8 * group));
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { STAGE[t / 8 * 8 + (t + 1) % 8] };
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
    unsafe { module.groups_of_eight(&stream, LaunchConfig::for_num_elems(n as u32), &input, &mut out) }?;
    Ok(())
}
