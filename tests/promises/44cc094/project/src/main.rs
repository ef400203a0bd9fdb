use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::thread::Runtime2DIndex;
use cuda_device::*;

#[derive(Clone, Copy)]
pub struct Style {
    pub gain: f32,
    pub limit: Option<u16>,
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn scale(factor: f32, input: &[f32], mut out: DisjointSlice<f32>) {
        if let Some((cell, index)) = out.get_mut_indexed() {
            *cell = factor * input[index.get()];
        }
    }

    /// Each thread reads what its neighbour writes.
    #[kernel]
    pub fn racy(mut out: DisjointSlice<u32>) {
        let i = thread::index_1d().get();
        if i + 1 < out.len() {
            let next = unsafe { *out.as_mut_ptr().add(i + 1) };
            unsafe { *out.get_unchecked_mut(i) = next + 1 };
        }
    }

    /// It has no instance, so it has no PTX.
    #[kernel]
    pub fn unused<T: Copy>(_input: &[T]) {}
}

/// It has all that a prepared launch can describe.
#[kernel(f32, f64)]
pub fn paint<T: Copy + Into<f64>>(style: Style, ink: &[T], mut image: DisjointSlice<f64, Runtime2DIndex>) {
    static mut TILE: SharedArray<f64, 4> = SharedArray::UNINIT;
    let column = thread::threadIdx_x() as usize;
    let gains = DynamicSharedArray::<f32>::get();
    if thread::threadIdx_y() == 0 && column < 4 {
        unsafe {
            TILE[column] = ink[column].into();
            *gains.add(column) = style.gain;
        }
    }
    thread::sync_threads();
    if let Some(pixel) = thread::index_2d_runtime(&image).and_then(|index| image.get_mut(index)) {
        let shade = unsafe { TILE[3 - column % 4] * f64::from(*gains.add(column % 4)) };
        *pixel = shade + f64::from(style.limit.unwrap_or(100));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let mut out = DeviceBuffer::<u32>::zeroed(&stream, 64)?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.racy(&stream, config, &mut out) }?;
    Ok(())
}
