//! A mistake: `disjoint-forged-index`.
//!
//! A `ThreadIndex` was forged, or taken from another thread.

use cuda_device::*;

#[kernel]
pub fn clear(mut out: DisjointSlice<f32>) {
    let index: ThreadIndex = unsafe { core::mem::transmute(0usize) };
    if let Some(cell) = out.get_mut(index) {
        *cell = 0.0;
    }
}
