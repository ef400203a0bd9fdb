//! Draws tokens from logits, in five launches: a softmax, a scan in three steps, and a search.
//!
//! There is no host code here. test_sampling.py launches the kernels, and checks each against NumPy.

use core::ops::Add;
use cuda_device::{ConstantMemory, DisjointSlice, SharedArray, constant, cuda_module, kernel, thread};

const BLOCK: usize = 256;

#[derive(Clone, Copy)]
pub struct Settings {
    pub columns: u32,
    pub temperature: f32,
}

#[cuda_module]
mod kernels {
    use super::*;

    /// Added to the logits of the first tokens, which are the special ones.
    #[constant]
    static BIAS: ConstantMemory<[f32; 4]> = ConstantMemory::UNINIT;

    /// A block of `BLOCK` threads for each row.
    #[kernel]
    pub fn softmax(settings: Settings, logits: &[f32], mut probabilities: DisjointSlice<f32>) {
        static mut MAXIMA: SharedArray<f32, BLOCK> = SharedArray::UNINIT;
        static mut SUMS: SharedArray<f32, BLOCK> = SharedArray::UNINIT;

        let own = thread::threadIdx_x() as usize;
        let columns = settings.columns as usize;
        let row_start = thread::blockIdx_x() as usize * columns;
        let score = |column: usize| {
            let bias = if column < 4 { BIAS.get_ref()[column] } else { 0.0 };
            (logits[row_start + column] + bias) / settings.temperature
        };

        let mut maximum = f32::NEG_INFINITY;
        for column in (own..columns).step_by(BLOCK) {
            maximum = maximum.max(score(column));
        }
        unsafe { MAXIMA[own] = maximum };
        let mut half = BLOCK / 2;
        while half > 0 {
            thread::sync_threads();
            if own < half {
                unsafe { MAXIMA[own] = MAXIMA[own].max(MAXIMA[own + half]) };
            }
            half /= 2;
        }
        thread::sync_threads();
        let maximum = unsafe { MAXIMA[0] };

        let mut sum = 0.0;
        for column in (own..columns).step_by(BLOCK) {
            sum += (score(column) - maximum).exp();
        }
        unsafe { SUMS[own] = sum };
        let mut half = BLOCK / 2;
        while half > 0 {
            thread::sync_threads();
            if own < half {
                unsafe { SUMS[own] += SUMS[own + half] };
            }
            half /= 2;
        }
        thread::sync_threads();
        let sum = unsafe { SUMS[0] };

        assert!(row_start + columns <= probabilities.len());
        for column in (own..columns).step_by(BLOCK) {
            let probability = (score(column) - maximum).exp() / sum;
            unsafe { *probabilities.get_unchecked_mut(row_start + column) = probability };
        }
    }

    /// Running totals within each block of `BLOCK` threads, and the total of each block.
    #[kernel]
    pub fn scan_blocks(input: &[f32], mut totals: DisjointSlice<f32>, mut block_totals: DisjointSlice<f32>) {
        static mut SO_FAR: SharedArray<f32, BLOCK> = SharedArray::UNINIT;

        let own = thread::threadIdx_x() as usize;
        let block = thread::blockIdx_x() as usize;
        let i = block * BLOCK + own;
        unsafe { SO_FAR[own] = if i < input.len() { input[i] } else { 0.0 } };
        thread::sync_threads();

        let mut distance = 1;
        while distance < BLOCK {
            let earlier = if own >= distance { unsafe { SO_FAR[own - distance] } } else { 0.0 };
            thread::sync_threads();
            unsafe { SO_FAR[own] += earlier };
            thread::sync_threads();
            distance *= 2;
        }

        if let Some((total, _)) = totals.get_mut_indexed() {
            *total = unsafe { SO_FAR[own] };
        }
        if own == BLOCK - 1 && block < block_totals.len() {
            unsafe { *block_totals.get_unchecked_mut(block) = SO_FAR[own] };
        }
    }

    /// Adds to each block's totals that of all the blocks before it.
    #[kernel]
    pub fn add_earlier_blocks<T: Copy + Add<Output = T>>(up_to_block: &[T], mut totals: DisjointSlice<T>) {
        let block = thread::blockIdx_x() as usize;
        if let Some((total, _)) = totals.get_mut_indexed() {
            if block > 0 {
                *total = *total + up_to_block[block - 1];
            }
        }
    }

    /// For each number, the first token whose running total is greater.
    #[kernel]
    pub fn search(totals: &[f32], numbers: &[f32], mut tokens: DisjointSlice<u32>) {
        if let Some((token, index)) = tokens.get_mut_indexed() {
            let number = numbers[index.get()];
            let mut low = 0;
            let mut high = totals.len() - 1;
            while low < high {
                let middle = (low + high) / 2;
                if totals[middle] > number {
                    high = middle;
                } else {
                    low = middle + 1;
                }
            }
            *token = low as u32;
        }
    }
}
