//! Kernels for the tests of runs in the server and the editors.

use cuda_device::*;

#[kernel]
pub fn collatz(input: &[u32], mut steps: DisjointSlice<u32>) {
    if let Some((cell, index)) = steps.get_mut_indexed() {
        let mut n = input[index.get()];
        let mut count = 0u32;
        while n != 1 { n = if n % 2 == 0 { n / 2 } else { n.wrapping_mul(3).wrapping_add(1) }; count += 1; }
        *cell = count;
    }
}

#[kernel]
pub fn next(input: &[u64], mut out: DisjointSlice<u64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = input[index.get()] + 1;
    }
}

#[kernel]
pub fn copy(input: &[f32], mut out: DisjointSlice<f32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = input[index.get()];
    }
}
