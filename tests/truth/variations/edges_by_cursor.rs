// truth: clean | a thread reserves two slots from an atomic cursor, in a grid-stride loop
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn edges_by_cursor(parents: &[u32], cursor: &[DeviceAtomicU32], mut edges: DisjointSlice<u32>) {
        let stride = (thread::gridDim_x() * thread::blockDim_x()) as usize;
        let mut node = thread::index_1d().get();
        while node < parents.len() {
            if parents[node] != u32::MAX {
                let slot = cursor[0].fetch_add(2, AtomicOrdering::Relaxed) as usize;
                if slot + 1 < edges.len() {
                    unsafe {
                        *edges.get_unchecked_mut(slot) = parents[node];
                        *edges.get_unchecked_mut(slot + 1) = node as u32;
                    }
                }
            }
            node += stride;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let nodes: usize = std::env::args().nth(1).unwrap().parse()?;
    let parents = DeviceBuffer::<u32>::zeroed(&stream, nodes)?;
    let cursor = DeviceBuffer::<DeviceAtomicU32>::zeroed(&stream, 1)?;
    let mut edges = DeviceBuffer::<u32>::zeroed(&stream, 2 * nodes)?;
    let config = LaunchConfig { grid_dim: (132, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.edges_by_cursor(&stream, config, &parents, &cursor, &mut edges) }?;
    Ok(())
}
