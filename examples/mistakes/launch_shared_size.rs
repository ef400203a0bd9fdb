//! A mistake: `launch-shared-size`.
//!
//! A block indexes its shared memory out of bounds.

use cuda_core::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn reverse(mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, 128> = SharedArray::UNINIT;
        let own = thread::threadIdx_x() as usize;
        unsafe { TILE[own] = own as f32 };
        thread::sync_threads();
        if let Some(cell) = out.get_mut(thread::index_1d()) {
            *cell = unsafe { TILE[own ^ 127] };
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 1024).unwrap();
    let config = LaunchConfig { grid_dim: (4, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.reverse(stream, config, &mut out) }.unwrap();
}
