//! A mistake: `sync-divergent-warp`.
//!
//! Only some lanes of a warp reach an operation that waits for more.

use cuda_device::*;

#[kernel]
pub fn pairs(input: &[f32], mut out: DisjointSlice<f32>) {
    let index = thread::index_1d();
    let own = input[index.get()];
    let other = if warp::lane_id() % 2 == 0 { warp::shuffle_xor_f32(own, 1) } else { 0.0 };
    if let Some(cell) = out.get_mut(index) {
        *cell = own + other;
    }
}
