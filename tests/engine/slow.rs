use cuda_core::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    /// Its launch is tiny.
    #[kernel]
    pub fn rows_on_x(n: usize, a: &[f32], mut out: DisjointSlice<f32>) {
        let row = (thread::blockIdx_x() * 16 + thread::threadIdx_x()) as usize;
        let col = (thread::blockIdx_y() * 16 + thread::threadIdx_y()) as usize;
        if row < n && col < n {
            unsafe { *out.get_unchecked_mut(row * n + col) = a[row * n + col] + row as f32 };
        }
    }

    /// The store's columns run on into the next row, so padding the rows would change the result.
    #[kernel]
    pub fn long_rows(a: &[f32], mut out: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, 1024> = SharedArray::UNINIT;
        let own = thread::threadIdx_x() as usize;
        let index = thread::index_1d();
        unsafe { HELD[own / 64 * 2 * 32 + own % 64] = a[index.get()] };
        thread::sync_threads();
        if let Some(cell) = out.get_mut(index) {
            *cell = unsafe { HELD[own % 32 * 32 + own / 32] * HELD[own % 32 * 32 + (own / 32 + 1) % 32] };
        }
    }

    /// It divides in 64 bits while it waits for memory.
    #[kernel]
    pub fn well_tuned(width: usize, a: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            *cell += a[i] * a[i % width];
        }
    }

    /// No launch says that `step` is more than 1.
    #[kernel]
    pub fn any_strides(n: usize, pitch: usize, step: usize, a: &[f32], mut out: DisjointSlice<f32>) {
        let col = (thread::blockIdx_x() * 32 + thread::threadIdx_x()) as usize;
        let row = (thread::blockIdx_y() * 8 + thread::threadIdx_y()) as usize;
        unsafe { *out.get_unchecked_mut(row * pitch + col * step) = a[row * n + col] };
    }

    /// Its launch is refused, so nothing says whether its bounds checks matter.
    #[kernel]
    #[launch_bounds(64)]
    pub fn no_estimate(a: &[f32], mut out: DisjointSlice<f32>) {
        let index = thread::index_1d();
        let i = index.get();
        if let Some(cell) = out.get_mut(index) {
            while *cell < 1.0 {
                *cell += a[i + *cell as usize];
            }
        }
    }
}

fn main() {
    let module = kernels::load(&context).unwrap();
    let a = DeviceBuffer::<f32>::zeroed(&stream, 1 << 24).unwrap();
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 1 << 24).unwrap();
    let tiles = LaunchConfig { grid_dim: (2, 2, 1), block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    let line = LaunchConfig { grid_dim: (1 << 14, 1, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
    unsafe {
        module.rows_on_x(&stream, tiles, 32, &a, &mut out).unwrap();
        module.long_rows(&stream, line, &a, &mut out).unwrap();
        module.no_estimate(&stream, line, &a, &mut out).unwrap();
        module.well_tuned(&stream, line, 4096, &a, &mut out).unwrap();
    }
}
