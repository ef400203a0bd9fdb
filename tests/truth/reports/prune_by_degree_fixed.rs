// truth: clean | the mended form of: a plain load of a degree races with another thread's atomic on it
// Written from the report https://github.com/gunrock/gunrock/issues/829
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn prune_by_degree_fixed(n: u32, degrees: *mut u32, mut keep: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if i >= n as usize {
            return;
        }
        let degree = unsafe { DeviceAtomicU32::from_ptr(degrees.add(i)) }.load(AtomicOrdering::Relaxed);
        if degree < 2 {
            unsafe { DeviceAtomicU32::from_ptr(degrees.add((i + 1) % n as usize)) }
                .fetch_sub(1, AtomicOrdering::Relaxed);
        }
        if let Some((o, _)) = keep.get_mut_indexed() {
            *o = (degree >= 2) as u32;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let n: u32 = std::env::args().nth(1).unwrap().parse()?;
    let degrees = DeviceBuffer::<u32>::zeroed(&stream, n as usize)?;
    let mut keep = DeviceBuffer::<u32>::zeroed(&stream, n as usize)?;
    let config = LaunchConfig::for_num_elems(n);
    unsafe { module.prune_by_degree_fixed(&stream, config, n, degrees.cu_deviceptr() as *mut u32, &mut keep) }?;
    Ok(())
}
