//! Clusters, asynchronous copies and matrix products.

pub mod cluster {
    stubs! {
        pub fn cluster_ctaidX() -> u32;
        pub fn cluster_ctaidY() -> u32;
        pub fn cluster_ctaidZ() -> u32;
        pub fn cluster_nctaidX() -> u32;
        pub fn cluster_nctaidY() -> u32;
        pub fn cluster_nctaidZ() -> u32;
        pub fn cluster_idx() -> u32;
        pub fn num_clusters() -> u32;
        pub fn cluster_sync();
        pub unsafe fn dsmem_read_u32(address: *const u32, rank: u32) -> u32;
    }

    #[inline(never)]
    pub unsafe fn map_shared_rank<T>(address: *const T, rank: u32) -> *const T {
        unreachable!()
    }

    pub unsafe fn map_shared_rank_mut<T>(address: *mut T, rank: u32) -> *mut T {
        map_shared_rank(address, rank).cast_mut()
    }

    pub fn block_rank() -> u32 {
        (cluster_ctaidZ() * cluster_nctaidY() + cluster_ctaidY()) * cluster_nctaidX() + cluster_ctaidX()
    }

    pub fn cluster_size() -> u32 {
        cluster_nctaidX() * cluster_nctaidY() * cluster_nctaidZ()
    }
}

#[cfg(generation = "latest")]
pub mod async_copy {
    stubs! {
        pub unsafe fn cp_async_ca_4(to: *mut u32, from: *const u32);
        pub unsafe fn cp_async_ca_8(to: *mut u32, from: *const u32);
        pub unsafe fn cp_async_ca_16(to: *mut u32, from: *const u32);
        pub unsafe fn cp_async_cg_16(to: *mut u32, from: *const u32);
        pub unsafe fn cp_async_ca_zfill_4(to: *mut u32, from: *const u8, bytes: u32);
        pub unsafe fn cp_async_ca_zfill_8(to: *mut u32, from: *const u8, bytes: u32);
        pub unsafe fn cp_async_ca_zfill_16(to: *mut u32, from: *const u8, bytes: u32);
        pub unsafe fn cp_async_cg_zfill_16(to: *mut u32, from: *const u8, bytes: u32);
        pub unsafe fn cp_async_mbarrier_arrive(barrier: *mut crate::Barrier);
        pub unsafe fn cp_async_mbarrier_arrive_noinc(barrier: *mut crate::Barrier);
        pub unsafe fn cp_async_mbarrier_arrive_shared(barrier: *mut crate::Barrier);
        pub unsafe fn cp_async_mbarrier_arrive_noinc_shared(barrier: *mut crate::Barrier);
        pub unsafe fn cp_async_commit_group();
        pub unsafe fn cp_async_wait_all();
        pub unsafe fn cp_async_wait_group(pending: u32);
    }
}

pub mod tma {
    use crate::Barrier;

    #[repr(C, align(64))]
    #[derive(Clone, Copy)]
    pub struct TmaDescriptor([u64; 16]);

    macro_rules! copies {
        ($($load:ident $store:ident: $($at:ident)*;)*) => {$(stubs! {
            pub unsafe fn $load(to: *mut u8, map: *const TmaDescriptor, $($at: i32,)* done: *mut Barrier);
            pub unsafe fn $store(from: *const u8, map: *const TmaDescriptor, $($at: i32),*);
        })*};
    }

    copies! {
        cp_async_bulk_tensor_1d_g2s cp_async_bulk_tensor_1d_s2g: x;
        cp_async_bulk_tensor_2d_g2s cp_async_bulk_tensor_2d_s2g: x y;
        cp_async_bulk_tensor_3d_g2s cp_async_bulk_tensor_3d_s2g: x y z;
        cp_async_bulk_tensor_4d_g2s cp_async_bulk_tensor_4d_s2g: x y z w;
        cp_async_bulk_tensor_5d_g2s cp_async_bulk_tensor_5d_s2g: x y z w v;
    }

    stubs! {
        pub unsafe fn cp_async_bulk_tensor_2d_g2s_multicast(
            to: *mut u8, map: *const TmaDescriptor, x: i32, y: i32, done: *mut Barrier, blocks: u16
        );
        pub fn cp_async_bulk_commit_group();
        pub fn cp_async_bulk_wait_group(pending: u32);
        pub fn cp_async_bulk_wait_group_read(pending: u32);
    }
}

#[cfg(generation = "latest")]
pub mod wmma {
    stubs! {
        pub unsafe fn ldmatrix_x1(row: *const u32) -> u32;
        pub unsafe fn ldmatrix_x1_trans(row: *const u32) -> u32;
        pub unsafe fn ldmatrix_x2(row: *const u32) -> [u32; 2];
        pub unsafe fn ldmatrix_x2_trans(row: *const u32) -> [u32; 2];
        pub unsafe fn ldmatrix_x4(row: *const u32) -> [u32; 4];
        pub unsafe fn ldmatrix_x4_trans(row: *const u32) -> [u32; 4];
        pub unsafe fn movmatrix_trans_b16(pair: u32) -> u32;
        pub unsafe fn mma_m16n8k16_f32_bf16(c: [f32; 4], a: [u32; 4], b: [u32; 2]) -> [f32; 4];
        pub unsafe fn mma_m16n8k16_f32_f16(c: [f32; 4], a: [u32; 4], b: [u32; 2]) -> [f32; 4];
        pub unsafe fn mma_m16n8k8_f32_tf32(c: [f32; 4], a: [u32; 4], b: [u32; 2]) -> [f32; 4];
        pub unsafe fn mma_m16n8k32_s32_s8(c: [i32; 4], a: [u32; 4], b: [u32; 2]) -> [i32; 4];
        pub unsafe fn mma_m8n8k4_f64(c: [f64; 2], a: f64, b: f64) -> [f64; 2];
    }
}

pub mod wgmma {
    pub type Acc64x64 = [[f32; 8]; 4];

    stubs! {
        pub fn wgmma_fence();
        pub fn wgmma_commit_group();
        pub unsafe fn make_smem_desc(address: *const u8) -> u64;
        pub unsafe fn wgmma_mma_m64n64k16_f32_bf16(sum: &mut Acc64x64, a: u64, b: u64);
        pub unsafe fn wgmma_mma_m64n64k16_f32_f16(sum: &mut Acc64x64, a: u64, b: u64);
    }

    #[inline(never)]
    pub fn wgmma_wait_group<const PENDING: u32>() {
        unreachable!()
    }

    pub const fn zero_accumulator() -> Acc64x64 {
        [[0.0; 8]; 4]
    }
}
