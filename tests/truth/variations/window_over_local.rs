// truth: bounds | the window has 9 slots, and the host also asks for 5 by 5
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn window_over_local(side: usize, image: &[u32], mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        let mut window = [0u32; 9];
        let mut count = 0;
        for dy in 0..side {
            for dx in 0..side {
                unsafe { *window.as_mut_ptr().add(count) = image[i + dy * 64 + dx] };
                count += 1;
            }
        }
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = window.iter().copied().max().unwrap_or(0);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let image = DeviceBuffer::<u32>::zeroed(&stream, 64 * 70)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, 64 * 64)?;
    for side in [3, 5] {
        unsafe { module.window_over_local(&stream, LaunchConfig::for_num_elems(64 * 64), side, &image, &mut out) }?;
    }
    Ok(())
}
