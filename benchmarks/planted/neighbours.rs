//! Each block of a cluster adds the next one's tile to its own, and puts the result in the tile of the one before.

use cuda_device::cluster::{block_rank, cluster_sync, map_shared_rank, map_shared_rank_mut};
use cuda_device::{DisjointSlice, SharedArray, cluster_launch, kernel, thread};

const THREADS: usize = 64;
const BLOCKS: u32 = 4;

#[kernel]
#[cluster_launch(4, 1, 1)]
pub fn neighbours(input: &[u32], mut sums: DisjointSlice<u32>) {
    static mut OWN: SharedArray<u32, THREADS> = SharedArray::UNINIT;
    static mut RECEIVED: SharedArray<u32, THREADS> = SharedArray::UNINIT;

    let me = thread::threadIdx_x() as usize;
    let index = thread::blockIdx_x() as usize * THREADS + me;
    let next = (block_rank() + 1) % BLOCKS;
    let previous = (block_rank() + BLOCKS - 1) % BLOCKS;
    unsafe {
        let own = SharedArray::as_raw_mut_ptr(&raw mut OWN).add(me);
        let received = SharedArray::as_raw_mut_ptr(&raw mut RECEIVED).add(me);
        *own = input[index];
        cluster_sync(); // loaded
        *map_shared_rank_mut(received, previous) = *own + *map_shared_rank(own, next);
        cluster_sync(); // sent
        *sums.get_unchecked_mut(index) = *received + *map_shared_rank(own, previous);
        cluster_sync(); // done
    }
}
