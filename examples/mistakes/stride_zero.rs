//! A mistake: `stride-zero`.
//!
//! The row stride of a 2-D index is zero.

use cuda_device::*;

#[kernel]
pub fn fill(mut out: DisjointSlice<f32>) {
    if let Some(cell) = thread::index_2d(0).and_then(|index| out.get_mut(index)) {
        *cell = 1.0;
    }
}
