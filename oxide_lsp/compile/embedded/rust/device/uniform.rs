//! A value that all threads of a launch agree on.

use crate::thread;

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Uniform<T>(T);

impl<T> Uniform<T> {
    pub const unsafe fn new_unchecked(agreed: T) -> Self {
        Uniform(agreed)
    }
}

impl<T: Copy> Uniform<T> {
    pub const fn get(&self) -> T {
        self.0
    }
}

macro_rules! lifted {
    ($($name:ident)*) => {$(
        pub fn $name(self, right: Self) -> Self {
            Uniform(u32::$name(self.0, right.0))
        }
    )*};
}

impl Uniform<u32> {
    lifted!(wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub min max);

    pub const fn wrapping_add_const<const C: u32>(self) -> Self {
        Uniform(C.wrapping_add(self.0))
    }

    pub const fn wrapping_mul_const<const C: u32>(self) -> Self {
        Uniform(C.wrapping_mul(self.0))
    }
}

macro_rules! sizes {
    ($($name:ident $register:ident),*) => {$(
        pub fn $name() -> Uniform<u32> {
            Uniform(thread::$register())
        }
    )*};
}

sizes!(block_dim_x blockDim_x, block_dim_y blockDim_y, block_dim_z blockDim_z);
sizes!(grid_dim_x gridDim_x, grid_dim_y gridDim_y, grid_dim_z gridDim_z);
