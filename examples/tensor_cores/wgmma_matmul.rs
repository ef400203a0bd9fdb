//! Multiplies a `bf16` matrix by the transpose of another, with Hopper's TMA and `wgmma` (sm_90a).
//!
//! A block makes a 64×64 tile of the product. One producer thread fills a ring of stages with TMA,
//! and a warp group consumes them. Two mbarriers for each stage say when it is full and when it is empty.
//!
//! A run needs the tensor maps:
//!
//! ```sh
//! oxide-lsp run wgmma_matmul.rs \
//!     --arg 'left={"data": "random:100x264", "type": "bf16", "box": "64x32", "swizzle": 64}' \
//!     --arg 'right={"data": "random:120x264", "type": "bf16", "box": "64x32", "swizzle": 64}' \
//!     --arg 'product={"data": "zeros:100x120", "box": "64x64"}'
//! ```

use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig, sys};
use cuda_device::barrier::{
    Barrier, fence_proxy_async_shared_cta, mbarrier_arrive, mbarrier_arrive_expect_tx, mbarrier_init,
    mbarrier_try_wait_parity,
};
use cuda_device::shared::cvta_generic_to_shared_offset;
use cuda_device::tma::{
    TmaDescriptor, cp_async_bulk_commit_group, cp_async_bulk_tensor_2d_g2s, cp_async_bulk_tensor_2d_s2g,
    cp_async_bulk_wait_group,
};
use cuda_device::wgmma::{wgmma_commit_group, wgmma_fence, wgmma_mma_m64n64k16_f32_bf16, wgmma_wait_group};
use cuda_device::{SharedArray, cuda_module, device, kernel, thread};

const CONSUMERS: u32 = 128;
/// The first thread of a fifth warp.
const PRODUCER: u32 = CONSUMERS;
const TILE: usize = 64;
/// How many columns of each input make a slab. A row of one is then 64 bytes, the width of its swizzle.
const DEPTH: usize = 32;
const STAGES: usize = 3;
const SLAB_BYTES: usize = TILE * DEPTH * 2;

static mut LEFT: SharedArray<u8, { STAGES * SLAB_BYTES }, 1024> = SharedArray::UNINIT;
static mut RIGHT: SharedArray<u8, { STAGES * SLAB_BYTES }, 1024> = SharedArray::UNINIT;
static mut PRODUCT: SharedArray<f32, { TILE * TILE }, 128> = SharedArray::UNINIT;
static mut FULL: SharedArray<Barrier, STAGES, 8> = SharedArray::UNINIT;
static mut EMPTY: SharedArray<Barrier, STAGES, 8> = SharedArray::UNINIT;

/// The parts of the ring that one slab passes through.
struct Stage {
    left: *mut u8,
    right: *mut u8,
    full: *mut Barrier,
    empty: *mut Barrier,
}

#[device]
unsafe fn stage_of(slab: usize) -> Stage {
    let index = slab % STAGES;
    unsafe {
        Stage {
            left: SharedArray::as_raw_mut_ptr(&raw mut LEFT).add(index * SLAB_BYTES),
            right: SharedArray::as_raw_mut_ptr(&raw mut RIGHT).add(index * SLAB_BYTES),
            full: SharedArray::as_raw_mut_ptr(&raw mut FULL).add(index),
            empty: SharedArray::as_raw_mut_ptr(&raw mut EMPTY).add(index),
        }
    }
}

/// Waits until a barrier has completed that phase, counting from 0.
#[device]
unsafe fn wait(barrier: *const Barrier, phase: usize) {
    while !unsafe { mbarrier_try_wait_parity(barrier, phase as u32 % 2) } {}
}

/// Tells `wgmma` where 16 columns of a slab are: in groups of eight rows, 512 bytes apart, under the 64-byte swizzle.
#[device]
unsafe fn descriptor(slab: *const u8, first_col: usize) -> u64 {
    let address = unsafe { cvta_generic_to_shared_offset(slab.add(first_col * 2)) };
    (address >> 4 & 0x3fff) | 1 << 16 | (512 >> 4) << 32 | 2 << 62
}

#[cuda_module]
mod kernels {
    use super::*;

    /// Both inputs have `k` columns. Their maps have boxes of 64 rows by 32 columns, and the product's 64 by 64.
    #[kernel]
    pub fn wgmma_matmul(
        k: u32,
        left: *const TmaDescriptor,
        right: *const TmaDescriptor,
        product: *const TmaDescriptor,
    ) {
        let me = thread::threadIdx_x();
        let first_row = (thread::blockIdx_y() * TILE as u32) as i32;
        let first_col = (thread::blockIdx_x() * TILE as u32) as i32;
        let slabs = (k as usize).div_ceil(DEPTH);
        unsafe {
            if me == PRODUCER {
                for slab in 0..STAGES {
                    mbarrier_init(stage_of(slab).full, 1);
                    mbarrier_init(stage_of(slab).empty, CONSUMERS);
                }
                fence_proxy_async_shared_cta();
            }
            thread::sync_threads();

            if me == PRODUCER {
                for slab in 0..slabs {
                    let stage = stage_of(slab);
                    if slab >= STAGES {
                        wait(stage.empty, slab / STAGES - 1);
                    }
                    mbarrier_arrive_expect_tx(stage.full, 1, 2 * SLAB_BYTES as u32);
                    cp_async_bulk_tensor_2d_g2s(stage.left, left, (slab * DEPTH) as i32, first_row, stage.full);
                    cp_async_bulk_tensor_2d_g2s(stage.right, right, (slab * DEPTH) as i32, first_col, stage.full);
                }
            } else if me < CONSUMERS {
                let mut sums = [[0.0; 8]; 4];
                for slab in 0..slabs {
                    let stage = stage_of(slab);
                    let first = (descriptor(stage.left, 0), descriptor(stage.right, 0));
                    let second = (descriptor(stage.left, 16), descriptor(stage.right, 16));
                    wait(stage.full, slab / STAGES);
                    wgmma_fence();
                    wgmma_mma_m64n64k16_f32_bf16(&mut sums, first.0, first.1);
                    wgmma_mma_m64n64k16_f32_bf16(&mut sums, second.0, second.1);
                    wgmma_commit_group();
                    wgmma_wait_group::<0>();
                    mbarrier_arrive(stage.empty);
                }

                let (warp, lane) = (me as usize / 32, me as usize % 32);
                for square in 0..4 {
                    for element in 0..8 {
                        let row = warp * 16 + lane / 4 + element / 2 % 2 * 8;
                        let col = square * 16 + element / 4 * 8 + lane % 4 * 2 + element % 2;
                        PRODUCT[row * TILE + col] = sums[square][element];
                    }
                }
                // TMA reads through another proxy than these stores went through.
                fence_proxy_async_shared_cta();
            }
            thread::sync_threads();

            if me == PRODUCER {
                let tile = SharedArray::as_raw_mut_ptr(&raw mut PRODUCT);
                cp_async_bulk_tensor_2d_s2g(tile.cast(), product, first_col, first_row);
                cp_async_bulk_commit_group();
                cp_async_bulk_wait_group(0);
            }
        }
    }
}

/// The words of a tensor map for a row-major matrix. TMA reads zeros outside the matrix, and writes nothing there.
fn tensor_map<T>(
    matrix: &DeviceBuffer<T>,
    element: sys::CUtensorMapDataType,
    cols: usize,
    box_cols: usize,
    swizzle: sys::CUtensorMapSwizzle,
) -> [u64; 16] {
    let mut map = std::mem::MaybeUninit::<sys::CUtensorMap>::uninit();
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            map.as_mut_ptr(),
            element,
            2,
            matrix.cu_deviceptr() as *mut _,
            [cols as u64, (matrix.len() / cols) as u64].as_ptr(),
            [(cols * size_of::<T>()) as u64].as_ptr(),
            [box_cols as u32, TILE as u32].as_ptr(),
            [1, 1].as_ptr(),
            sys::CUtensorMapInterleave_enum_CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            sys::CUtensorMapL2promotion_enum_CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill_enum_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    assert_eq!(status, sys::cudaError_enum_CUDA_SUCCESS);
    unsafe { map.assume_init() }.opaque
}

const BF16: sys::CUtensorMapDataType = sys::CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
const F32: sys::CUtensorMapDataType = sys::CUtensorMapDataType_enum_CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
const SWIZZLED: sys::CUtensorMapSwizzle = sys::CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_64B;
const PLAIN: sys::CUtensorMapSwizzle = sys::CUtensorMapSwizzle_enum_CU_TENSOR_MAP_SWIZZLE_NONE;
const BF16_ONE: u16 = 0x3f80;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (m, n, k): (usize, usize, usize) = (100, 120, 264);

    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = kernels::load(&context)?;

    let left = DeviceBuffer::from_host(&stream, &vec![BF16_ONE; m * k])?;
    let right = DeviceBuffer::from_host(&stream, &vec![BF16_ONE; n * k])?;
    let product = DeviceBuffer::<f32>::zeroed(&stream, m * n)?;
    let left_map = DeviceBuffer::from_host(&stream, &tensor_map(&left, BF16, k, DEPTH, SWIZZLED))?;
    let right_map = DeviceBuffer::from_host(&stream, &tensor_map(&right, BF16, k, DEPTH, SWIZZLED))?;
    let product_map = DeviceBuffer::from_host(&stream, &tensor_map(&product, F32, n, TILE, PLAIN))?;
    let config = LaunchConfig {
        grid_dim: (n.div_ceil(TILE) as u32, m.div_ceil(TILE) as u32, 1),
        block_dim: (CONSUMERS + 32, 1, 1),
        shared_mem_bytes: 0,
    };
    unsafe {
        module.wgmma_matmul(
            &stream,
            config,
            k as u32,
            left_map.cu_deviceptr() as *const TmaDescriptor,
            right_map.cu_deviceptr() as *const TmaDescriptor,
            product_map.cu_deviceptr() as *const TmaDescriptor,
        )
    }?;

    println!("{:?}", &product.to_host_vec(&stream)?[..4]);
    Ok(())
}
