//! Atomics, for a block, the device or the whole system.

use core::cell::UnsafeCell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AtomicOrdering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

macro_rules! atomics {
    ($value:ty: $($name:ident)*) => {$(
        #[repr(transparent)]
        pub struct $name(UnsafeCell<$value>);

        unsafe impl Sync for $name {}

        impl $name {
            pub const fn new(initial: $value) -> Self {
                Self(UnsafeCell::new(initial))
            }

            pub const unsafe fn from_ptr<'a>(address: *mut $value) -> &'a Self {
                &*address.cast()
            }

            stubs! {
                pub fn load(&self, order: AtomicOrdering) -> $value;
                pub fn store(&self, operand: $value, order: AtomicOrdering);
                pub fn swap(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_add(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_sub(&self, operand: $value, order: AtomicOrdering) -> $value;
            }
        }
    )*};
}

macro_rules! integer_atomics {
    ($value:ty: $($name:ident)*) => {
        atomics!($value: $($name)*);
        $(impl $name {
            stubs! {
                pub fn fetch_and(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_or(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_xor(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_min(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn fetch_max(&self, operand: $value, order: AtomicOrdering) -> $value;
                pub fn compare_exchange_raw(
                    &self, expected: $value, operand: $value, order: AtomicOrdering, failure: AtomicOrdering
                ) -> $value;
            }

            pub fn compare_exchange(
                &self,
                expected: $value,
                operand: $value,
                order: AtomicOrdering,
                failure: AtomicOrdering,
            ) -> Result<$value, $value> {
                match self.compare_exchange_raw(expected, operand, order, failure) {
                    found if found == expected => Ok(found),
                    found => Err(found),
                }
            }
        })*
    };
}

integer_atomics!(u32: BlockAtomicU32 DeviceAtomicU32 SystemAtomicU32);
integer_atomics!(i32: BlockAtomicI32 DeviceAtomicI32 SystemAtomicI32);
integer_atomics!(u64: BlockAtomicU64 DeviceAtomicU64 SystemAtomicU64);
integer_atomics!(i64: BlockAtomicI64 DeviceAtomicI64 SystemAtomicI64);
atomics!(f32: BlockAtomicF32 DeviceAtomicF32 SystemAtomicF32);
atomics!(f64: BlockAtomicF64 DeviceAtomicF64 SystemAtomicF64);
