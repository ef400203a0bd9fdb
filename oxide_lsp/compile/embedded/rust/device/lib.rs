//! A stand-in for `cuda-device`, for crates that have no copy of the real one.
//!
//! It has the real crate's public names and stub paths, so one lowering table serves both. It is
//! built for one API generation at a time: `--cfg generation="v0.1"`, `"v0.2"` or `"latest"`.
//! It has no procedural macros: the device view removes their attributes, and the index
//! functions work without them.
#![no_std]
#![allow(non_snake_case, unused_variables, dead_code)]

/// Functions whose bodies the lowering table supplies.
macro_rules! stubs {
    ($($(#[$attribute:meta])* $visibility:vis $($word:ident)+ ($($parameters:tt)*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        #[inline(never)]
        $visibility $($word)+($($parameters)*) $(-> $result)? {
            unreachable!()
        }
    )*};
}

mod asynchronous;
pub mod atomic;
#[cfg(not(generation = "v0.1"))]
pub mod constant;
pub mod debug;
pub mod disjoint;
#[cfg(generation = "latest")]
pub mod float;
#[doc(hidden)]
pub mod printing;
pub mod shared;
pub mod thread;
#[cfg(generation = "latest")]
pub mod uniform;
#[cfg(generation = "latest")]
pub mod view;
pub mod warp;

pub use asynchronous::*;
pub use barrier::Barrier;
#[cfg(not(generation = "v0.1"))]
pub use constant::{ConstantMemory, ConstantMemoryValue};
pub use disjoint::DisjointSlice;
pub use fence::*;
pub use shared::{DynamicSharedArray, SharedArray};
pub use thread::*;
pub use tma::TmaDescriptor;
#[cfg(generation = "latest")]
pub use {disjoint::SpaceLayout, uniform::Uniform, view::*};

pub mod fence {
    stubs! {
        pub fn threadfence_block();
        pub fn threadfence();
        pub fn threadfence_system();
    }
}

pub mod barrier {
    #[repr(C, align(8))]
    #[derive(Clone, Copy)]
    pub struct Barrier(u64);

    impl Barrier {
        pub const UNINIT: Self = Barrier(0);
    }

    stubs! {
        pub unsafe fn mbarrier_init(barrier: *mut Barrier, arrivals: u32);
        pub unsafe fn mbarrier_arrive(barrier: *const Barrier) -> u64;
        pub unsafe fn mbarrier_test_wait(barrier: *const Barrier, token: u64) -> bool;
        pub unsafe fn mbarrier_inval(barrier: *mut Barrier);
        pub unsafe fn mbarrier_try_wait(barrier: *const Barrier, token: u64) -> bool;
        pub unsafe fn mbarrier_try_wait_parity(barrier: *const Barrier, parity: u32) -> bool;
        pub unsafe fn mbarrier_arrive_expect_tx(barrier: *const Barrier, unused: u32, bytes: u32) -> u64;
        pub unsafe fn mbarrier_arrive_cluster(address: u64);
        pub unsafe fn fence_proxy_async_shared_cta();
        pub unsafe fn nanosleep(nanoseconds: u32);
    }

    pub unsafe fn mbarrier_wait(barrier: *const Barrier, token: u64) {
        while !mbarrier_test_wait(barrier, token) {}
    }

    pub unsafe fn mbarrier_arrive_and_wait(barrier: *const Barrier) {
        mbarrier_wait(barrier, mbarrier_arrive(barrier));
    }
}

pub mod grid {
    use crate::atomic::{AtomicOrdering, DeviceAtomicU32};
    use crate::thread::*;

    stubs! {
        pub fn envreg1() -> u32;
        pub fn envreg2() -> u32;
    }

    /// The driver leaves the address of two words in these registers, and the second counts arrivals.
    /// Together the blocks add 2^31 to it, so its top bit flips when the last one arrives.
    pub fn sync() {
        sync_threads();
        if threadIdx_x() + threadIdx_y() + threadIdx_z() == 0 {
            let words = (u64::from(envreg1()) << 32 | u64::from(envreg2())) as *mut u32;
            let arrivals = unsafe { DeviceAtomicU32::from_ptr(words.add(1)) };
            let others = gridDim_x() * gridDim_y() * gridDim_z() - 1;
            let share = if blockIdx_x() + blockIdx_y() + blockIdx_z() == 0 { (1 << 31) - others } else { 1 };
            let phase = arrivals.fetch_add(share, AtomicOrdering::Release) >> 31;
            while arrivals.load(AtomicOrdering::Acquire) >> 31 == phase {}
        }
        sync_threads();
    }
}
