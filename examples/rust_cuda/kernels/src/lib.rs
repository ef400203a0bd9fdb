//! Kernels for Rust-CUDA. Their outputs are raw pointers, so nothing but oxide-lsp checks who writes where.

use core::mem::MaybeUninit;
use cuda_std::{address_space, kernel, thread};

const BLOCK: usize = 128;

#[kernel]
pub unsafe fn squares(input: &[f32], out: *mut f32) {
    let i = thread::index_1d() as usize;
    if i < input.len() {
        unsafe { *out.add(i) = input[i] * input[i] };
    }
}

#[kernel]
pub unsafe fn block_totals(input: &[f32], totals: *mut f32) {
    #[address_space(shared)]
    static mut PARTS: [MaybeUninit<f32>; BLOCK] = [MaybeUninit::uninit(); BLOCK];

    let (own, block) = (thread::thread_idx_x() as usize, thread::block_idx_x() as usize);
    let value = input.get(block * BLOCK + own).copied().unwrap_or(0.0);
    unsafe { PARTS[own].write(value) };
    thread::sync_threads();
    if own == 0 {
        let total: f32 = (0..BLOCK).map(|at| unsafe { PARTS[at].assume_init() }).sum();
        unsafe { *totals.add(block) = total };
    }
}
