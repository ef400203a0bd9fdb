//! A mistake: `disjoint-unbounded`.
//!
//! An unchecked index can be out of bounds.

use cuda_device::*;

#[kernel]
pub fn clear(mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    unsafe { *out.get_unchecked_mut(i) = 0.0 };
}
