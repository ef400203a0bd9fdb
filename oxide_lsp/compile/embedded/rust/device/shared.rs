//! Shared memory. A `SharedArray` has no size of its own: lowering gives its static one.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

#[derive(Clone, Copy)]
pub struct SharedArray<T, const N: usize, const ALIGN: usize = 0>(PhantomData<*mut T>);

impl<T, const N: usize, const ALIGN: usize> SharedArray<T, N, ALIGN> {
    pub const UNINIT: Self = SharedArray(PhantomData);

    pub const fn len() -> usize {
        N
    }

    pub const fn is_empty() -> bool {
        Self::len() == 0
    }

    pub const fn alignment() -> usize {
        ALIGN
    }

    stubs! {
        pub fn as_ptr(&self) -> *const T;
        pub fn as_mut_ptr(&mut self) -> *mut T;
        pub unsafe fn as_raw_mut_ptr(array: *mut Self) -> *mut T;
    }
}

impl<T, const N: usize, const ALIGN: usize> Index<usize> for SharedArray<T, N, ALIGN> {
    type Output = T;

    stubs! { fn index(&self, position: usize) -> &T; }
}

impl<T, const N: usize, const ALIGN: usize> IndexMut<usize> for SharedArray<T, N, ALIGN> {
    stubs! { fn index_mut(&mut self, position: usize) -> &mut T; }
}

#[derive(Clone, Copy)]
pub struct DynamicSharedArray<T, const ALIGN: usize = 16>(PhantomData<*mut T>);

impl<T, const ALIGN: usize> DynamicSharedArray<T, ALIGN> {
    pub const fn alignment() -> usize {
        ALIGN
    }

    stubs! {
        pub fn get() -> *mut T;
        pub fn get_raw() -> *mut u8;
        pub fn offset(bytes: usize) -> *mut T;
    }
}

stubs! {
    pub unsafe fn cvta_generic_to_shared_offset(address: *const u8) -> u64;
    pub fn dynamic_smem_size() -> u32;
    pub fn total_smem_size() -> u32;
}
