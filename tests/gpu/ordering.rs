//! Ways in which threads order their accesses. A parameter picks the right way or a wrong one.

use cuda_device::atomic::{AtomicOrdering::*, *};
use cuda_device::barrier::*;
use cuda_device::*;

/// Each thread writes a slot of shared memory, and reads that of its partner.
#[kernel]
pub unsafe fn exchange(how: u32, distance: u32, out: *mut u32) {
    static mut SLOTS: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x();
    SLOTS[own as usize] = own + 1;
    let mut extra = 0;
    match how {
        1 => thread::sync_threads(),
        2 => warp::sync_mask(u32::MAX),
        3 => warp::sync_mask(0xffff << (own & 16)),
        4 => extra = warp::shuffle_xor(own, 1),
        5 => extra = warp::ballot(own % 2 == 0),
        6 => threadfence_block(),
        _ => {}
    }
    *out.add(own as usize) = SLOTS[(own ^ distance) as usize] + extra;
}

#[kernel]
pub unsafe fn exchange_at_mbarrier(waits: bool, out: *mut u32) {
    static mut SLOTS: SharedArray<u32, 64> = SharedArray::UNINIT;
    static mut GATE: Barrier = Barrier::UNINIT;
    let own = thread::threadIdx_x() as usize;
    if own == 0 {
        mbarrier_init(&raw mut GATE, 64);
    }
    thread::sync_threads();
    SLOTS[own] = own as u32 + 1;
    let token = mbarrier_arrive(&raw const GATE);
    if waits {
        mbarrier_wait(&raw const GATE, token);
    }
    *out.add(own) = SLOTS[own ^ 32];
}

/// The last steps of a reduction, as they were written before Volta.
#[kernel]
pub unsafe fn volatile_sum(syncs: bool, out: *mut u32) {
    static mut SUMS: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let sums = SUMS.as_mut_ptr();
    *sums.add(own) = own as u32;
    thread::sync_threads();
    if own < 32 {
        for distance in [32, 16, 8, 4, 2, 1] {
            let sum = sums.add(own).read_volatile() + sums.add(own + distance).read_volatile();
            if syncs {
                warp::sync_mask(u32::MAX);
            }
            sums.add(own).write_volatile(sum);
            if syncs {
                warp::sync_mask(u32::MAX);
            }
        }
    }
    if own == 0 {
        *out = *sums;
    }
}

/// Thread 0 sends a value to thread 32 through shared memory.
#[kernel]
pub unsafe fn message(is_ordered: bool, out: *mut u32) {
    static mut MAILBOX: SharedArray<u32, 2> = SharedArray::UNINIT;
    let own = thread::threadIdx_x();
    let value = MAILBOX.as_mut_ptr();
    let flag = BlockAtomicU32::from_ptr(value.add(1));
    if own == 0 {
        flag.store(0, Relaxed);
    }
    thread::sync_threads();
    if own == 0 {
        *value = 7;
        if is_ordered { flag.store(1, Release) } else { flag.store(1, Relaxed) }
    } else if own == 32 {
        while flag.load(Acquire) == 0 {}
        *out = *value;
    }
}

#[kernel]
pub unsafe fn count(is_device_wide: bool, out: *mut u32) {
    if is_device_wide {
        DeviceAtomicU32::from_ptr(out).fetch_add(1, Relaxed);
    } else {
        BlockAtomicU32::from_ptr(out).fetch_add(1, Relaxed);
    }
}

/// The block that finishes last adds up what all have left.
#[kernel]
pub unsafe fn last_block(fence: u32, parts: *mut u32, finished: *mut u32, out: *mut u32) {
    if thread::threadIdx_x() != 0 {
        return;
    }
    let (block, blocks) = (thread::blockIdx_x(), thread::gridDim_x());
    *parts.add(block as usize) = block + 1;
    match fence {
        1 => threadfence_block(),
        2 => threadfence(),
        _ => {}
    }
    if DeviceAtomicU32::from_ptr(finished).fetch_add(1, Relaxed) == blocks - 1 {
        *out = (0..blocks as usize).map(|part| *parts.add(part)).sum();
    }
}

#[kernel]
pub unsafe fn locked_count(releases: bool, lock: *mut u32, out: *mut u32) {
    if thread::threadIdx_x() % 32 == 0 {
        let lock = DeviceAtomicU32::from_ptr(lock);
        while lock.swap(1, Acquire) == 1 {}
        *out += 1;
        if releases { lock.store(0, Release) } else { lock.store(0, Relaxed) }
    }
}

#[kernel]
pub unsafe fn across_blocks(is_grid_wide: bool, slots: *mut u32, out: *mut u32) {
    let own = thread::index_1d().get();
    *slots.add(own) = own as u32 + 1;
    if is_grid_wide { grid::sync() } else { thread::sync_threads() }
    *out.add(own) = *slots.add(own ^ 64);
}

/// The threads from `count` on miss a barrier.
#[kernel]
pub unsafe fn early_exit(writers: u32, count: u32, distance: u32, out: *mut u32) {
    static mut SLOTS: SharedArray<u32, 64> = SharedArray::UNINIT;
    let own = thread::threadIdx_x();
    if own < writers {
        SLOTS[own as usize] = own + 1;
    }
    if own >= count {
        return;
    }
    thread::sync_threads();
    *out.add(own as usize) = SLOTS[(own ^ distance) as usize];
}

#[kernel]
pub unsafe fn shuffle_in_both_arms(out: *mut u32) {
    let own = thread::threadIdx_x();
    *out.add(own as usize) = if own % 32 < 16 {
        warp::shuffle_xor_sync(u32::MAX, own + 100, 16)
    } else {
        warp::shuffle_xor_sync(u32::MAX, own * 3, 16) / 3
    };
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad([f32; 4]);

#[kernel]
pub unsafe fn vector_load(pitch: u32, rows: *const f32, out: *mut f32) {
    let own = thread::threadIdx_x();
    let quad = *(rows.add((own * pitch) as usize) as *const Quad);
    *out.add(own as usize) = quad.0[0] + quad.0[1] + quad.0[2] + quad.0[3];
}
