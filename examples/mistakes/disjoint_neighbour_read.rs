//! A mistake: `disjoint-neighbour-read`.
//!
//! A data race: a thread reads an element that another thread writes, with nothing between them.

use cuda_device::*;

#[kernel]
pub fn smooth(mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    if i + 1 < out.len() {
        unsafe { *out.get_unchecked_mut(i) = *out.get_unchecked_mut(i + 1) };
    }
}
