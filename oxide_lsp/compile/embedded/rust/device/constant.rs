//! Constant memory, which the host fills.

use core::cell::UnsafeCell;

pub unsafe trait ConstantMemoryValue: Copy {}

macro_rules! values {
    ($($value:ty)*) => {$(unsafe impl ConstantMemoryValue for $value {})*};
}

values!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

unsafe impl<T: ConstantMemoryValue, const N: usize> ConstantMemoryValue for [T; N] {}

#[repr(transparent)]
pub struct ConstantMemory<T>(UnsafeCell<T>);

unsafe impl<T> Sync for ConstantMemory<T> {}

impl<T: Copy> ConstantMemory<T> {
    pub const UNINIT: Self = ConstantMemory(UnsafeCell::new(unsafe { core::mem::zeroed() }));

    pub fn get(&self) -> T {
        *self.get_ref()
    }

    pub fn get_ref(&self) -> &T {
        unsafe { &*self.0.get() }
    }
}
