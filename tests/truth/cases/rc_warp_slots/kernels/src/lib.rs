// truth: clean | a slot for each of four warps, so it is written for blocks of 128; it has no launch
use core::mem::MaybeUninit;
use cuda_std::{address_space, kernel, thread, warp};

const WARPS: usize = 4;

#[kernel]
pub unsafe fn spread(seeds: &[u32], out: *mut u32) {
    #[address_space(shared)]
    static mut LOW: [MaybeUninit<u32>; WARPS] = [MaybeUninit::uninit(); WARPS];
    #[address_space(shared)]
    static mut HIGH: [MaybeUninit<u32>; WARPS] = [MaybeUninit::uninit(); WARPS];

    let group = thread::thread_idx_x() as usize / 32;
    let job = thread::block_idx_x() as usize * WARPS + group;
    if job >= seeds.len() {
        return;
    }
    unsafe {
        let low = (&raw mut LOW).cast::<u32>().add(group);
        let high = (&raw mut HIGH).cast::<u32>().add(group);
        if warp::lane_id() == 0 {
            *low = seeds[job] & 0xffff;
            *high = seeds[job] >> 16;
        }
        warp::sync_warp(u32::MAX);
        *out.add(job * 32 + warp::lane_id() as usize) = *low + *high;
    }
}
