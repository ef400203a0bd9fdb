use cuda_core::*;
use cuda_device::*;

const TILE: usize = 32;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn transpose(n: usize, input: &[f32], mut output: DisjointSlice<f32>) {
        static mut HELD: SharedArray<f32, { TILE * TILE }> = SharedArray::UNINIT;
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let (left, top) = (thread::blockIdx_x() as usize * TILE, thread::blockIdx_y() as usize * TILE);
        unsafe { HELD[y * TILE + x] = input[(top + y) * n + left + x] };
        thread::sync_threads();
        let value = unsafe { HELD[x * TILE + y] }; // a column
        unsafe { *output.get_unchecked_mut((left + y) * n + top + x) = value };
    }
}

fn main() {
    let module = kernels::load(&context).unwrap();
    let input = DeviceBuffer::<f32>::zeroed(&stream, 4096 * 4096).unwrap();
    let mut output = DeviceBuffer::<f32>::zeroed(&stream, 4096 * 4096).unwrap();
    let config = LaunchConfig { grid_dim: (128, 128, 1), block_dim: (32, 32, 1), shared_mem_bytes: 0 };
    unsafe { module.transpose(&stream, config, 4096, &input, &mut output) }.unwrap();
}
