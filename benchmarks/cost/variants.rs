//! Families of kernels that do one job in different ways. No rate of the cost model is fitted to them.

use cuda_device::atomic::{AtomicOrdering, BlockAtomicU32, DeviceAtomicF32, DeviceAtomicU32};
use cuda_device::{DisjointSlice, SharedArray, kernel, thread, warp};

fn put<T>(out: &mut DisjointSlice<T>, at: usize, value: T) {
    if at < out.len() {
        unsafe { *out.get_unchecked_mut(at) = value };
    }
}

fn warp_sum(mut value: f32) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        value += warp::shuffle_xor_f32(value, distance);
    }
    value
}

fn warp_max(mut value: f32) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        value = value.max(warp::shuffle_xor_f32(value, distance));
    }
    value
}

//= softmax: softmax_by_thread --grid 64 --block 128 --arg columns=1000 --arg x=cycle:8192000 --arg out=zeros:8192000
#[kernel]
pub fn softmax_by_thread(columns: usize, x: &[f32], mut out: DisjointSlice<f32>) {
    let start = thread::index_1d().get() * columns;
    let row = &x[start..start + columns];
    let largest = row.iter().fold(f32::MIN, |largest, &value| largest.max(value));
    let total: f32 = row.iter().map(|value| (value - largest).exp()).sum();
    for (column, value) in row.iter().enumerate() {
        put(&mut out, start + column, (value - largest).exp() / total);
    }
}

//= softmax: softmax_by_warp --grid 2048 --block 128 --arg columns=1000 --arg x=cycle:8192000 --arg out=zeros:8192000
#[kernel]
pub fn softmax_by_warp(columns: usize, x: &[f32], mut out: DisjointSlice<f32>) {
    let start = thread::index_1d().get() / 32 * columns;
    let own = (start + warp::lane_id() as usize..start + columns).step_by(32);
    let largest = warp_max(own.clone().fold(f32::MIN, |largest, at| largest.max(x[at])));
    let total = warp_sum(own.clone().map(|at| (x[at] - largest).exp()).sum());
    for at in own {
        put(&mut out, at, (x[at] - largest).exp() / total);
    }
}

//= gemv: gemv_by_thread --grid 32 --block 256 --arg n=2048 --arg matrix=ones:16777216 --arg x=ones:2048 --arg out=zeros:8192
#[kernel]
pub fn gemv_by_thread(n: usize, matrix: &[f32], x: &[f32], mut out: DisjointSlice<f32>) {
    let row = thread::index_1d().get();
    put(&mut out, row, (0..n).map(|k| matrix[row * n + k] * x[k]).sum());
}

//= gemv: gemv_by_columns --grid 32 --block 256 --arg n=2048 --arg matrix=ones:16777216 --arg x=ones:2048 --arg out=zeros:8192
#[kernel]
pub fn gemv_by_columns(n: usize, matrix: &[f32], x: &[f32], mut out: DisjointSlice<f32>) {
    let (row, rows) = (thread::index_1d().get(), out.len());
    put(&mut out, row, (0..n).map(|k| matrix[k * rows + row] * x[k]).sum());
}

//= gemv: gemv_by_warp --grid 1024 --block 256 --arg n=2048 --arg matrix=ones:16777216 --arg x=ones:2048 --arg out=zeros:8192
#[kernel]
pub fn gemv_by_warp(n: usize, matrix: &[f32], x: &[f32], mut out: DisjointSlice<f32>) {
    let row = thread::index_1d().get() / 32;
    let mut total = 0.0;
    let mut k = warp::lane_id() as usize;
    while k < n {
        total += matrix[row * n + k] * x[k];
        k += 32;
    }
    let total = warp_sum(total);
    if warp::lane_id() == 0 {
        put(&mut out, row, total);
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle {
    position: [f32; 3],
    velocity: [f32; 3],
    mass: f32,
    charge: f32,
}

//= energy: energy_of_structs --grid 16384 --block 256 --arg particles=ones:4194304 --arg out=zeros:4194304
#[kernel]
pub fn energy_of_structs(particles: &[Particle], mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    put(&mut out, i, particles[i].mass * particles[i].position[2]);
}

//= energy: energy_of_arrays --grid 16384 --block 256 --arg mass=ones:4194304 --arg height=ones:4194304 --arg out=zeros:4194304
#[kernel]
pub fn energy_of_arrays(mass: &[f32], height: &[f32], mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    put(&mut out, i, mass[i] * height[i]);
}

fn add_to(total: &mut DisjointSlice<f32>, value: f32) {
    unsafe { DeviceAtomicF32::from_ptr(total.as_mut_ptr()) }.fetch_add(value, AtomicOrdering::Relaxed);
}

//= dot: dot_by_atomics --grid 16384 --block 256 --arg a=ones:4194304 --arg b=ones:4194304 --arg total=zeros:1
#[kernel]
pub fn dot_by_atomics(a: &[f32], b: &[f32], mut total: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    add_to(&mut total, a[i] * b[i]);
}

//= dot: dot_by_warps --grid 64|528|16384 --block 256 --arg a=ones:4194304 --arg b=ones:4194304 --arg total=zeros:1
#[kernel]
pub fn dot_by_warps(a: &[f32], b: &[f32], mut total: DisjointSlice<f32>) {
    let threads = (thread::gridDim_x() * thread::blockDim_x()) as usize;
    let own = (thread::index_1d().get()..a.len()).step_by(threads);
    let sum = warp_sum(own.map(|i| a[i] * b[i]).sum());
    if warp::lane_id() == 0 {
        add_to(&mut total, sum);
    }
}

//= dot: dot_by_tree --grid 16384 --block 256 --arg is_packed=true|false --arg a=ones:4194304 --arg b=ones:4194304 --arg total=zeros:1
#[kernel]
pub fn dot_by_tree(is_packed: bool, a: &[f32], b: &[f32], mut total: DisjointSlice<f32>) {
    static mut PARTS: SharedArray<f32, 256> = SharedArray::UNINIT;
    let (i, own) = (thread::index_1d().get(), thread::threadIdx_x());
    unsafe { PARTS[own as usize] = a[i] * b[i] };
    let mut step = 1;
    while step < thread::blockDim_x() {
        thread::sync_threads();
        let at = if is_packed { 2 * step * own } else { own };
        if at < 256 && (is_packed || own % (2 * step) == 0) {
            unsafe { PARTS[at as usize] += PARTS[(at + step) as usize] };
        }
        step *= 2;
    }
    if own == 0 {
        add_to(&mut total, unsafe { PARTS[0] });
    }
}

//= histogram: histogram_in_memory --grid 32768 --block 256 --arg bytes=random:8388608:0:0..256 --arg bins=zeros:256
#[kernel]
pub fn histogram_in_memory(bytes: &[u8], mut bins: DisjointSlice<u32>) {
    let bin = unsafe { bins.as_mut_ptr().add(bytes[thread::index_1d().get()] as usize) };
    unsafe { DeviceAtomicU32::from_ptr(bin) }.fetch_add(1, AtomicOrdering::Relaxed);
}

//= histogram: histogram_in_blocks --grid 66|1056|32768 --block 256 --arg bytes=random:8388608:0:0..256 --arg bins=zeros:256
#[kernel]
pub fn histogram_in_blocks(bytes: &[u8], mut bins: DisjointSlice<u32>) {
    static mut OWN: SharedArray<u32, 256> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    unsafe { OWN[own] = 0 };
    thread::sync_threads();
    for i in (thread::index_1d().get()..bytes.len()).step_by(thread::gridDim_x() as usize * 256) {
        unsafe { BlockAtomicU32::from_ptr(&mut OWN[bytes[i] as usize]) }.fetch_add(1, AtomicOrdering::Relaxed);
    }
    thread::sync_threads();
    unsafe { DeviceAtomicU32::from_ptr(bins.as_mut_ptr().add(own)).fetch_add(OWN[own], AtomicOrdering::Relaxed) };
}

//= blur: blur --grid 94,375 --block 32,8 --arg n=3000 --arg is_turned=true|false --arg image=ones:9000000 --arg out=zeros:9000000
//= blur: blur --grid 375,375 --block 8,8 --arg n=3000 --arg is_turned=false --arg image=ones:9000000 --arg out=zeros:9000000
//= blur: blur --grid 750,47 --block 4,64 --arg n=3000 --arg is_turned=false --arg image=ones:9000000 --arg out=zeros:9000000
#[kernel]
pub fn blur(n: usize, is_turned: bool, image: &[f32], mut out: DisjointSlice<f32>) {
    let x = (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as usize;
    let y = (thread::blockIdx_y() * thread::blockDim_y() + thread::threadIdx_y()) as usize;
    let (column, row) = if is_turned { (y, x) } else { (x, y) };
    if row >= 2 && column >= 2 && row + 2 < n && column + 2 < n {
        let mut total = 0.0;
        for down in 0..5 {
            for across in 0..5 {
                total += image[(row + down - 2) * n + column + across - 2];
            }
        }
        put(&mut out, row * n + column, total / 25.0);
    }
}

//= gravity: gravity --grid 64 --block 256 --arg x=range:16384 --arg out=zeros:16384
//= gravity: gravity --grid 16 --block 1024 --arg x=range:16384 --arg out=zeros:16384
#[kernel]
pub fn gravity(x: &[f32], mut out: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    let pull = |other: &f32| (other - x[i]) / ((other - x[i]) * (other - x[i]) + 0.1).sqrt();
    put(&mut out, i, x.iter().map(pull).sum());
}

//= gravity: gravity_in_doubles --grid 128 --block 128 --arg x=range:16384 --arg out=zeros:16384
#[kernel]
pub fn gravity_in_doubles(x: &[f64], mut out: DisjointSlice<f64>) {
    let i = thread::index_1d().get();
    let pull = |other: &f64| (other - x[i]) / ((other - x[i]) * (other - x[i]) + 0.1).sqrt();
    put(&mut out, i, x.iter().map(pull).sum());
}

//= scan: scan_by_doubling --grid 8192 --block 1024 --arg x=ones:8388608 --arg out=zeros:8388608
//= scan: scan_by_doubling --grid 65536 --block 128 --arg x=ones:8388608 --arg out=zeros:8388608
#[kernel]
pub fn scan_by_doubling(x: &[u32], mut out: DisjointSlice<u32>) {
    static mut SUMS: SharedArray<u32, 1024> = SharedArray::UNINIT;
    let (i, own) = (thread::index_1d().get(), thread::threadIdx_x() as usize);
    let mut sum = x[i];
    let mut distance = 1;
    while distance < thread::blockDim_x() as usize {
        unsafe { SUMS[own] = sum };
        thread::sync_threads();
        if own >= distance {
            sum += unsafe { SUMS[own - distance] };
        }
        thread::sync_threads();
        distance *= 2;
    }
    put(&mut out, i, sum);
}

//= scan: scan_by_thread --grid 64 --block 128 --arg length=1024 --arg x=ones:8388608 --arg out=zeros:8388608
//= scan: scan_by_thread --grid 512 --block 128 --arg length=128 --arg x=ones:8388608 --arg out=zeros:8388608
#[kernel]
pub fn scan_by_thread(length: usize, x: &[u32], mut out: DisjointSlice<u32>) {
    let start = thread::index_1d().get() * length;
    let mut sum = 0;
    for at in start..start + length {
        sum += x[at];
        put(&mut out, at, sum);
    }
}

//= lower_triangle --grid 64 --block 64 --arg n=4096 --arg matrix=ones:16777216 --arg out=zeros:4096
#[kernel]
pub fn lower_triangle(n: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
    let column = thread::index_1d().get();
    put(&mut out, column, (column..n).map(|row| matrix[row * n + column]).sum());
}

//= escape_times --grid 64,64 --block 16,16 --arg limit=200 --arg out=zeros:1048576
#[kernel]
pub fn escape_times(limit: u32, mut out: DisjointSlice<u32>) {
    let column = thread::blockIdx_x() * 16 + thread::threadIdx_x();
    let row = thread::blockIdx_y() * 16 + thread::threadIdx_y();
    let (real, imaginary) = (column as f32 / 340.0 - 2.0, row as f32 / 340.0 - 1.5);
    let (mut x, mut y, mut time) = (0.0f32, 0.0f32, 0);
    while time < limit && x * x + y * y < 4.0 {
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
        time += 1;
    }
    put(&mut out, (row * 1024 + column) as usize, time);
}
