//! A mistake: `stride-mixed`.
//!
//! One slice is written through both a 1-D and a 2-D index.

use cuda_device::*;

#[kernel]
pub fn fill(mut out: DisjointSlice<f32>) {
    if let Some(cell) = thread::index_2d(64).and_then(|index| out.get_mut(index)) {
        *cell = 1.0;
    }
    if let Some(cell) = out.get_mut(thread::index_1d()) {
        *cell += 1.0;
    }
}
