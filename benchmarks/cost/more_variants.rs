//! More families of kernels that do one job in different ways. The cost model was not developed against them.

use cuda_device::atomic::{AtomicOrdering, DeviceAtomicF32, DeviceAtomicU32};
use cuda_device::{DisjointSlice, SharedArray, kernel, thread, warp};

fn put<T>(out: &mut DisjointSlice<T>, at: usize, value: T) {
    if at < out.len() {
        unsafe { *out.get_unchecked_mut(at) = value };
    }
}

fn warp_sum(mut value: f32) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        value += warp::shuffle_xor_f32(value, distance);
    }
    value
}

fn index() -> usize {
    thread::index_1d().get()
}

fn position() -> (usize, usize) {
    let x = thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x();
    let y = thread::blockIdx_y() * thread::blockDim_y() + thread::threadIdx_y();
    (x as usize, y as usize)
}

//= norm: norm_by_thread --grid 128 --block 128 --arg width=768 --arg x=cycle:12582912 --arg out=zeros:12582912
#[kernel]
pub fn norm_by_thread(width: usize, x: &[f32], mut out: DisjointSlice<f32>) {
    let start = index() * width;
    let squares: f32 = (0..width).map(|k| x[start + k] * x[start + k]).sum();
    let scale = 1.0 / (squares / width as f32 + 1e-6).sqrt();
    for k in 0..width {
        put(&mut out, start + k, x[start + k] * scale);
    }
}

//= norm: norm_by_warp --grid 2048 --block 256 --arg width=768 --arg x=cycle:12582912 --arg out=zeros:12582912
#[kernel]
pub fn norm_by_warp(width: usize, x: &[f32], mut out: DisjointSlice<f32>) {
    let start = index() / 32 * width;
    let columns = (index() % 32..width).step_by(32);
    let squares = warp_sum(columns.clone().map(|k| x[start + k] * x[start + k]).sum());
    let scale = 1.0 / (squares / width as f32 + 1e-6).sqrt();
    for k in columns {
        put(&mut out, start + k, x[start + k] * scale);
    }
}

//= norm: norm_by_block --grid 16384 --block 64|256|1024 --arg width=768 --arg x=cycle:12582912 --arg out=zeros:12582912
#[kernel]
pub fn norm_by_block(width: usize, x: &[f32], mut out: DisjointSlice<f32>) {
    static mut SUMS: SharedArray<f32, 1024> = SharedArray::UNINIT;
    let (own, threads) = (thread::threadIdx_x() as usize, thread::blockDim_x() as usize);
    let start = thread::blockIdx_x() as usize * width;
    let columns = (own..width).step_by(threads);
    unsafe { SUMS[own] = columns.clone().map(|k| x[start + k] * x[start + k]).sum() };
    let mut half = threads / 2;
    while half > 0 {
        thread::sync_threads();
        if own < half {
            unsafe { SUMS[own] += SUMS[own + half] };
        }
        half /= 2;
    }
    thread::sync_threads();
    let scale = 1.0 / (unsafe { SUMS[0] } / width as f32 + 1e-6).sqrt();
    for k in columns {
        put(&mut out, start + k, x[start + k] * scale);
    }
}

//= lookup: lookup_by_token --grid 256 --block 128 --arg width=256 --arg ids=random:32768:0:0..50000 --arg table=ones:12800000 --arg out=zeros:8388608
#[kernel]
pub fn lookup_by_token(width: usize, ids: &[u32], table: &[f32], mut out: DisjointSlice<f32>) {
    let row = ids[index()] as usize * width;
    for k in 0..width {
        put(&mut out, index() * width + k, table[row + k]);
    }
}

//= lookup: lookup_by_element --grid 32768 --block 256 --arg width=256 --arg ids=random:32768:0:0..50000 --arg table=ones:12800000 --arg out=zeros:8388608
//= lookup: lookup_by_element --grid 262144 --block 32 --arg width=256 --arg ids=random:32768:0:0..50000 --arg table=ones:12800000 --arg out=zeros:8388608
#[kernel]
pub fn lookup_by_element(width: usize, ids: &[u32], table: &[f32], mut out: DisjointSlice<f32>) {
    let row = ids[index() / width] as usize * width;
    put(&mut out, index(), table[row + index() % width]);
}

//= heat: heat --grid 8,64,256 --block 32,4 --arg n=256 --arg x_step=1 --arg z_step=65536 --arg u=ones:16777216 --arg out=zeros:16777216
//= heat: heat --grid 8,64,256 --block 32,4 --arg n=256 --arg x_step=65536 --arg z_step=1 --arg u=ones:16777216 --arg out=zeros:16777216
//= heat: heat --grid 64,8,256 --block 4,32 --arg n=256 --arg x_step=1 --arg z_step=65536 --arg u=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn heat(n: usize, x_step: usize, z_step: usize, u: &[f32], mut out: DisjointSlice<f32>) {
    let (x, y) = position();
    let z = thread::blockIdx_z() as usize;
    if x > 0 && y > 0 && z > 0 && x + 1 < n && y + 1 < n && z + 1 < n {
        let at = x * x_step + y * n + z * z_step;
        let around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
        put(&mut out, at, 0.4 * u[at] + 0.1 * around);
    }
}

//= heat: heat_by_pencil --grid 8,32 --block 32,8 --arg n=256 --arg u=ones:16777216 --arg out=zeros:16777216
#[kernel]
pub fn heat_by_pencil(n: usize, u: &[f32], mut out: DisjointSlice<f32>) {
    let (x, y) = position();
    if x > 0 && y > 0 && x + 1 < n && y + 1 < n {
        let (mut below, mut here) = (u[y * n + x], u[(n + y) * n + x]);
        for z in 1..n - 1 {
            let at = (z * n + y) * n + x;
            let above = u[at + n * n];
            let around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + below + above;
            put(&mut out, at, 0.4 * here + 0.1 * around);
            (below, here) = (here, above);
        }
    }
}

//= nearest: nearest --grid 1024 --block 256 --arg point_step=16 --arg axis_step=1 --arg points=cycle:4194304 --arg centres=cycle:1024 --arg out=zeros:262144
//= nearest: nearest --grid 1024 --block 256 --arg point_step=1 --arg axis_step=262144 --arg points=cycle:4194304 --arg centres=cycle:1024 --arg out=zeros:262144
#[kernel]
pub fn nearest(point_step: usize, axis_step: usize, points: &[f32], centres: &[f32], mut out: DisjointSlice<f32>) {
    let mut best = f32::MAX;
    for centre in centres.chunks_exact(16) {
        let mut distance = 0.0;
        for (axis, coordinate) in centre.iter().enumerate() {
            let difference = points[index() * point_step + axis * axis_step] - coordinate;
            distance += difference * difference;
        }
        best = best.min(distance);
    }
    put(&mut out, index(), best);
}

//= nearest: nearest_in_tile --grid 1024 --block 256 --arg pitch=16|17|32 --arg points=cycle:4194304 --arg centres=cycle:1024 --arg out=zeros:262144
#[kernel]
pub fn nearest_in_tile(pitch: usize, points: &[f32], centres: &[f32], mut out: DisjointSlice<f32>) {
    static mut TILE: SharedArray<f32, 8192> = SharedArray::UNINIT;
    let own = thread::threadIdx_x() as usize;
    for at in (own..4096).step_by(256) {
        unsafe { TILE[at / 16 * pitch + at % 16] = points[thread::blockIdx_x() as usize * 4096 + at] };
    }
    thread::sync_threads();
    let mut best = f32::MAX;
    for (number, centre) in centres.chunks_exact(16).enumerate() {
        let mut distance = 0.0;
        for (axis, coordinate) in centre.iter().enumerate() {
            let difference = unsafe { TILE[own * pitch + (axis + number) % 16] } - coordinate;
            distance += difference * difference;
        }
        best = best.min(distance);
    }
    put(&mut out, index(), best);
}

//= bias: bias_gradient --grid 8,1 --block 128 --arg width=1024 --arg rows=8192 --arg dy=ones:8388608 --arg out=zeros:1024
//= bias: bias_gradient --grid 8,16 --block 128 --arg width=1024 --arg rows=512 --arg dy=ones:8388608 --arg out=zeros:1024
//= bias: bias_gradient --grid 8,256 --block 128 --arg width=1024 --arg rows=32 --arg dy=ones:8388608 --arg out=zeros:1024
//= bias: bias_gradient --grid 8,8192 --block 128 --arg width=1024 --arg rows=1 --arg dy=ones:8388608 --arg out=zeros:1024
#[kernel]
pub fn bias_gradient(width: usize, rows: usize, dy: &[f32], mut out: DisjointSlice<f32>) {
    let (column, part) = position();
    let total = (part * rows..(part + 1) * rows).map(|row| dy[row * width + column]).sum();
    unsafe { DeviceAtomicF32::from_ptr(out.as_mut_ptr().add(column)) }.fetch_add(total, AtomicOrdering::Relaxed);
}

//= sparse: sparse_by_thread --grid 512 --block 256 --arg per_row=64 --arg columns=random:8388608:0:0..131072 --arg values=ones:8388608 --arg x=ones:131072 --arg out=zeros:131072
#[kernel]
pub fn sparse_by_thread(per_row: usize, columns: &[u32], values: &[f32], x: &[f32], mut out: DisjointSlice<f32>) {
    let entries = index() * per_row..(index() + 1) * per_row;
    put(&mut out, index(), entries.map(|at| values[at] * x[columns[at] as usize]).sum());
}

//= sparse: sparse_by_warp --grid 16384 --block 256 --arg per_row=64 --arg columns=random:8388608:0:0..131072 --arg values=ones:8388608 --arg x=ones:131072 --arg out=zeros:131072
#[kernel]
pub fn sparse_by_warp(per_row: usize, columns: &[u32], values: &[f32], x: &[f32], mut out: DisjointSlice<f32>) {
    let (row, lane) = (index() / 32, index() % 32);
    let entries = (row * per_row + lane..(row + 1) * per_row).step_by(32);
    let total = warp_sum(entries.map(|at| values[at] * x[columns[at] as usize]).sum());
    if lane == 0 {
        put(&mut out, row, total);
    }
}

//= grey: grey --grid 65536 --block 256 --arg pixel_step=3|4 --arg plane_step=1 --arg image=ones:67108864 --arg out=zeros:16777216
#[kernel]
pub fn grey(pixel_step: usize, plane_step: usize, image: &[u8], mut out: DisjointSlice<u8>) {
    let channel = |plane: usize| image[index() * pixel_step + plane * plane_step] as u32;
    put(&mut out, index(), ((77 * channel(0) + 150 * channel(1) + 29 * channel(2)) >> 8) as u8);
}

//= grey: grey_in_runs --grid 1024 --block 256 --arg run=64 --arg image=ones:67108864 --arg out=zeros:16777216
//= grey: grey_in_runs --grid 16384 --block 256 --arg run=4 --arg image=ones:67108864 --arg out=zeros:16777216
#[kernel]
pub fn grey_in_runs(run: usize, image: &[u8], mut out: DisjointSlice<u8>) {
    for pixel in index() * run..(index() + 1) * run {
        let channel = |plane: usize| image[3 * pixel + plane] as u32;
        put(&mut out, pixel, ((77 * channel(0) + 150 * channel(1) + 29 * channel(2)) >> 8) as u8);
    }
}

//= circle: hits --grid 32768 --block 256 --arg darts=16 --arg total=zeros:1
//= circle: hits --grid 2048 --block 256 --arg darts=256 --arg total=zeros:1
//= circle: hits --grid 32 --block 256 --arg darts=16384 --arg total=zeros:1
#[kernel]
pub fn hits(darts: u32, mut total: DisjointSlice<u32>) {
    let mut state = index() as u32 * 2 + 1;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as f32 / 16_777_216.0
    };
    let mut inside = 0;
    for _ in 0..darts {
        let (x, y) = (next(), next());
        inside += (x * x + y * y < 1.0) as u32;
    }
    unsafe { DeviceAtomicU32::from_ptr(total.as_mut_ptr()) }.fetch_add(inside, AtomicOrdering::Relaxed);
}
