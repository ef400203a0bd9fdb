//! What the device view links besides `cuda-device`.
//!
//! Lowering reads types from the mangled names of the marker functions here, and layouts from
//! the numbers that they return. The crate also stands in for `cuda_host` and `cuda_core`, as far
//! as the kernel macros name them, so that no CUDA toolkit is needed.
#![no_std]
#![feature(min_specialization)]

use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use cuda_device::{Barrier, SharedArray};

#[inline(never)]
pub fn layout<T>() -> u64 {
    const { (size_of::<T>() as u64) << 32 | align_of::<T>() as u64 }
}

/// Parameter `I` of a kernel, from a table of addresses. That avoids the host's calling convention.
#[inline(never)]
pub unsafe fn parameter<T, const I: usize>(table: *const *const u8) -> T {
    keep(layout::<T>());
    T::mark_referent();
    table.add(I).read().cast::<T>().read()
}

/// Shows lowering the layout of what a shared reference points to. A `#[grid_constant]` is passed as that.
trait Referent {
    fn mark_referent();
}

impl<T> Referent for T {
    #[inline(always)]
    default fn mark_referent() {}
}

impl<T> Referent for &T {
    #[inline(never)]
    fn mark_referent() {
        keep(layout::<T>());
    }
}

#[inline(never)]
pub fn keep(_: u64) {}

/// Makes a kernel reachable under a name that lowering looks for.
#[macro_export]
macro_rules! entry {
    ($symbol:literal, $kernel:expr, $($index:literal)*) => {
        const _: () = {
            #[export_name = $symbol]
            unsafe fn __oxide_entry(table: *const *const u8) {
                $kernel($($crate::parameter::<_, $index>(table)),*);
            }
        };
    };
}

/// The type of one parameter of a generic kernel, for rustc to infer.
pub struct Slot<T>(PhantomData<fn(T) -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> Slot<T> {
    pub const NEW: Self = Slot(PhantomData);

    #[inline(always)]
    pub fn tie(self, value: T) -> T {
        value
    }
}

/// Only its type matters: the code around it is compiled and never lowered.
#[inline(never)]
pub fn any<T>() -> T {
    unsafe { core::hint::black_box(core::mem::MaybeUninit::uninit()).assume_init() }
}

/// The shim of an instance that was rebuilt from a launch. Lowering finds it by its number.
#[inline(never)]
pub fn instance<const NUMBER: usize, F: Fn(*const *const u8)>(run: F, table: *const *const u8) {
    run(table)
}

pub struct Static<T>(pub *const T);

impl<T, const N: usize, const ALIGN: usize> Static<SharedArray<T, N, ALIGN>> {
    #[inline(never)]
    pub fn describe(self) {
        keep(layout::<T>());
    }
}

impl<T> Static<T> {
    /// Rust-CUDA's attribute puts a static of any type in shared memory.
    #[inline(never)]
    pub fn whole(self) {
        keep(layout::<T>());
    }
}

impl Static<Barrier> {
    #[inline(never)]
    pub fn describe(self) {
        keep(layout::<Barrier>());
    }
}

/// An inherent method goes before a trait's, so this one is chosen for all other statics.
pub trait NotShared: Sized {
    fn describe(self) {}
}

impl<T> NotShared for Static<T> {}

/// Shows lowering whether a static is shared memory, and of what size.
#[macro_export]
macro_rules! describe {
    ($name:ident, $how:ident) => {
        const _: () = {
            #[used]
            static __OXIDE_DESCRIPTION: fn() = __oxide_describe;

            fn __oxide_describe() {
                use $crate::NotShared;
                $crate::Static(unsafe { core::ptr::addr_of!($name) }).$how()
            }
        };
    };
}

pub trait CudaKernel {
    const PTX_NAME: &'static str;
}

pub trait GenericCudaKernel {
    fn ptx_name() -> &'static str;
}

pub trait DeviceCopy: Copy {}

impl<T: Copy> DeviceCopy for T {}

// These name the instances of generic kernels for the host, which the device view never runs.
pub fn type_id_u128<T: ?Sized>() -> u128 {
    unreachable!()
}

pub fn type_id_u128_of_val<T: ?Sized>(_: &T) -> u128 {
    unreachable!()
}

pub fn __intern_generic_kernel_name(_: &'static str, _: u128) -> &'static str {
    unreachable!()
}
