//! Each block doubles its rows of a matrix, an 8×32 tile at a time: in by TMA, and out by TMA.

use cuda_device::barrier::{
    Barrier, fence_proxy_async_shared_cta, mbarrier_arrive_expect_tx, mbarrier_init, mbarrier_try_wait_parity,
};
use cuda_device::tma::{
    TmaDescriptor, cp_async_bulk_commit_group, cp_async_bulk_tensor_2d_g2s, cp_async_bulk_tensor_2d_s2g,
    cp_async_bulk_wait_group, cp_async_bulk_wait_group_read,
};
use cuda_device::{SharedArray, device, kernel, thread};

const TILE: usize = 8 * 32;

#[device]
unsafe fn wait(barrier: *const Barrier, phase: usize) {
    while !unsafe { mbarrier_try_wait_parity(barrier, phase as u32 % 2) } {}
}

#[kernel]
pub fn tma_stream(tiles: u32, input: *const TmaDescriptor, output: *const TmaDescriptor) {
    static mut INCOMING: SharedArray<f32, TILE, 128> = SharedArray::UNINIT;
    static mut OUTGOING: SharedArray<f32, TILE, 128> = SharedArray::UNINIT;
    static mut LANDED: Barrier = Barrier::UNINIT;

    let me = thread::threadIdx_x() as usize;
    let row = thread::blockIdx_x() as i32 * 8;
    unsafe {
        let incoming = SharedArray::as_raw_mut_ptr(&raw mut INCOMING);
        let outgoing = SharedArray::as_raw_mut_ptr(&raw mut OUTGOING);
        if me == 0 {
            mbarrier_init(&raw mut LANDED, 1);
            fence_proxy_async_shared_cta(); // of the barrier
        }
        thread::sync_threads(); // set up

        for tile in 0..tiles as usize {
            let col = tile as i32 * 32;
            if me == 0 {
                mbarrier_arrive_expect_tx(&raw const LANDED, 1, 4 * TILE as u32);
                cp_async_bulk_tensor_2d_g2s(incoming.cast(), input, col, row, &raw mut LANDED);
            }
            wait(&raw const LANDED, tile);
            let value = *incoming.add(me);
            if me == 0 {
                cp_async_bulk_wait_group_read(0);
            }
            thread::sync_threads(); // both are free
            *outgoing.add(me) = 2.0 * value;
            fence_proxy_async_shared_cta(); // of the tile
            thread::sync_threads(); // written
            if me == 0 {
                cp_async_bulk_tensor_2d_s2g(outgoing.cast(), output, col, row);
                cp_async_bulk_commit_group();
            }
        }
        if me == 0 {
            cp_async_bulk_wait_group(0);
        }
    }
}
