//! The comment above each kernel gives its lens, and then the severity of the prover's diagnostics if there are any.
//! The host function of the same name has its launches.

use cuda_core::{CudaStream, DeviceBuffer, LaunchConfig};
use cuda_device::*;
use cuda_host::cuda_launch;

/// Right if `out` has an element for each thread, past `offset`.
macro_rules! fill {
    ($name:ident) => {
        #[kernel]
        pub fn $name(offset: u32, mut out: DisjointSlice<u32>) {
            unsafe { *out.get_unchecked_mut(offset as usize + thread::index_1d().get()) = 1 };
        }
    };
}

/// Right for blocks of up to 256 threads.
macro_rules! tile {
    ($name:ident) => {
        #[kernel]
        pub fn $name(offset: u32, mut out: DisjointSlice<u32>) {
            static mut TILE: SharedArray<u32, 256> = SharedArray::UNINIT;
            let own = thread::threadIdx_x() as usize;
            unsafe { TILE[own] = offset };
            thread::sync_threads();
            if let Some((cell, _)) = out.get_mut_indexed() {
                *cell = unsafe { TILE[own / 2] };
            }
        }
    };
}

macro_rules! launch {
    ($kernel:ident, $config:expr, $offset:expr, $length:expr) => {{
        let mut out = DeviceBuffer::<u32>::zeroed(&stream(), $length as usize)?;
        cuda_launch! { kernel: $kernel, stream: stream(), module: module(), config: $config, args: [$offset, slice_mut(out)] }?;
    }};
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

fn argument() -> u32 {
    std::env::args().nth(1).unwrap().parse::<u32>().unwrap()
}

// Sizes

// ✗ violated: out of bounds, error
fill!(rounded_up);
fn host_rounded_up() -> Outcome {
    let n = argument();
    Ok(launch!(rounded_up, LaunchConfig::for_num_elems(n), 0, n))
}

// ✓ proved
fill!(padded);
fn host_padded() -> Outcome {
    let n = argument();
    Ok(launch!(padded, LaunchConfig::for_num_elems(n), 0, n + 255))
}

// ✓ proved
fill!(asserted);
fn host_asserted() -> Outcome {
    let n = argument();
    assert_eq!(n % 256, 0, "whole blocks only");
    Ok(launch!(asserted, LaunchConfig::for_num_elems(n), 0, n))
}

// ✗ violated: out of bounds, error
fill!(asserted_too_late);
fn host_asserted_too_late() -> Outcome {
    let n = argument();
    launch!(asserted_too_late, LaunchConfig::for_num_elems(n), 0, n);
    assert!(n % 256 == 0);
    Ok(())
}

fn validate(n: u32) -> Outcome {
    if !n.is_power_of_two() || n < 256 {
        return Err("bad size".into());
    }
    Ok(())
}

// ✓ proved
fill!(validated);
fn host_validated() -> Outcome {
    let n = argument();
    validate(n)?;
    Ok(launch!(validated, LaunchConfig::for_num_elems(n), 0, n))
}

// ✗ violated: out of bounds, error
fill!(validated_in_vain);
fn host_validated_in_vain() -> Outcome {
    let n = argument();
    let _ = validate(n);
    Ok(launch!(validated_in_vain, LaunchConfig::for_num_elems(n), 0, n))
}

// holds if out.len() >= grid.x * block.x
fill!(checked_elsewhere);
fn host_checked_elsewhere() -> Outcome {
    let n = argument();
    other_crate::require!(n);
    Ok(launch!(checked_elsewhere, LaunchConfig::for_num_elems(n), 0, n))
}

// holds if out.len() >= grid.x * block.x
fill!(computed_elsewhere);
fn host_computed_elsewhere() -> Outcome {
    let n = other_crate::padded(argument());
    Ok(launch!(computed_elsewhere, LaunchConfig::for_num_elems(n), 0, n))
}

// ✗ violated: out of bounds, warning
fill!(left_to_caller);
pub fn host_left_to_caller(n: u32) -> Outcome {
    Ok(launch!(left_to_caller, LaunchConfig::for_num_elems(n), 0, n))
}

// Loops

// ✓ proved
fill!(many_chunks);
fn host_many_chunks() -> Outcome {
    let chunks = argument();
    for chunk in 0..chunks {
        launch!(many_chunks, shape(4, 256), chunk * 1024, chunks * 1024);
    }
    Ok(())
}

// ✗ violated: out of bounds, error
fill!(one_chunk_more);
fn host_one_chunk_more() -> Outcome {
    let mut offset = 0;
    while offset <= 100 * 1024 {
        launch!(one_chunk_more, shape(4, 256), offset, 100 * 1024);
        offset += 1024;
    }
    Ok(())
}

// Blocks

// ✗ violated: out of bounds, error
tile!(wide_by_flag);
fn host_wide_by_flag() -> Outcome {
    let threads = if std::env::args().any(|word| word == "--wide") { 512 } else { 256 };
    Ok(launch!(wide_by_flag, shape(2, threads), 0, 1024))
}

// ✓ proved
tile!(doubling);
fn host_doubling() -> Outcome {
    let mut threads = 32;
    while threads < 512 {
        launch!(doubling, shape(2, threads), 0, 1024);
        threads *= 2;
    }
    Ok(())
}

// ✓ proved
tile!(clamped);
fn host_clamped() -> Outcome {
    Ok(launch!(clamped, shape(2, argument().min(256)), 0, 1024))
}

// holds if its block is 256
tile!(block_from_elsewhere);
fn host_block_from_elsewhere() -> Outcome {
    Ok(launch!(block_from_elsewhere, shape(2, other_crate::best_block()), 0, 1024))
}

// holds if its block is 256
tile!(also_behind_a_call);
fn run_also_behind_a_call(threads: u32) -> Outcome {
    Ok(launch!(also_behind_a_call, shape(2, threads), 0, 1024))
}
fn host_also_behind_a_call() -> Outcome {
    other_crate::with_best_block(run_also_behind_a_call);
    run_also_behind_a_call(128)
}

// ✓ proved
#[kernel]
pub fn refuses_other_blocks(offset: u32, mut out: DisjointSlice<u32>) {
    assert!(thread::blockDim_x() % 96 == 0);
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = offset;
    }
}
fn host_refuses_other_blocks() -> Outcome {
    Ok(launch!(refuses_other_blocks, shape(2, other_crate::best_block()), 0, 1024))
}

// ? unknown: races, warning
#[kernel]
pub fn never_cleared(offset: u32, mut out: DisjointSlice<u32>) {
    static mut TOTAL: SharedArray<u32, 1> = SharedArray::UNINIT;
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { TOTAL[0] };
    }
}
fn host_never_cleared() -> Outcome {
    Ok(launch!(never_cleared, shape(2, other_crate::best_block()), 0, 1024))
}

// With no launch

// ✓ proved for a block of 256
tile!(implied_block);

// ✓ proved for a block of 128
#[kernel]
pub fn slot_for_each_warp(mut out: DisjointSlice<u32>) {
    static mut SLOTS: SharedArray<u32, 4> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    if own % 32 == 0 {
        unsafe { SLOTS[own / 32] = 1 };
    }
    thread::sync_threads();
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = unsafe { SLOTS[own / 32] };
    }
}

// holds if its grid is 1
#[kernel]
pub fn for_one_block(out: *mut u32) {
    unsafe { *out.add(thread::threadIdx_x() as usize) += 1 };
}

// Signs, shared memory and raw pointers

// ✗ violated: a data race, error
#[kernel]
pub fn negative(first: i32, second: i32, out: *mut u32) {
    if first < 0 && first == second {
        unsafe { *out = thread::threadIdx_x() };
    }
}
fn host_negative() -> Outcome {
    let shift: i32 = std::env::var("SHIFT")?.parse()?;
    cuda_launch! { kernel: negative, stream: stream(), module: module(), config: shape(1, 2), args: [shift, shift, out()] }
}

// ✗ violated: out of bounds, error
#[kernel]
pub fn shared_in_elements(count: u32) {
    if thread::threadIdx_x() < count {
        unsafe { DynamicSharedArray::<f32>::get().add(thread::threadIdx_x() as usize).write_volatile(0.0) };
    }
}
fn host_shared_in_elements() -> Outcome {
    let count = argument();
    let config = LaunchConfig { shared_mem_bytes: count, ..shape(1, 64) };
    cuda_launch! { kernel: shared_in_elements, stream: stream(), module: module(), config: config, args: [count] }
}

// ✗ violated: a data race, out of bounds, error
#[kernel]
pub fn in_place(from: *const u32, to: *mut u32) {
    let i = thread::index_1d().get();
    unsafe { *to.add(i) = *from.add(i + 1) };
}
fn host_in_place() -> Outcome {
    let data = DeviceBuffer::<u32>::zeroed(&stream(), 64)?;
    let address = data.cu_deviceptr() as *mut u32;
    cuda_launch! { kernel: in_place, stream: stream(), module: module(), config: shape(1, 64), args: [address, address] }
}
