//! Each kernel `NAME_cured` is `NAME` with one cure made. Some of the cures save too little to deserve a hint.

use cuda_core::*;
use cuda_device::*;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Particle { x: f32, y: f32, z: f32, vx: f32, vy: f32, vz: f32, mass: f32, charge: f32 }

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad([f32; 4]);

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn direct(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let (left, top) = (thread::blockIdx_x() as usize * 32, thread::blockIdx_y() as usize * 32);
        for row in [y, y + 8, y + 16, y + 24] {
            let value = input[(top + row) * n + left + x];
            unsafe { *output.get_unchecked_mut((left + x) * n + top + row) = value };
        }
    }

    #[kernel]
    pub fn direct_cured(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, { 32 * 33 }> = SharedArray::UNINIT;
        through_tile(unsafe { &mut HELD }, 33, n, input, &mut output);
    }

    #[kernel]
    pub fn tiled(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, { 32 * 32 }> = SharedArray::UNINIT;
        through_tile(unsafe { &mut HELD }, 32, n, input, &mut output);
    }

    #[kernel]
    pub fn tiled_cured(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, { 32 * 33 }> = SharedArray::UNINIT;
        through_tile(unsafe { &mut HELD }, 33, n, input, &mut output);
    }

    #[kernel]
    pub fn product(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_col(), thread::index_2d_row());
        let sum = (0..n).map(|k| a[row * n + k] * b[k * n + col]).sum();
        unsafe { *c.get_unchecked_mut(row * n + col) = sum };
    }

    #[kernel]
    pub fn product_cured(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        let sum = (0..n).map(|k| a[row * n + k] * b[k * n + col]).sum();
        unsafe { *c.get_unchecked_mut(row * n + col) = sum };
    }

    #[kernel]
    pub fn checked_product(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        let mut sum = 0.0;
        for k in 0..n {
            sum += a[row * n + k] * b[k * n + col];
        }
        unsafe { *c.get_unchecked_mut(row * n + col) = sum };
    }

    #[kernel]
    pub fn checked_product_cured(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>) {
        let (row, col) = (thread::index_2d_row(), thread::index_2d_col());
        let mut sum = 0.0;
        for k in 0..n {
            sum += unsafe { a.get_unchecked(row * n + k) * b.get_unchecked(k * n + col) };
        }
        unsafe { *c.get_unchecked_mut(row * n + col) = sum };
    }

    #[kernel]
    pub fn weights(particles: &[Particle], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) = particles[i].mass * 9.81 };
    }

    #[kernel]
    pub fn weights_cured(masses: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) = masses[i] * 9.81 };
    }

    #[kernel]
    pub fn chunks(x: &[f32], mut out: DisjointSlice<f32>) {
        for k in 0..16 {
            let at = thread::index_1d().get() * 16 + k;
            unsafe { *out.get_unchecked_mut(at) = x[at] * 2.0 };
        }
    }

    #[kernel]
    pub fn chunks_cured(x: &[f32], mut out: DisjointSlice<f32>) {
        for k in 0..16 {
            let at = (thread::blockIdx_x() as usize * 16 + k) * 256 + thread::threadIdx_x() as usize;
            unsafe { *out.get_unchecked_mut(at) = x[at] * 2.0 };
        }
    }

    #[kernel]
    pub fn row_sums(n: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::index_1d().get();
        let mut sum = 0.0;
        for k in 0..n {
            sum += matrix[row * n + k];
        }
        unsafe { *out.get_unchecked_mut(row) = sum };
    }

    #[kernel]
    pub fn row_sums_cured(n: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::index_1d().get() / 32;
        let mut sum = 0.0;
        for step in 0..n / 32 {
            sum += matrix[row * n + step * 32 + warp::lane_id() as usize];
        }
        for distance in [16, 8, 4, 2, 1] {
            sum += warp::shuffle_down_f32(sum, distance);
        }
        if warp::lane_id() == 0 {
            unsafe { *out.get_unchecked_mut(row) = sum };
        }
    }

    #[kernel]
    pub fn row_softmax(n: usize, x: &[f32], mut out: DisjointSlice<f32>) {
        let start = thread::index_1d().get() * n;
        let row = &x[start..start + n];
        let sum: f32 = row.iter().map(|value| value.exp()).sum();
        for (col, value) in row.iter().enumerate() {
            unsafe { *out.get_unchecked_mut(start + col) = value.exp() / sum };
        }
    }

    #[kernel]
    pub fn row_softmax_cured(n: usize, x: &[f32], mut out: DisjointSlice<f32>) {
        let start = thread::index_1d().get() / 32 * n + warp::lane_id() as usize;
        let mut sum = 0.0;
        for step in 0..n / 32 {
            sum += x[start + step * 32].exp();
        }
        for distance in [16, 8, 4, 2, 1] {
            sum += warp::shuffle_xor_f32(sum, distance);
        }
        for step in 0..n / 32 {
            unsafe { *out.get_unchecked_mut(start + step * 32) = x[start + step * 32].exp() / sum };
        }
    }

    #[kernel]
    pub fn quads(x: &[[f32; 4]], mut out: DisjointSlice<[f32; 4]>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) = x[i].map(|value| value * 2.0) };
    }

    #[kernel]
    pub fn quads_cured(x: &[Quad], mut out: DisjointSlice<Quad>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) = Quad(x[i].0.map(|value| value * 2.0)) };
    }

    #[kernel]
    pub fn column_sums(n: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let col = thread::index_1d().get();
        let mut sum = 0.0;
        for k in 0..n {
            sum += matrix[k * n + col];
        }
        unsafe { *out.get_unchecked_mut(col) = sum };
    }

    #[kernel]
    pub fn column_sums_cured(n: usize, matrix: &[f32], mut out: DisjointSlice<f32>) {
        let col = thread::index_1d().get();
        let mut sum = 0.0;
        for k in 0..n {
            sum += unsafe { matrix.get_unchecked(k * n + col) };
        }
        unsafe { *out.get_unchecked_mut(col) = sum };
    }

    #[kernel]
    pub fn grid_stride(x: &[f32], mut out: DisjointSlice<f32>) {
        let mut i = thread::index_1d().get();
        while i < out.len() {
            unsafe { *out.get_unchecked_mut(i) = x[i] * 2.0 };
            i += (thread::gridDim_x() * thread::blockDim_x()) as usize;
        }
    }

    #[kernel]
    pub fn grid_stride_cured(x: &[f32], mut out: DisjointSlice<f32>) {
        let mut i = thread::index_1d().get();
        while i < out.len() {
            unsafe { *out.get_unchecked_mut(i) = x.get_unchecked(i) * 2.0 };
            i += (thread::gridDim_x() * thread::blockDim_x()) as usize;
        }
    }

    #[kernel]
    pub fn add_bias(n: usize, bias: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) += bias[i % n] };
    }

    #[kernel]
    pub fn add_bias_cured(n: usize, bias: &[f32], mut out: DisjointSlice<f32>) {
        let i = thread::index_1d().get();
        unsafe { *out.get_unchecked_mut(i) += bias[(i as u32 % n as u32) as usize] };
    }
}

#[device]
#[inline(always)]
fn through_tile<const SIZE: usize>(
    held: &mut SharedArray<f32, SIZE>, pitch: usize, n: usize, input: &[f32], output: &mut DisjointSlice<f32>,
) {
    let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
    let (left, top) = (thread::blockIdx_x() as usize * 32, thread::blockIdx_y() as usize * 32);
    for row in [y, y + 8, y + 16, y + 24] {
        held[row * pitch + x] = input[(top + row) * n + left + x];
    }
    thread::sync_threads();
    for row in [y, y + 8, y + 16, y + 24] {
        unsafe { *output.get_unchecked_mut((left + row) * n + top + x) = held[x * pitch + row] };
    }
}

const N: usize = 4096;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let a = DeviceBuffer::<f32>::zeroed(&stream, N * N)?;
    let particles = DeviceBuffer::<Particle>::zeroed(&stream, N * N / 4)?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, N * N)?;
    let mut c = DeviceBuffer::<f32>::zeroed(&stream, 1024 * 1024)?;
    let arrays = DeviceBuffer::<[f32; 4]>::zeroed(&stream, N * N / 4)?;
    let mut doubled_arrays = DeviceBuffer::<[f32; 4]>::zeroed(&stream, N * N / 4)?;
    let quads = DeviceBuffer::<Quad>::zeroed(&stream, N * N / 4)?;
    let mut doubled_quads = DeviceBuffer::<Quad>::zeroed(&stream, N * N / 4)?;
    let tiles = LaunchConfig { grid_dim: (128, 128, 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 };
    let square = LaunchConfig { grid_dim: (32, 32, 1), block_dim: (32, 32, 1), shared_mem_bytes: 0 };
    let threads = |count: usize| LaunchConfig::for_num_elems(count as u32);
    unsafe {
        module.direct(&stream, tiles, N, &a, &mut out)?;
        module.direct_cured(&stream, tiles, N, &a, &mut out)?;
        module.tiled(&stream, tiles, N, &a, &mut out)?;
        module.tiled_cured(&stream, tiles, N, &a, &mut out)?;
        module.product(&stream, square, 1024, &a, &a, &mut c)?;
        module.product_cured(&stream, square, 1024, &a, &a, &mut c)?;
        module.checked_product(&stream, square, 1024, &a, &a, &mut c)?;
        module.checked_product_cured(&stream, square, 1024, &a, &a, &mut c)?;
        module.weights(&stream, threads(N * N / 4), &particles, &mut out)?;
        module.weights_cured(&stream, threads(N * N / 4), &a, &mut out)?;
        module.chunks(&stream, threads(N * N / 16), &a, &mut out)?;
        module.chunks_cured(&stream, threads(N * N / 16), &a, &mut out)?;
        module.row_sums(&stream, threads(N), N, &a, &mut out)?;
        module.row_sums_cured(&stream, threads(N * 32), N, &a, &mut out)?;
        module.row_softmax(&stream, threads(N), N, &a, &mut out)?;
        module.row_softmax_cured(&stream, threads(N * 32), N, &a, &mut out)?;
        module.quads(&stream, threads(N * N / 4), &arrays, &mut doubled_arrays)?;
        module.quads_cured(&stream, threads(N * N / 4), &quads, &mut doubled_quads)?;
        module.column_sums(&stream, threads(N), N, &a, &mut out)?;
        module.column_sums_cured(&stream, threads(N), N, &a, &mut out)?;
        module.grid_stride(&stream, threads(1 << 18), &a, &mut out)?;
        module.grid_stride_cured(&stream, threads(1 << 18), &a, &mut out)?;
        module.add_bias(&stream, threads(N * N), N, &a, &mut out)?;
        module.add_bias_cured(&stream, threads(N * N), N, &a, &mut out)?;
    }
    Ok(())
}
