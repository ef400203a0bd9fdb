// truth: clean | ping-pong between the halves of one shared array, picked by the step's parity
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn halves_by_parity(steps: u32, mut rods: DisjointSlice<f32>) {
        static mut HEAT: SharedArray<f32, 256> = SharedArray::UNINIT;
        let t = thread::threadIdx_x() as usize;
        let i = thread::index_1d().get();
        unsafe { HEAT[t] = *rods.get_unchecked_mut(i) };
        let mut current = 0;
        for _ in 0..steps {
            thread::sync_threads();
            let next = 1 - current;
            let (left, right) = (t.max(1) - 1, (t + 1).min(127));
            unsafe { HEAT[next * 128 + t] = 0.5 * (HEAT[current * 128 + left] + HEAT[current * 128 + right]) };
            current = next;
        }
        unsafe { *rods.get_unchecked_mut(i) = HEAT[current * 128 + t] };
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let count: u32 = std::env::args().nth(1).unwrap().parse()?;
    let steps: u32 = std::env::args().nth(2).unwrap().parse()?;
    let mut rods = DeviceBuffer::<f32>::zeroed(&stream, count as usize * 128)?;
    let config = LaunchConfig { grid_dim: (count, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.halves_by_parity(&stream, config, steps, &mut rods) }?;
    Ok(())
}
