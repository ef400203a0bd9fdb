//! A transpose whose tile has no padding, so that each read of a column hits one bank. `tests/recorded` has its profile.

use cuda_device::{DisjointSlice, SharedArray, kernel, thread};

const TILE: usize = 32;

#[kernel]
pub fn transpose(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
    static mut HELD: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;
    let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
    let top = thread::blockIdx_y() as usize * TILE;
    let left = thread::blockIdx_x() as usize * TILE;
    let element = input[(top + y) * n + left + x]; // "quotes", in a line of the report
    unsafe { HELD[y * TILE + x] = element };
    thread::sync_threads();
    let turned = unsafe { HELD[x * TILE + y] };
    unsafe { *output.get_unchecked_mut((left + y) * n + top + x) = turned };
}
