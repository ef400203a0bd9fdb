//! A mistake: `stride-row-overlap`.
//!
//! A hand-made `row * width + col` has no `col < width`, so rows overlap.

use cuda_device::*;

#[kernel]
pub fn fill(width: usize, mut out: DisjointSlice<f32>) {
    let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
    if row * width + col < out.len() {
        unsafe { *out.get_unchecked_mut(row * width + col) = col as f32 };
    }
}
