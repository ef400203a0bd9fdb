//! The kernels that `emulator.py` times, beside `examples/matmul.rs`.

use cuda_device::atomic::{AtomicOrdering, DeviceAtomicU32};
use cuda_device::{DisjointSlice, SharedArray, kernel, thread, warp};

const BLOCK: usize = 256;

fn global_index() -> usize {
    (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as usize
}

fn store<T>(out: &mut DisjointSlice<T>, index: usize, value: T) {
    if index < out.len() {
        // SAFETY: each kernel here gives every thread an index of its own.
        unsafe { *out.get_unchecked_mut(index) = value };
    }
}

#[kernel]
pub fn naive_product(n: u32, left: &[f32], right: &[f32], mut out: DisjointSlice<f32>) {
    let n = n as usize;
    let (row, col) = (global_index() / n, global_index() % n);
    if row < n {
        let mut total = 0.0;
        for k in 0..n {
            total += left[row * n + k] * right[k * n + col];
        }
        store(&mut out, row * n + col, total);
    }
}

/// Each block sums the squared distances of all the input from a centre of its own.
#[kernel]
pub fn reduction(input: &[f32], mut out: DisjointSlice<f32>) {
    static mut PARTIAL: SharedArray<f32, BLOCK> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let block = thread::blockIdx_x() as usize;
    let centre = input[block];
    let mut total = 0.0;
    let mut i = own;
    while i < input.len() {
        total += (input[i] - centre) * (input[i] - centre);
        i += BLOCK;
    }
    unsafe { PARTIAL[own] = total };
    let mut half = BLOCK / 2;
    while half > 0 {
        thread::sync_threads();
        if own < half {
            unsafe { PARTIAL[own] += PARTIAL[own + half] };
        }
        half /= 2;
    }
    if own == 0 {
        store(&mut out, block, unsafe { PARTIAL[0] });
    }
}

#[kernel]
pub fn blur(n: u32, radius: i32, input: &[f32], mut out: DisjointSlice<f32>) {
    let side = n as i32;
    let (row, col) = (global_index() as i32 / side, global_index() as i32 % side);
    let mut total = 0.0;
    for y in row - radius..row + radius + 1 {
        for x in col - radius..col + radius + 1 {
            if y >= 0 && y < side && x >= 0 && x < side {
                total += input[(y * side + x) as usize];
            }
        }
    }
    store(&mut out, global_index(), total);
}

#[kernel]
pub fn heat(steps: u32, input: &[f32], mut out: DisjointSlice<f32>) {
    static mut ROD: SharedArray<f32, BLOCK> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let mut here = input[global_index()];
    for _ in 0..steps {
        unsafe { ROD[own] = here };
        thread::sync_threads();
        if own > 0 && own < BLOCK - 1 {
            here += 0.25 * unsafe { ROD[own - 1] - 2.0 * here + ROD[own + 1] };
        }
        thread::sync_threads();
    }
    store(&mut out, global_index(), here);
}

#[kernel]
pub fn mandelbrot(n: u32, limit: u32, mut out: DisjointSlice<u32>) {
    let index = global_index() as u32;
    let real = (index % n) as f32 / n as f32 * 3.0 - 2.0;
    let imaginary = (index / n) as f32 / n as f32 * 3.0 - 1.5;
    let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
    while count < limit && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
        count += 1;
    }
    store(&mut out, index as usize, count);
}

/// A warp for each row of the matrix, and a sum by shuffles for every 32 columns.
#[kernel]
pub fn warp_sums(columns: u32, input: &[f32], mut out: DisjointSlice<f32>) {
    let columns = columns as usize;
    let (row, lane) = (global_index() / 32, global_index() % 32);
    let mut total = 0.0;
    for first in (0..columns).step_by(32) {
        let mut part = input[row * columns + first + lane];
        for distance in [16, 8, 4, 2, 1] {
            part += warp::shuffle_down_f32(part, distance);
        }
        total += part;
    }
    if lane == 0 {
        store(&mut out, row, total);
    }
}

/// A thread for each row.
#[kernel]
pub fn log_sum_exp(columns: u32, input: &[f32], mut out: DisjointSlice<f32>) {
    let columns = columns as usize;
    let row = &input[global_index() * columns..][..columns];
    let largest = row.iter().fold(f32::NEG_INFINITY, |largest, &value| largest.max(value));
    let total: f32 = row.iter().map(|value| (value - largest).exp()).sum();
    store(&mut out, global_index(), largest + total.ln());
}

#[kernel]
pub fn histogram(input: &[f32], bins: &[DeviceAtomicU32]) {
    let threads = (thread::gridDim_x() * thread::blockDim_x()) as usize;
    for i in (global_index()..input.len()).step_by(threads) {
        let bin = (input[i] * bins.len() as f32) as usize;
        bins[bin.min(bins.len() - 1)].fetch_add(1, AtomicOrdering::Relaxed);
    }
}
