// truth: exit | threads past the end return before the barrier, and nobody reads their slots
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn surplus_threads_leave(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let Some((cell, _)) = out.get_mut_indexed() else { return };
        unsafe { TILE[t] = input[thread::index_1d().get()] };
        thread::sync_threads();
        *cell = unsafe { TILE[t] - TILE[t.saturating_sub(1)] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: usize = std::env::args().nth(1).unwrap().parse()?;
    let input = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, n)?;
    unsafe { module.surplus_threads_leave(&stream, LaunchConfig::for_num_elems(n as u32), &input, &mut out) }?;
    Ok(())
}
