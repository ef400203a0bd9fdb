//! Copies a tile through shared memory with TMA, by maps that are passed whole.

use cuda_device::barrier::{
    Barrier, fence_proxy_async_shared_cta, mbarrier_arrive_expect_tx, mbarrier_init, mbarrier_try_wait_parity,
};
use cuda_device::tma::{
    TmaDescriptor, cp_async_bulk_commit_group, cp_async_bulk_tensor_1d_s2g, cp_async_bulk_tensor_2d_g2s,
    cp_async_bulk_wait_group,
};
use cuda_device::{SharedArray, kernel};

/// One thread loads a box of 8 by 4 floats, and stores it as a line.
#[kernel]
pub fn flatten_tile(row: i32, #[grid_constant] matrix: &TmaDescriptor, line: *const TmaDescriptor) {
    static mut TILE: SharedArray<u8, 128, 128> = SharedArray::UNINIT;
    static mut FULL: Barrier = Barrier::UNINIT;
    unsafe {
        let tile = SharedArray::as_raw_mut_ptr(&raw mut TILE);
        mbarrier_init(&raw mut FULL, 1);
        fence_proxy_async_shared_cta();
        mbarrier_arrive_expect_tx(&raw const FULL, 1, 128);
        cp_async_bulk_tensor_2d_g2s(tile, matrix, 4, row, &raw mut FULL);
        while !mbarrier_try_wait_parity(&raw const FULL, 0) {}
        cp_async_bulk_tensor_1d_s2g(tile, line, 0);
        cp_async_bulk_commit_group();
        cp_async_bulk_wait_group(0);
    }
}
