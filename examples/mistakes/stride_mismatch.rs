//! A mistake: `stride-mismatch`.
//!
//! One slice is written through 2-D indices with different strides.

use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
pub fn fill(mut out: DisjointSlice<f32>) {
    if let Some(cell) = thread::index_2d(8).and_then(|index| out.get_mut(index)) {
        *cell = 1.0;
    }
    if let Some(cell) = thread::index_2d(16).and_then(|index| out.get_mut(index)) {
        *cell += 1.0;
    }
}
