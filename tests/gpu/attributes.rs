//! Grid constants, and loops that are unrolled on request.
use cuda_device::{DisjointSlice, SharedArray, kernel, thread};

#[derive(Clone, Copy)]
pub struct Filter {
    pub scale: f32,
    pub taps: [f32; 4],
}

#[inline(never)]
fn tap(filter: &Filter, at: usize) -> f32 {
    filter.taps[at % 4]
}

#[kernel]
pub fn filtered(x: &[f32], #[grid_constant] filter: &Filter, #[grid_constant] bias: &u16, mut out: DisjointSlice<f32>) {
    let index = thread::index_1d();
    let i = index.get();
    if let Some(cell) = out.get_mut(index) {
        *cell = x[i] * filter.scale + tap(filter, i) + f32::from(*bias);
    }
}

#[kernel]
pub fn rotated(steps: u32, mut out: DisjointSlice<u32>) {
    static mut RING: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let mut value = own as u32;
    #[unroll(4)]
    for _ in 0..steps {
        unsafe { RING[own] = value };
        thread::sync_threads();
        value = unsafe { RING[(own + 1) % 64] };
        thread::sync_threads();
    }
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = value;
    }
}
