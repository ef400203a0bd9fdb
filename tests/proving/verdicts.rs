//! The comment above each kernel gives its verdicts for races, bounds and barriers. A `|` offers a choice.

use cuda_device::atomic::{AtomicOrdering::*, BlockAtomicU32, DeviceAtomicU32};
use cuda_device::*;

// proved proved proved
#[kernel]
pub fn grid_stride(input: &[f32], mut out: DisjointSlice<f32>) {
    let mut i = thread::index_1d().get();
    while i < out.len() {
        unsafe { *out.get_unchecked_mut(i) = input[i] };
        i += (thread::gridDim_x() * thread::blockDim_x()) as usize;
    }
}

// violated proved proved
#[kernel]
pub fn block_stride(input: &[f32], mut out: DisjointSlice<f32>) {
    let mut i = thread::index_1d().get();
    while i < out.len() {
        unsafe { *out.get_unchecked_mut(i) += input[i] };
        i += thread::blockDim_x() as usize;
    }
}

// violated|unknown proved proved
#[kernel]
pub fn late_race(rounds: u32, out: *mut u32) {
    let i = thread::index_1d().get();
    for round in 0..rounds {
        unsafe { *out.add(if round == 100_000 { 0 } else { i }) += round };
    }
}

// proved proved proved
#[kernel]
pub fn equal_values(input: &[f32], found: *mut u32) {
    if input[thread::index_1d().get()] < 0.0 {
        unsafe { *found = 1 };
    }
}

// proved proved proved
#[kernel]
pub fn histogram(input: &[u8], bins: *mut u32) {
    let bin = input[thread::index_1d().get()] as usize;
    unsafe { DeviceAtomicU32::from_ptr(bins.add(bin)) }.fetch_add(1, Relaxed);
}

// violated proved proved
#[kernel]
pub fn plain_histogram(input: &[u8], bins: *mut u32) {
    unsafe { *bins.add(input[thread::index_1d().get()] as usize) += 1 };
}

// violated|unknown proved proved
#[kernel]
pub fn too_narrow_a_scope(total: *mut u32) {
    unsafe { BlockAtomicU32::from_ptr(total) }.fetch_add(thread::index_1d().get() as u32, Relaxed);
}

// proved|unknown proved proved
#[kernel]
pub fn last_block_sums(parts: *mut u32, done: *mut u32, total: *mut u32) {
    if thread::threadIdx_x() == 0 {
        unsafe {
            *parts.add(thread::blockIdx_x() as usize) = thread::blockIdx_x() + 7;
            if DeviceAtomicU32::from_ptr(done).fetch_add(1, AcqRel) + 1 == thread::gridDim_x() {
                *total = (0..thread::gridDim_x() as usize).map(|block| *parts.add(block)).sum();
            }
        }
    }
}

// proved|unknown proved proved
#[kernel]
pub fn locked(lock: *mut u32, total: *mut u32) {
    let lock = unsafe { DeviceAtomicU32::from_ptr(lock) };
    while lock.swap(1, Acquire) != 0 {}
    unsafe { *total += thread::index_1d().get() as u32 };
    lock.store(0, Release);
}

// proved|unknown proved proved
#[kernel]
pub fn appends(input: &[u32], count: *mut u32, kept: *mut u32) {
    let value = input[thread::index_1d().get()];
    unsafe { *kept.add(DeviceAtomicU32::from_ptr(count).fetch_add(1, Relaxed) as usize) = value };
}

// proved proved proved
#[kernel]
pub fn within_a_warp(mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 256> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    unsafe { TILE[own] = own as u32 };
    warp::sync_mask(u32::MAX);
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { TILE[own ^ 1] };
    }
}

// violated proved proved
#[kernel]
pub fn across_warps(mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 256> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    unsafe { TILE[own] = own as u32 };
    warp::sync_mask(u32::MAX);
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { TILE[own ^ 32] };
    }
}

// violated proved proved
#[kernel]
pub fn across_blocks(data: *mut u32) {
    let i = thread::index_1d().get();
    unsafe { *data.add(i) = i as u32 };
    thread::sync_threads();
    let next = unsafe { *data.add(i + 1) };
    thread::sync_threads();
    unsafe { *data.add(i) = next };
}

// violated proved proved
#[kernel]
pub fn wraps(out: *mut u32) {
    let i = thread::index_1d().get();
    unsafe { *out.add((i as u8).wrapping_mul(2) as usize) = i as u32 };
}

// violated proved proved
#[kernel]
pub fn wider_than_its_step(out: *mut u32) {
    let i = thread::index_1d().get();
    unsafe { (out.add(i) as *mut [u32; 2]).write([i as u32, 0]) };
}

// unknown proved violated
#[kernel]
pub fn first_skips(data: *mut u32) {
    let own = thread::threadIdx_x() as usize;
    unsafe { *data.add(own) = 1 };
    if own > 3 {
        thread::sync_threads();
        unsafe { *data.add(own) = *data + 2 };
    }
}

// proved violated proved
#[kernel]
pub fn gathers(table: &[f32], index: &[u32], mut out: DisjointSlice<f32>) {
    if let Some((cell, i)) = out.get_mut_indexed() {
        *cell = unsafe { *table.get_unchecked(index[i.get()] as usize) };
    }
}

// unknown unknown proved
#[kernel]
pub fn through_a_table(rows: &[*mut u32]) {
    let i = thread::index_1d().get();
    unsafe { *rows[i] = i as u32 };
}

// proved proved proved
#[kernel]
pub fn asserted_first(step: u32, out: *mut u32) {
    assert!(step == 3);
    let i = thread::index_1d().get();
    unsafe { *out.add(i * step as usize) = i as u32 };
}

// violated|unknown proved proved
#[kernel]
pub fn asserted_too_late(step: u32, out: *mut u32) {
    let i = thread::index_1d().get();
    unsafe { out.add(i * step as usize).write_volatile(i as u32) };
    assert!(step == 3);
}

// violated|unknown proved proved
#[kernel]
pub fn asserted_by_some(step: u32, out: *mut u32) {
    let i = thread::index_1d().get();
    assert!(i != 70_000 || step == 3);
    unsafe { *out.add(i * usize::from(step == 3)) = i as u32 };
}
