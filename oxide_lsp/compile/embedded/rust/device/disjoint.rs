//! A slice that each thread may write one element of. Its layout is the kernel's parameter list.

use crate::thread::*;
use core::marker::PhantomData;

#[cfg(generation = "v0.1")]
#[repr(C)]
pub struct DisjointSlice<'a, T> {
    start: *mut T,
    count: usize,
    width: (),
    borrow: PhantomData<&'a mut T>,
}

#[cfg(not(generation = "v0.1"))]
#[repr(C)]
pub struct DisjointSlice<'a, T, IndexSpace: SpaceLayout = Index1D> {
    start: *mut T,
    count: usize,
    pub(crate) width: IndexSpace::Data,
    borrow: PhantomData<&'a mut T>,
}

/// What a slice carries besides its pointer and length: a row width, or nothing.
pub trait SpaceLayout {
    type Data: Copy;
}

macro_rules! constructors {
    () => {
        pub unsafe fn from_raw_parts(start: *mut T, count: usize) -> Self {
            Self { start, count, width: (), borrow: PhantomData }
        }

        pub unsafe fn from_mut_slice(slice: &'a mut [T]) -> Self {
            Self::from_raw_parts(slice.as_mut_ptr(), slice.len())
        }
    };
}

macro_rules! in_every_generation {
    ($($space:ident)?) => {
        unsafe impl<T: Send, $($space: SpaceLayout)?> Send for DisjointSlice<'_, T, $($space)?> {}

        impl<T, $($space: SpaceLayout)?> DisjointSlice<'_, T, $($space)?> {
            pub fn len(&self) -> usize {
                self.count
            }

            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            pub fn as_mut_ptr(&mut self) -> *mut T {
                self.start
            }

            pub unsafe fn get_unchecked_mut(&mut self, position: usize) -> &mut T {
                &mut *self.start.add(position)
            }

            pub(crate) fn checked(&mut self, position: usize) -> Option<&mut T> {
                if position >= self.count { None } else { Some(unsafe { self.get_unchecked_mut(position) }) }
            }
        }
    };
}

#[cfg(generation = "v0.1")]
mod copyable {
    use super::*;

    in_every_generation!();

    impl<'a, T> DisjointSlice<'a, T> {
        constructors!();

        pub fn get_mut(&mut self, index: ThreadIndex) -> Option<&mut T> {
            self.checked(index.get())
        }
    }
}

#[cfg(not(generation = "v0.1"))]
mod spaced {
    use super::*;

    in_every_generation!(IndexSpace);

    impl SpaceLayout for Index1D {
        type Data = ();
    }

    impl<const ROW_STRIDE: usize> SpaceLayout for Index2D<ROW_STRIDE> {
        type Data = ();
    }

    impl SpaceLayout for Runtime2DIndex {
        #[cfg(generation = "v0.2")]
        type Data = ();
        #[cfg(generation = "latest")]
        type Data = u32;
    }

    impl<'a, T, IndexSpace: SpaceLayout<Data = ()>> DisjointSlice<'a, T, IndexSpace> {
        constructors!();
    }

    impl<T, IndexSpace: SpaceLayout + FlatIndexSpace> DisjointSlice<'_, T, IndexSpace> {
        pub fn get_mut(&mut self, index: ThreadIndex<'_, IndexSpace>) -> Option<&mut T> {
            self.checked(index.get())
        }
    }

    impl<T, IndexSpace: SpaceLayout + IndexFormula> DisjointSlice<'_, T, IndexSpace> {
        pub fn get_mut_indexed<'kernel>(&mut self) -> Option<(&mut T, ThreadIndex<'kernel, IndexSpace>)> {
            let index = IndexSpace::own()?;
            Some((self.checked(index.get())?, index))
        }
    }
}

#[cfg(generation = "latest")]
mod latest {
    use super::*;

    impl SpaceLayout for WarpIndex {
        type Data = ();
    }

    impl<T, IndexSpace: SpaceLayout> DisjointSlice<'_, T, IndexSpace> {
        pub unsafe fn from_raw_parts_with_space(start: *mut T, count: usize, width: IndexSpace::Data) -> Self {
            Self { start, count, width, borrow: PhantomData }
        }
    }

    impl<T, IndexSpace: SpaceLayout<Data = u32>> DisjointSlice<'_, T, IndexSpace> {
        pub fn row_width(&self) -> u32 {
            self.width
        }
    }

    impl<T> DisjointSlice<'_, T, Runtime2DIndex> {
        pub fn get_mut(&mut self, index: ThreadIndex<'_, Runtime2DIndex>) -> Option<&mut T> {
            let width = self.width as usize;
            self.checked(index.row() * width + index.col()).filter(|_| index.col() < width)
        }
    }
}
