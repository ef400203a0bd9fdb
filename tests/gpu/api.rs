//! Kernels that between them use each family of the lowering table. `cases.py` has what they must compute.

use cuda_device::atomic::{AtomicOrdering, BlockAtomicU32, DeviceAtomicF32, DeviceAtomicI32, DeviceAtomicU64};
use cuda_device::barrier::{self, Barrier};
use cuda_device::thread::{Index2D, WarpIndex};
use cuda_device::*;

#[kernel]
pub fn maths(x: &[f32], mut out: DisjointSlice<f32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let v = x[index.get()];
        let rounded = v.floor() + (v * 0.3).round() + (v * 1.0e6) % 7.0 + float::fma_rn_f32(v, 2.0, 1.0);
        *cell = v.sqrt() + v.sin() * v.cos() + (-v).exp() + (v + 1.0).ln() + v.powf(0.5) + v.powi(2) + v.atan2(2.0)
            + v.tanh() + v.abs().max(3.0) + rounded;
    }
}

#[kernel]
pub fn doubles(x: &[f64], scale: f64, negate: bool, shift: i8, mut out: DisjointSlice<f64>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        let v = (x[index.get()] * scale).sin() + x[index.get()].cbrt() + f64::from(shift);
        *cell = if negate { -v } else { v };
    }
}

#[kernel]
#[launch_bounds(64)]
pub fn warps(x: &[u32], mut out: DisjointSlice<u64>) {
    let v = x[thread::index_1d().get()];
    let wide = warp::shuffle_xor_u64(u64::from(v) << 33 | 1, 1);
    let votes = warp::ballot(v % 2 == 0) ^ warp::match_any_sync(u32::MAX, v / 4) ^ u32::from(warp::any(v == 40));
    let moved = warp::shuffle_up(v, 1) + warp::shuffle(v, 3) + warp::redux_sync_add(u32::MAX, v) + warp::lane_id();
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = wide + u64::from(votes) + u64::from(moved);
    }
}

#[kernel]
pub fn warp_sums(x: &[f32], mut out: DisjointSlice<f32, WarpIndex>) {
    let total = warp::reduce_sum_f32_partial(x[thread::index_1d().get()], warp::live_lanes_1d());
    if let Some(cell) = thread::warp_index().and_then(|index| out.get_mut(index)) {
        *cell = total;
    }
}

#[kernel]
pub fn atomics(x: &[i32], least: &[DeviceAtomicI32], total: &[DeviceAtomicF32], count: &[DeviceAtomicU64]) {
    static mut IN_BLOCK: SharedArray<u32, 1> = SharedArray::UNINIT;
    let in_block = unsafe { BlockAtomicU32::from_ptr(SharedArray::as_raw_mut_ptr(&raw mut IN_BLOCK)) };
    let leads = thread::threadIdx_x() == 0;
    if leads {
        in_block.store(1000, AtomicOrdering::Relaxed);
    }
    thread::sync_threads();
    let v = x[thread::index_1d().get()];
    least[0].fetch_min(-v, AtomicOrdering::AcqRel);
    let _ = least[1].compare_exchange(0, 7, AtomicOrdering::SeqCst, AtomicOrdering::Relaxed);
    total[0].fetch_sub(v as f32, AtomicOrdering::Relaxed);
    in_block.fetch_sub(1, AtomicOrdering::Release);
    thread::sync_threads();
    if leads {
        count[0].fetch_add(in_block.load(AtomicOrdering::Acquire).into(), AtomicOrdering::Relaxed);
    }
}

#[derive(Clone, Copy)]
struct Pair {
    small: u8,
    large: f64,
}

#[kernel]
pub fn shared_memory(x: &[f32], mut out: DisjointSlice<f32>) {
    static mut PAIRS: SharedArray<Pair, 64, 32> = SharedArray::UNINIT;
    static mut GATE: Barrier = Barrier::UNINIT;
    let own = thread::threadIdx_x() as usize;
    let spare = DynamicSharedArray::<f32>::offset(16);
    unsafe {
        if own == 0 {
            barrier::mbarrier_init(&raw mut GATE, 64);
        }
        thread::sync_threads();
        PAIRS[own] = Pair { small: own as u8, large: x[own].into() };
        spare.add(own).write(2.0 * x[own]);
        barrier::mbarrier_arrive_and_wait(&raw const GATE);
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = PAIRS[63 - own].large as f32 + f32::from(PAIRS[(own + 1) % 64].small) + *spare.add(63 - own);
        }
    }
}

#[kernel]
pub fn fixed_stride(base: Uniform<u32>, mut out: DisjointSlice<u32, Index2D<20>>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = base.get() + index.get() as u32;
    }
}

#[kernel(launch_context = context)]
#[launch_contract(domain = 1, coordinates = u32, block = (32, 1, 1))]
pub fn runs(x: &[f32], mut out: DisjointSlice<f32, LinearTiles<3>>) {
    let owner = thread::index_1d_u32(context);
    let column = MatrixView32::new(x, 4).col(1, 3).unwrap();
    if let Some(mut run) = out.thread_run32(owner) {
        for k in 0..run.len() {
            run.at(k).unwrap().write(column.get(k).unwrap());
        }
    }
}

#[kernel(f32, i64)]
pub fn doubled<T: Copy + core::ops::Add<Output = T>>(x: &[T], mut out: DisjointSlice<T>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = x[index.get()] + x[index.get()];
    }
}

#[kernel]
pub fn endless(flag: &[DeviceAtomicU64]) {
    while flag[0].load(AtomicOrdering::Relaxed) == 0 {}
}

#[kernel]
#[cluster_launch(2, 1, 1)]
pub fn neighbours(x: &[u32], mut out: DisjointSlice<u32>) {
    static mut STAGE: SharedArray<u32, 32> = SharedArray::UNINIT;
    let (index, lane) = (thread::index_1d(), thread::threadIdx_x() as usize);
    unsafe {
        async_copy::cp_async_ca_4(STAGE.as_mut_ptr().add(lane), &x[index.get()]);
        async_copy::cp_async_wait_all();
        cluster::cluster_sync();
        let (own, other) = (STAGE.as_ptr().add(lane), cluster::block_rank() ^ 1);
        let sum = cluster::dsmem_read_u32(own, other) + *cluster::map_shared_rank(own, other);
        cluster::cluster_sync();
        *out.get_mut(index).unwrap() = sum + cluster::cluster_idx();
    }
}

#[kernel]
pub fn timed(mut out: DisjointSlice<u64>) {
    if let Some((cell, _)) = out.get_mut_indexed() {
        *cell = debug::clock64();
    }
}

#[kernel]
pub fn mapped<F: Fn(f32) -> f32>(f: F, x: &[f32], mut out: DisjointSlice<f32>) {
    if let Some((cell, index)) = out.get_mut_indexed() {
        *cell = f(x[index.get()]);
    }
}

fn main() {
    cuda_host::cuda_launch! { kernel: mapped, config: config, args: [|v| v * v + 1.0, slice(x), slice_mut(out)] };
}
