//! A mistake: `disjoint-index-space`.
//!
//! An index does not fit the index space of the slice that it is used on.

use cuda_device::*;

#[kernel]
pub fn fill(mut out: DisjointSlice<f32, Index2D<32>>) {
    if let Some(cell) = thread::index_2d::<64>().and_then(|index| out.get_mut(index)) {
        *cell = 1.0;
    }
}
