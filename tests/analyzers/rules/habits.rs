//! Correct kernels, written the ways that people write them. None may get an error or a warning.

use cuda_core::simt::{DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, SharedArray, cuda_module, kernel, thread, warp};

const N: usize = 32;

#[derive(Clone, Copy)]
pub struct Sizes { rows: u32, cols: u32, pitch: u32 }
struct Place { row: usize, col: usize, valid: bool }

fn place(sizes: &Sizes) -> Place {
    let row = (thread::blockIdx_y() * 16 + thread::threadIdx_y()) as usize;
    let col = (thread::blockIdx_x() * 16 + thread::threadIdx_x()) as usize;
    Place { row, col, valid: (row < sizes.rows as usize) & (col < sizes.cols as usize) }
}

fn fits<T>(slice: &DisjointSlice<T>, at: usize) -> bool { at < slice.len() }

fn store<T>(mut to: DisjointSlice<T>, at: usize, value: T) {
    if fits(&to, at) { unsafe { to.as_mut_ptr().add(at).write(value) } }
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub extern "Rust" fn pitched(sizes: Sizes, out: DisjointSlice<f32>) {
        let at = place(&sizes);
        if at.valid { store(out, at.row * sizes.pitch as usize + at.col, 1.0); }
    }

    #[kernel]
    pub fn transpose(width: usize, height: usize, input: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, { N * (N + 1) }> = SharedArray::UNINIT;
        let (tx, ty) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let (bx, by) = (thread::blockIdx_x() as usize, thread::blockIdx_y() as usize);
        let mut j = 0;
        while j < N {
            let (x, y) = (bx * N + tx, by * N + ty + j);
            if x < width && y < height { unsafe { TILE[(ty + j) * (N + 1) + tx] = input[y * width + x] }; }
            j += 8;
        }
        thread::sync_threads();
        for j in (0..N).step_by(8) {
            let (x, y) = (by * N + tx, bx * N + ty + j);
            if x < height && y < width { unsafe { *out.get_unchecked_mut(y * height + x) = TILE[tx * (N + 1) + ty + j] }; }
        }
    }

    #[kernel]
    pub fn row_sums(cols: usize, input: &[f32], mut out: DisjointSlice<f32>) {
        static mut WARPS: SharedArray<f32, 8> = SharedArray::UNINIT;
        let (row, tid) = (thread::blockIdx_x() as usize, thread::threadIdx_x() as usize);
        if row >= out.len() { return; }
        let (mut total, mut col) = (0.0, tid);
        while col < cols { total += input[row * cols + col]; col += thread::blockDim_x() as usize; }
        total = warp::reduce_sum_f32(total);
        if tid % 32 == 0 { unsafe { WARPS[tid >> 5] = total }; }
        thread::sync_threads();
        if tid / 32 == 0 {
            total = warp::reduce_sum_f32(if tid < 8 { unsafe { WARPS[tid] } } else { 0.0 });
            if tid == 0 { unsafe { *out.get_unchecked_mut(row) = total }; }
        }
    }

    #[kernel]
    pub fn warp_for_each_row(rows: usize, input: &[f32], mut out: DisjointSlice<f32>) {
        let id = thread::index_1d().get();
        let (row, lane) = (id / 32, id % 32);
        if row >= rows { return; }
        let total = warp::reduce_sum_f32(input[row * 32 + lane]);
        if lane == 0 { unsafe { *out.get_unchecked_mut(row) = total }; }
    }

    #[kernel]
    pub fn split_ids(width: usize, height: usize, mut out: DisjointSlice<f32>) {
        let id = thread::index_1d().get();
        if let (row, col) = (id / width, id % width) && row < height {
            unsafe { *out.get_unchecked_mut(col * height + row) = 0.0 };
        }
    }

    #[kernel]
    pub fn butterfly(half: usize, mut data: DisjointSlice<f32>) {
        let id = thread::index_1d().get();
        let low = id / half * 2 * half + id % half;
        if low + half < data.len() {
            let base = data.as_mut_ptr();
            unsafe {
                let (a, b) = (*base.add(low), *base.add(low + half));
                *base.add(low) = a + b;
                *base.add(low + half) = a - b;
            }
        }
    }

    #[kernel]
    pub fn red_cells(width: usize, mut grid: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        if row == 0 || col == 0 || row + 1 >= width || col + 1 >= width || (row + col) % 2 == 1 { return; }
        let cell = unsafe { grid.as_mut_ptr().add(row * width + col) };
        unsafe { *cell = *cell.sub(1) + *cell.add(1) + *cell.sub(width) + *cell.add(width) };
    }

    #[kernel]
    pub fn register_tiles(n: usize, mut out: DisjointSlice<f32>) {
        let row = thread::blockIdx_y() as usize * 64 + thread::threadIdx_y() as usize * 4;
        let col = thread::blockIdx_x() as usize * 64 + thread::threadIdx_x() as usize * 4;
        for r in 0..4 { for c in 0..4 {
            if row + r < n && col + c < n { unsafe { *out.get_unchecked_mut((row + r) * n + col + c) = 0.0 }; }
        } }
    }

    #[kernel]
    pub fn channels(width: usize, height: usize, mut out: DisjointSlice<u8>) {
        let (y, x) = (thread::index_2d_row(), thread::index_2d_col());
        if x >= width || y >= height { return; }
        let pixel = unsafe { out.as_mut_ptr().add((y * width + x) * 3) };
        for channel in 0..3 { unsafe { *pixel.add(channel) = 0 }; }
    }

    #[kernel]
    pub fn batches(n: usize, mut out: DisjointSlice<f32>) {
        let col = (thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as usize;
        if col < n { unsafe { *out.get_unchecked_mut(thread::blockIdx_y() as usize * n + col) = 0.0 }; }
    }
}

fn blocks(count: usize, each: usize) -> u32 { u32::try_from((count + each - 1) / each).unwrap() }

fn tiles(width: usize, height: usize, side: usize, block: (u32, u32)) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks(width, side), blocks(height, side), 1), block_dim: (block.0, block.1, 1), shared_mem_bytes: 0 }
}

fn run(width: usize, height: usize) -> Result<(), Error> {
    let module = kernels::load(&context)?;
    let mut a = DeviceBuffer::<f32>::zeroed(&stream, width * height)?;
    let mut b = DeviceBuffer::<f32>::zeroed(&stream, width * height)?;
    let mut square = DeviceBuffer::<f32>::zeroed(&stream, width * width)?;
    let mut sums = DeviceBuffer::<f32>::zeroed(&stream, height)?;
    let mut padded = DeviceBuffer::<f32>::zeroed(&stream, (width + 28) * height)?;
    let mut image = DeviceBuffer::<u8>::zeroed(&stream, 3 * width * height)?;
    let sizes = Sizes { rows: height as u32, cols: width as u32, pitch: width as u32 + 28 };
    let (flat, whole) = (tiles(width, height, 16, (16, 16)), LaunchConfig::for_num_elems((width * height) as u32));
    module.pitched(&stream, flat, sizes, &mut padded)?;
    for _ in 0..2 {
        module.transpose(&stream, tiles(width, height, N, (32, 8)), width, height, &a, &mut b)?;
        std::mem::swap(&mut a, &mut b);
    }
    module.row_sums(&stream, LaunchConfig { grid_dim: (height as u32, 1, 1), ..whole }, width, &a, &mut sums)?;
    module.warp_for_each_row(&stream, LaunchConfig::for_num_elems(32 * height as u32), height, &a, &mut sums)?;
    module.split_ids(&stream, whole, width, height, &mut b)?;
    module.butterfly(&stream, whole, 4, &mut square)?;
    module.red_cells(&stream, tiles(width, width, 16, (16, 16)), width, &mut square)?;
    module.register_tiles(&stream, tiles(width, width, 64, (16, 16)), width, &mut square)?;
    module.channels(&stream, flat, width, height, &mut image)?;
    let rows = LaunchConfig { grid_dim: (blocks(width, 256), height as u32, 1), ..whole };
    module.batches(&stream, rows, width, &mut padded)
}

fn main() { run(100, 70).unwrap(); }
