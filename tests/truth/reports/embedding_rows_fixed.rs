// truth: clean | the mended form of: row * width wraps an i32 in a table of 2.35 billion elements
// Written from the report https://github.com/microsoft/onnxruntime/pull/28108
#![allow(unused_imports, static_mut_refs)]

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::atomic::*;
use cuda_device::*;

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub fn embedding_rows_fixed(first_row: i32, width: i32, table: &[u16], mut out: DisjointSlice<u16>) {
        let row = first_row + thread::blockIdx_x() as i32;
        let mut col = thread::threadIdx_x() as i32;
        while col < width {
            let at = row as isize * width as isize + col as isize;
            unsafe {
                *out.get_unchecked_mut(thread::blockIdx_x() as usize * width as usize + col as usize) =
                    *table.as_ptr().offset(at)
            };
            col += 256;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;
    let (rows, width) = (262_144usize, 8960usize);
    let table = DeviceBuffer::<u16>::zeroed(&stream, rows * width)?;
    let mut out = DeviceBuffer::<u16>::zeroed(&stream, 8 * width)?;
    let config = LaunchConfig { grid_dim: (8, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    unsafe { module.embedding_rows_fixed(&stream, config, 255_999, width as i32, &table, &mut out) }?;
    Ok(())
}
