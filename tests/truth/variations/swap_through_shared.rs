// truth: race | every thread swaps through the same shared temporary
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn swap_through_shared(mut pairs: DisjointSlice<[u32; 2]>) {
        static mut HELD: SharedArray<u32, 1> = SharedArray::UNINIT;
        if let Some((pair, _)) = pairs.get_mut_indexed() {
            if pair[0] > pair[1] {
                unsafe {
                    HELD[0] = pair[0];
                    pair[0] = pair[1];
                    pair[1] = HELD[0];
                }
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let mut pairs = DeviceBuffer::<[u32; 2]>::zeroed(&stream, n as usize)?;
    unsafe { module.swap_through_shared(&stream, LaunchConfig::for_num_elems(n), &mut pairs) }?;
    Ok(())
}
