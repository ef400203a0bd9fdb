//! A mistake: `stride-buffer`.
//!
//! A launch passes a row width that does not divide its buffer.

use cuda_core::*;
use cuda_device::*;
use cuda_host::RowWidth;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn fill(mut out: DisjointSlice<f32, Runtime2DIndex>) {
        if let Some(cell) = thread::index_2d_runtime(&out).and_then(|index| out.get_mut(index)) {
            *cell = 1.0;
        }
    }
}

fn run(module: &kernels::LoadedModule, stream: &CudaStream) {
    let mut out = DeviceBuffer::<f32>::zeroed(stream, 64 * 40).unwrap();
    let config = LaunchConfig { grid_dim: (4, 3, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    unsafe { module.fill(stream, config, RowWidth::new(&mut out, 60)) }.unwrap();
}
