//! One warp fetches tiles into a ring, half with `cp.async` and half with plain stores. Another sums them.

use cuda_device::async_copy::{cp_async_ca_4, cp_async_mbarrier_arrive_noinc};
use cuda_device::barrier::{Barrier, mbarrier_arrive, mbarrier_init, mbarrier_try_wait_parity};
use cuda_device::{DisjointSlice, SharedArray, device, kernel, thread};

const STAGES: usize = 2;
const TILE: usize = 64;

#[device]
unsafe fn wait(barrier: *const Barrier, phase: usize) {
    while !unsafe { mbarrier_try_wait_parity(barrier, phase as u32 % 2) } {}
}

#[kernel]
pub fn ring(tiles: u32, input: &[u32], mut sums: DisjointSlice<u32>) {
    static mut RING: SharedArray<u32, { STAGES * TILE }> = SharedArray::UNINIT;
    static mut FULL: SharedArray<Barrier, STAGES, 8> = SharedArray::UNINIT;
    static mut EMPTY: SharedArray<Barrier, STAGES, 8> = SharedArray::UNINIT;

    let tiles = tiles as usize;
    let me = thread::threadIdx_x() as usize;
    let block = thread::blockIdx_x() as usize;
    let lane = me % 32;
    unsafe {
        let ring = SharedArray::as_raw_mut_ptr(&raw mut RING);
        let full = SharedArray::as_raw_mut_ptr(&raw mut FULL);
        let empty = SharedArray::as_raw_mut_ptr(&raw mut EMPTY);
        if me < STAGES {
            mbarrier_init(full.add(me), 64);
            mbarrier_init(empty.add(me), 32);
        }
        thread::sync_threads();

        if me < 32 {
            for tile in 0..tiles {
                let stage = tile % STAGES;
                let source = input.as_ptr().add((block * tiles + tile) * TILE + lane);
                if tile >= STAGES {
                    wait(empty.add(stage), tile / STAGES - 1);
                }
                cp_async_ca_4(ring.add(stage * TILE + lane), source);
                cp_async_mbarrier_arrive_noinc(full.add(stage));
                *ring.add(stage * TILE + 32 + lane) = *source.add(32) + 1;
                mbarrier_arrive(full.add(stage));
            }
        } else {
            let mut sum = 0u32;
            for tile in 0..tiles {
                let stage = tile % STAGES;
                wait(full.add(stage), tile / STAGES);
                let pair = *ring.add(stage * TILE + lane) ^ *ring.add(stage * TILE + 63 - lane);
                mbarrier_arrive(empty.add(stage));
                sum = sum.wrapping_mul(3).wrapping_add(pair);
            }
            *sums.get_unchecked_mut(block * 32 + lane) = sum;
        }
    }
}
