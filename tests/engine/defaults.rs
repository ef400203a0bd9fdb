// Each is correct under some launch, but for those whose names end in `_faulty`.
use cuda_device::{DisjointSlice, SharedArray, kernel, thread};

#[kernel]
pub fn register_tile(n: u32, input: &[f32], mut output: DisjointSlice<f32>) {
    let n = n as usize;
    let left = thread::blockIdx_x() as usize * 64 + thread::threadIdx_x() as usize * 4;
    let top = thread::blockIdx_y() as usize * 64 + thread::threadIdx_y() as usize * 4;
    for row in top..top + 4 {
        for column in left..left + 4 {
            unsafe { *output.as_mut_ptr().add(row * n + column) = *input.as_ptr().add(row * n + column) };
        }
    }
}

#[kernel]
pub fn twins(input: &[f32], mut output: DisjointSlice<f32>) {
    assert!(output.len() >= 32768);
    let mut i = thread::index_1d().get();
    while i < output.len() {
        unsafe { *output.get_unchecked_mut(i) = input[i] };
        i += (thread::gridDim_x() * thread::blockDim_x()) as usize;
    }
}

#[kernel]
pub fn scatter(places: &[u32], values: &[f32], mut output: DisjointSlice<f32>) {
    let i = thread::index_1d().get();
    if i < places.len() {
        unsafe { *output.get_unchecked_mut(places[i] as usize) = values[i] };
    }
}

#[kernel]
pub fn divide(divisors: &[u32], mut output: DisjointSlice<u32>) {
    let i = thread::index_1d().get();
    if i < output.len() {
        unsafe { *output.get_unchecked_mut(i) = 1000 / divisors[i] };
    }
}

#[kernel]
pub fn two_slots_each(input: &[f32], mut output: DisjointSlice<f32>) {
    static mut PAIRS: SharedArray<f32, 256> = SharedArray::UNINIT;
    let t = thread::threadIdx_x() as usize;
    unsafe {
        PAIRS[2 * t] = input[2 * t];
        PAIRS[2 * t + 1] = input[2 * t + 1];
        thread::sync_threads();
        *output.get_unchecked_mut(t) = PAIRS[t];
    }
}

#[kernel]
pub fn no_barrier_faulty(input: &[u32], mut output: DisjointSlice<u32>) {
    static mut TILE: SharedArray<u32, 64> = SharedArray::UNINIT;
    let t = thread::threadIdx_x() as usize;
    unsafe {
        TILE[t] = input[t];
        *output.get_unchecked_mut(t) = TILE[t ^ 1];
    }
}

#[kernel]
pub fn count_faulty(input: &[u32], mut count: DisjointSlice<u32>) {
    if input[thread::index_1d().get()] > 50 {
        unsafe { *count.get_unchecked_mut(0) += 1 };
    }
}

#[kernel]
pub fn one_past_faulty(mut output: DisjointSlice<u32>) {
    unsafe { *output.get_unchecked_mut(thread::index_1d().get() + 1) = 1 };
}

#[kernel]
pub fn halve_until_one(input: &[u32], mut output: DisjointSlice<u32>) {
    if let Some((cell, index)) = output.get_mut_indexed() {
        let mut rest = input[index.get()];
        while rest != 1 {
            rest /= 2;
            *cell += 1;
        }
    }
}
