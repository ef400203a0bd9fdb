//! A mistake: `disjoint-shared-index`.
//!
//! A data race: two threads write one element through an unchecked index or a raw pointer.

use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
pub fn halve(input: &[f32], mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    if i < input.len() && i / 2 < out.len() {
        unsafe { *out.get_unchecked_mut(i / 2) = input[i] };
    }
}
