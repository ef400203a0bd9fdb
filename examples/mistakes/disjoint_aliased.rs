//! A mistake: `disjoint-aliased`.
//!
//! Two `DisjointSlice`s cover the same memory.

use cuda_device::*;

#[kernel]
pub fn split(half: usize, data: *mut f32) {
    let (mut low, mut high) = unsafe {
        let low = DisjointSlice::<f32>::from_raw_parts(data, half);
        (low, DisjointSlice::<f32>::from_raw_parts(data.add(1), half))
    };
    if let Some(cell) = low.get_mut(thread::index_1d()) {
        *cell = 1.0;
    }
    if let Some(cell) = high.get_mut(thread::index_1d()) {
        *cell = 2.0;
    }
}
