//! Planted faults. A comment names the line that each is to be reported on.

use cuda_device::*;

#[kernel]
pub fn overrun(mut out: DisjointSlice<u32>) {
    let i = thread::index_1d().get();
    if i < out.len() {
        unsafe { *out.as_mut_ptr().add(i + 1) = 7 }; // overrun
    }
}

#[kernel]
pub fn unsynchronised(mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    unsafe { TILE[own] = own as u32 + 1 }; // unsynchronised
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { TILE[(own + 33) % 64] }; // unsynchronised
    }
}

#[kernel]
pub unsafe fn contended(out: *mut u32) {
    *out.add(thread::threadIdx_x() as usize) += 1; // contended
}

#[kernel]
pub fn unwritten(mut out: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    if own < 60 {
        unsafe { TILE[own] = 1 };
    }
    thread::sync_threads();
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { TILE[63 - own] }; // unwritten
    }
}

#[kernel]
pub fn parted(x: &[u32], mut out: DisjointSlice<u32>) {
    let own = thread::threadIdx_x() as usize;
    if x[own] < 16 {
        thread::sync_threads(); // parted
    }
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell += 1;
    }
    thread::sync_threads(); // parted
    let _ = unsafe { core::ptr::read_volatile(x.as_ptr()) };
}

#[kernel]
pub unsafe fn wild(address: u64) {
    *(address as *mut u32) = 1; // wild
}

#[kernel]
pub fn short(x: &[u32], mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = x[index.get()]; // short
    }
}

#[kernel]
pub fn asserts(mut out: DisjointSlice<u32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        gpu_assert!(index.get() != 5); // asserts
        *cell = 1;
    }
}

#[kernel]
pub fn masked(mask: u32, mut out: DisjointSlice<u32>) {
    warp::sync_mask(mask); // masked
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = 1;
    }
}

#[kernel]
pub fn accumulates(mut out: DisjointSlice<u32>) {
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell += 1; // accumulates
    }
}
