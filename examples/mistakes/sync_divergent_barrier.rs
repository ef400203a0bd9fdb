//! A mistake: `sync-divergent-barrier`.
//!
//! Only some threads of a block reach a barrier.

use cuda_device::*;

#[kernel]
pub fn first(mut out: DisjointSlice<f32>) {
    static mut SHARED: SharedArray<f32, 1> = SharedArray::UNINIT;
    if thread::threadIdx_x() == 0 {
        unsafe { SHARED[0] = 1.0 };
        thread::sync_threads();
    }
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell = unsafe { SHARED[0] };
    }
}
