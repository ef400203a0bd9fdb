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

pub mod atomic;
pub mod disjoint;
#[cfg(generation = "latest")]
pub mod float;
pub mod shared;
pub mod thread;
#[cfg(generation = "latest")]
pub mod uniform;
#[cfg(generation = "latest")]
pub mod view;
pub mod warp;

pub use barrier::Barrier;
pub use disjoint::DisjointSlice;
pub use fence::*;
pub use shared::{DynamicSharedArray, SharedArray};
pub use thread::*;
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
    }

    pub unsafe fn mbarrier_wait(barrier: *const Barrier, token: u64) {
        while !mbarrier_test_wait(barrier, token) {}
    }

    pub unsafe fn mbarrier_arrive_and_wait(barrier: *const Barrier) {
        mbarrier_wait(barrier, mbarrier_arrive(barrier));
    }
}

pub mod debug {
    stubs! {
        pub fn clock() -> u32;
        pub fn clock64() -> u64;
        pub fn globaltimer() -> u64;
        pub fn trap() -> !;
        pub fn breakpoint();
    }
}

#[macro_export]
macro_rules! gpu_assert {
    ($holds:expr $(, $message:expr)? $(,)?) => {
        match $holds {
            true => {}
            false => $crate::debug::trap(),
        }
    };
}
