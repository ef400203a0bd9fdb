//! A mistake: `stride-varies`.
//!
//! The row stride of a 2-D index differs between threads.

use cuda_device::{DisjointSlice, kernel, thread};

#[kernel]
pub fn fill(width: u32, mut out: DisjointSlice<f32>) {
    let stride = width + thread::threadIdx_x() % 2;
    if let Some(index) = thread::index_2d(stride as usize) {
        if let Some(cell) = out.get_mut(index) {
            *cell = 1.0;
        }
    }
}
