//! A stand-in for Rust-CUDA's `cuda_std`, whose own code builds only with its back end.
//!
//! It has the commoner names of both the published crate and the repository's, on top of our `cuda-device`.
#![allow(non_snake_case)]

#[doc(hidden)]
pub use cuda_device as __device;
pub use float::GpuFloat;
pub use std::{assert_eq, assert_ne, print, println};

// Each of these crates is linked once a kernel has needed it.
#[cfg(has_glam)]
pub use glam;
#[cfg(has_half)]
pub use half::{self, bf16, f16};
#[cfg(has_vek)]
pub use vek;

#[path = "cuda_std_io.rs"]
pub mod io;

pub mod prelude {
    #[cfg(has_half)]
    pub use crate::f16;
    pub use crate::{assert_eq, assert_ne, print, println, thread};
}

#[macro_export]
macro_rules! shared_array {
    ($element:ty; $length:expr) => {{
        static mut SHARED: $crate::__device::SharedArray<$element, { $length }> = $crate::__device::SharedArray::UNINIT;
        ::__oxide::describe!(SHARED, describe);
        #[allow(unused_unsafe)]
        unsafe { $crate::__device::SharedArray::as_raw_mut_ptr(::core::ptr::addr_of_mut!(SHARED)) }
    }};
}

pub mod shared {
    pub fn dynamic_shared_mem<T>() -> *mut T {
        cuda_device::DynamicSharedArray::<T>::get()
    }
}

pub mod thread {
    use cuda_device::thread as own;
    #[cfg(has_glam)]
    use glam::{UVec2, UVec3};

    #[cfg(not(has_glam))]
    #[derive(Clone, Copy, PartialEq)]
    pub struct UVec2 {
        pub x: u32,
        pub y: u32,
    }

    #[cfg(not(has_glam))]
    #[derive(Clone, Copy, PartialEq)]
    pub struct UVec3 {
        pub x: u32,
        pub y: u32,
        pub z: u32,
    }

    macro_rules! registers {
        ($($all:ident: $($axis:ident $ours:ident $theirs:ident),*;)*) => {$(
            $(pub fn $ours() -> u32 { own::$theirs() })*
            pub fn $all() -> UVec3 { UVec3 { $($axis: $ours()),* } }
        )*};
    }

    registers! {
        thread_idx: x thread_idx_x threadIdx_x, y thread_idx_y threadIdx_y, z thread_idx_z threadIdx_z;
        block_idx: x block_idx_x blockIdx_x, y block_idx_y blockIdx_y, z block_idx_z blockIdx_z;
        block_dim: x block_dim_x blockDim_x, y block_dim_y blockDim_y, z block_dim_z blockDim_z;
        grid_dim: x grid_dim_x gridDim_x, y grid_dim_y gridDim_y, z grid_dim_z gridDim_z;
    }

    pub fn index_1d() -> u32 {
        block_idx_x() * block_dim_x() + thread_idx_x()
    }

    pub fn index_2d() -> UVec2 {
        UVec2 { x: index_1d(), y: block_idx_y() * block_dim_y() + thread_idx_y() }
    }

    pub fn index_3d() -> UVec3 {
        let UVec2 { x, y } = index_2d();
        UVec3 { x, y, z: block_idx_z() * block_dim_z() + thread_idx_z() }
    }

    pub fn index() -> u32 {
        let flat = |id: UVec3, size: UVec3| (id.z * size.y + id.y) * size.x + id.x;
        let size = block_dim();
        flat(block_idx(), grid_dim()) * (size.x * size.y * size.z) + flat(thread_idx(), size)
    }

    pub fn first() -> bool {
        [thread_idx(), block_idx()] == [UVec3 { x: 0, y: 0, z: 0 }; 2]
    }

    pub fn sync_threads_count(vote: u32) -> u32 {
        own::__sync_threads_count(vote)
    }

    pub fn sync_threads_or(vote: u32) -> u32 {
        u32::from(sync_threads_count(vote) != 0)
    }

    pub fn sync_threads_and(vote: u32) -> u32 {
        1 - sync_threads_or(u32::from(vote == 0))
    }

    pub fn warp_size() -> u32 {
        32
    }

    pub use cuda_device::fence::{threadfence as device_fence, threadfence_system as system_fence};
    /// The real one fences only its block too.
    pub use cuda_device::fence::threadfence_block as grid_fence;
    pub use own::sync_threads;
}

pub mod warp {
    use cuda_device::warp as own;
    pub use own::{active_mask as activemask, lane_id};

    macro_rules! masked {
        ($($ours:ident $theirs:ident ($($name:ident: $kind:ty)?) -> $result:ty;)*) => {$(
            pub unsafe fn $ours(mask: u32 $(, $name: $kind)?) -> $result { own::$theirs(mask $(, $name)?) }
        )*};
    }

    masked! {
        sync_warp sync_mask () -> ();
        warp_vote_all all_sync (vote: bool) -> bool;
        warp_vote_any any_sync (vote: bool) -> bool;
        warp_vote_ballot ballot_sync (vote: bool) -> u32;
    }

    pub trait WarpShuffleValue: Copy {
        fn from_lane(self, mask: u32, lane: u32) -> Self;
    }

    macro_rules! values {
        ($($kind:ty: $carrier:ty, $shuffle:ident;)*) => {$(impl WarpShuffleValue for $kind {
            fn from_lane(self, mask: u32, lane: u32) -> Self { own::$shuffle(mask, self as $carrier, lane) as Self }
        })*};
    }

    values! {
        u32: u32, shuffle_sync; i32: u32, shuffle_sync; f32: f32, shuffle_f32_sync;
        u64: u64, shuffle_u64_sync; i64: u64, shuffle_u64_sync; f64: f64, shuffle_f64_sync;
    }

    /// Lanes work in groups of `width`. One whose partner is out of reach keeps its value, and gets `false`.
    macro_rules! shuffles {
        ($($name:ident |$lane:ident, $by:ident, $width:ident| $partner:expr, $reaches:expr;)*) => {$(
            pub unsafe fn $name<T: WarpShuffleValue>(mask: u32, value: T, $by: u32, $width: u32) -> (T, bool) {
                let $lane = lane_id();
                (value.from_lane(mask, if $reaches { $partner } else { $lane }), $reaches)
            }
        )*};
    }

    shuffles! {
        warp_shuffle_down |lane, by, width| lane + by, lane % width + by < width;
        warp_shuffle_up |lane, by, width| lane - by, lane % width >= by;
        warp_shuffle_idx |lane, by, width| lane - lane % width + by % width, true;
        warp_shuffle_xor |lane, by, width| lane ^ by, (lane ^ by) / width <= lane / width;
    }
}

pub mod atomic {
    use core::sync::atomic::Ordering;
    use cuda_device::atomic::{self as own, AtomicOrdering};

    fn ordering(given: Ordering) -> AtomicOrdering {
        match given {
            Ordering::Relaxed => AtomicOrdering::Relaxed,
            Ordering::Acquire => AtomicOrdering::Acquire,
            Ordering::Release => AtomicOrdering::Release,
            Ordering::AcqRel => AtomicOrdering::AcqRel,
            _ => AtomicOrdering::SeqCst,
        }
    }

    macro_rules! atomics {
        ($($kind:ty: $($ours:ident $theirs:ident),*;)*) => {$($(
            #[repr(transparent)]
            pub struct $ours(own::$theirs);

            impl $ours {
                pub const fn new(value: $kind) -> Self { Self(own::$theirs::new(value)) }
                pub fn load(&self, order: Ordering) -> $kind { self.0.load(ordering(order)) }
                pub fn store(&self, value: $kind, order: Ordering) { self.0.store(value, ordering(order)) }
                pub fn fetch_add(&self, value: $kind, order: Ordering) -> $kind { self.0.fetch_add(value, ordering(order)) }
                pub fn fetch_sub(&self, value: $kind, order: Ordering) -> $kind { self.0.fetch_sub(value, ordering(order)) }
            }
        )*)*};
    }

    atomics! {
        f32: AtomicF32 DeviceAtomicF32, BlockAtomicF32 BlockAtomicF32, SystemAtomicF32 SystemAtomicF32;
        f64: AtomicF64 DeviceAtomicF64, BlockAtomicF64 BlockAtomicF64, SystemAtomicF64 SystemAtomicF64;
    }
}

pub mod float {
    macro_rules! floats {
        ($($name:ident($($more:ident: $kind:ty),*))*) => {
            pub trait GpuFloat: Copy + PartialOrd {
                $(fn $name(self $(, $more: $kind)*) -> Self;)*
            }
            impl GpuFloat for f32 {
                $(fn $name(self $(, $more: $kind)*) -> Self { f32::$name(self $(, $more)*) })*
            }
            impl GpuFloat for f64 {
                $(fn $name(self $(, $more: $kind)*) -> Self { f64::$name(self $(, $more)*) })*
            }
        };
    }

    floats! {
        floor() ceil() round() trunc() fract() abs() signum() sqrt() cbrt() exp() exp2() exp_m1() ln() ln_1p() log2()
        log10() sin() cos() tan() asin() acos() atan() sinh() cosh() tanh() asinh() acosh() atanh()
        copysign(sign: Self) powi(n: i32) powf(n: Self) log(base: Self) hypot(other: Self) atan2(other: Self)
        mul_add(a: Self, b: Self)
    }
}
