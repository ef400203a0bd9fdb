//! Each block sums its tiles of `input` back to front, with two buffers, and clears them for the next launch.

use cuda_device::async_copy::{cp_async_ca_4, cp_async_commit_group, cp_async_wait_group};
use cuda_device::{DisjointSlice, SharedArray, kernel, thread, warp};

const THREADS: usize = 128;

#[kernel]
pub fn double_buffer(tiles: u32, mut input: DisjointSlice<u32>, mut sums: DisjointSlice<u32>) {
    static mut BUFFERS: SharedArray<u32, { 2 * THREADS }> = SharedArray::UNINIT;

    let tiles = tiles as usize;
    let me = thread::threadIdx_x() as usize;
    let mut sum = 0u32;
    unsafe {
        let buffers = SharedArray::as_raw_mut_ptr(&raw mut BUFFERS);
        let mine = input.as_mut_ptr().add(thread::blockIdx_x() as usize * tiles * THREADS + me);
        if tiles > 0 {
            cp_async_ca_4(buffers.add(me), mine);
        }
        cp_async_commit_group();
        for tile in 0..tiles {
            if tile + 1 < tiles {
                cp_async_ca_4(buffers.add((tile + 1) % 2 * THREADS + me), mine.add((tile + 1) * THREADS));
                cp_async_commit_group();
                cp_async_wait_group(1);
            } else {
                cp_async_wait_group(0);
            }
            *mine.add(tile * THREADS) = 0;
            thread::sync_threads(); // filled
            sum = sum.wrapping_mul(3).wrapping_add(*buffers.add(tile % 2 * THREADS + THREADS - 1 - me));
            thread::sync_threads(); // read
        }
    }
    if let Some(cell) = sums.get_mut(thread::index_1d()) {
        *cell = sum;
    }
}
