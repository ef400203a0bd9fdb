//! Views that check their bounds once, and then index without checks.

use crate::disjoint::{DisjointSlice, SpaceLayout};
use crate::thread::{self, ThreadCoord2D32, ThreadIndex32};
use core::slice;

pub enum LinearTiles<const N: usize> {}
pub enum RowMajorTiles<const ROWS: usize, const COLS: usize, const ROW_STRIDE: usize> {}
pub enum RuntimeRowMajorTiles<const ROWS: usize, const COLS: usize> {}

impl<const N: usize> SpaceLayout for LinearTiles<N> {
    type Data = ();
}

impl<const R: usize, const C: usize, const S: usize> SpaceLayout for RowMajorTiles<R, C, S> {
    type Data = ();
}

impl<const R: usize, const C: usize> SpaceLayout for RuntimeRowMajorTiles<R, C> {
    type Data = u32;
}

/// `len` and `is_empty`, for a view whose length is this expression.
macro_rules! sized {
    ($view:ident => $count:expr) => {
        pub const fn len(&$view) -> u32 {
            ($count) as u32
        }

        pub const fn is_empty(&self) -> bool {
            self.len() == 0
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalIndex32<const N: usize>(u32);

impl<const N: usize> LocalIndex32<N> {
    pub const fn new(position: u32) -> Option<Self> {
        if (position as usize) < N { Some(Self(position)) } else { None }
    }

    pub const fn constant<const I: u32>() -> Self {
        const { Self::new(I).expect("the index is outside the view") }
    }

    pub const fn get(&self) -> u32 {
        self.0
    }
}

pub struct InBounds32<'a, T>(&'a T);
pub struct InBoundsMut32<'a, T>(&'a mut T);

macro_rules! readable {
    ($($element:ident)*) => {$(
        impl<T> $element<'_, T> {
            pub fn get(&self) -> &T {
                self.0
            }

            pub fn read(&self) -> T where T: Copy {
                *self.0
            }
        }
    )*};
}

readable!(InBounds32 InBoundsMut32);

impl<T> InBoundsMut32<'_, T> {
    pub fn get_mut(&mut self) -> &mut T {
        self.0
    }

    pub fn write(&mut self, replacement: T) {
        *self.0 = replacement;
    }
}

macro_rules! fixed_views {
    ($($view:ident $element:ident $pick:ident $($mutable:ident)?),*) => {$(
        pub struct $view<'a, T, const N: usize>(&'a $($mutable)? [T; N]);

        impl<'a, T, const N: usize> $view<'a, T, N> {
            pub fn from_slice(whole: &'a $($mutable)? [T]) -> Option<Self> {
                whole.try_into().ok().filter(|_| N > 0).map(Self)
            }

            pub fn at(&$($mutable)? self, position: LocalIndex32<N>) -> $element<'_, T> {
                $element(unsafe { self.0.$pick(position.0 as usize) })
            }

            pub fn at_const<const I: u32>(&$($mutable)? self) -> $element<'_, T> {
                self.at(LocalIndex32::constant::<I>())
            }

            sized!(self => N);
        }
    )*};
}

fixed_views!(StaticView32 InBounds32 get_unchecked, StaticViewMut32 InBoundsMut32 get_unchecked_mut mut);

pub struct RuntimeViewMut32<'a, T>(&'a mut [T]);

impl<T> RuntimeViewMut32<'_, T> {
    pub fn at(&mut self, position: u32) -> Option<InBoundsMut32<'_, T>> {
        self.0.get_mut(position as usize).map(InBoundsMut32)
    }

    sized!(self => self.0.len());
}

pub enum ThreadRunMut32<'a, T, const N: usize> {
    Full(StaticViewMut32<'a, T, N>),
    Clipped(RuntimeViewMut32<'a, T>),
}

impl<T, const N: usize> ThreadRunMut32<'_, T, N> {
    pub fn is_clipped(&self) -> bool {
        !matches!(self, Self::Full(_))
    }

    pub fn at(&mut self, position: u32) -> Option<InBoundsMut32<'_, T>> {
        match self {
            Self::Full(view) => Some(view.at(LocalIndex32::new(position)?)),
            Self::Clipped(view) => view.at(position),
        }
    }

    sized!(self => match self {
        Self::Full(view) => view.len(),
        Self::Clipped(view) => view.len(),
    });
}

pub struct RuntimeTileMut32<'a, T, const ROWS: usize, const COLS: usize>(&'a mut [T], u32);
pub struct StaticTileMut32<'a, T, const ROWS: usize, const COLS: usize, const ROW_STRIDE: usize>(&'a mut [T], u32);

macro_rules! tile {
    () => {
        pub fn at(&mut self, row: LocalIndex32<ROWS>, col: LocalIndex32<COLS>) -> InBoundsMut32<'_, T> {
            let position = row.0 as usize * self.1 as usize + col.0 as usize;
            InBoundsMut32(unsafe { self.0.get_unchecked_mut(position) })
        }

        pub fn at_const<const ROW: u32, const COL: u32>(&mut self) -> InBoundsMut32<'_, T> {
            self.at(LocalIndex32::constant::<ROW>(), LocalIndex32::constant::<COL>())
        }

        pub const fn rows(&self) -> u32 {
            ROWS as u32
        }

        pub const fn cols(&self) -> u32 {
            COLS as u32
        }
    };
}

impl<T, const ROWS: usize, const COLS: usize, const S: usize> StaticTileMut32<'_, T, ROWS, COLS, S> {
    tile!();
}

impl<T, const ROWS: usize, const COLS: usize> RuntimeTileMut32<'_, T, ROWS, COLS> {
    tile!();

    pub const fn stride(&self) -> u32 {
        self.1
    }
}

impl<T, IndexSpace: SpaceLayout> DisjointSlice<'_, T, IndexSpace> {
    fn whole(&mut self) -> &mut [T] {
        unsafe { slice::from_raw_parts_mut(self.as_mut_ptr(), self.len()) }
    }

    /// The elements from a tile's first to its last.
    fn tile(&mut self, at: ThreadCoord2D32<'_>, rows: usize, cols: usize, stride: usize) -> Option<&mut [T]> {
        let (top, left) = (at.row() as usize * rows, at.col() as usize * cols);
        let first = top * stride + left;
        let fits = rows * cols > 0 && left + cols <= stride;
        fits.then(|| self.whole().get_mut(first..first + (rows - 1) * stride + cols))?
    }
}

impl<T> DisjointSlice<'_, T> {
    pub fn element_thread32(&mut self, owner: ThreadIndex32<'_>) -> Option<InBoundsMut32<'_, T>> {
        self.checked(owner.get() as usize).map(InBoundsMut32)
    }
}

impl<'a, T, const N: usize> DisjointSlice<'a, T, LinearTiles<N>> {
    fn run(&mut self, number: u64) -> Option<ThreadRunMut32<'_, T, N>> {
        let rest = self.whole().get_mut(number as usize * N..).filter(|rest| !rest.is_empty())?;
        if rest.len() < N {
            return Some(ThreadRunMut32::Clipped(RuntimeViewMut32(rest)));
        }
        StaticViewMut32::from_slice(&mut rest[..N]).map(ThreadRunMut32::Full)
    }

    pub fn thread_run32(&mut self, owner: ThreadIndex32<'_>) -> Option<ThreadRunMut32<'_, T, N>> {
        self.run(owner.get().into())
    }

    pub fn tile_thread32(&mut self, owner: ThreadIndex32<'_>) -> Option<StaticViewMut32<'_, T, N>> {
        match self.thread_run32(owner)? {
            ThreadRunMut32::Full(view) => Some(view),
            ThreadRunMut32::Clipped(_) => None,
        }
    }

    pub fn grid_stride_runs32(&mut self, owner: ThreadIndex32<'_>) -> GridStrideRuns32<'_, 'a, T, N> {
        let threads = u64::from(thread::gridDim_x()) * u64::from(thread::blockDim_x());
        GridStrideRuns32 { of: self, upcoming: owner.get().into(), threads }
    }
}

pub struct GridStrideRuns32<'slice, 'a, T, const N: usize> {
    of: &'slice mut DisjointSlice<'a, T, LinearTiles<N>>,
    upcoming: u64,
    threads: u64,
}

impl<T, const N: usize> GridStrideRuns32<'_, '_, T, N> {
    pub fn next_run(&mut self) -> Option<ThreadRunMut32<'_, T, N>> {
        self.upcoming += self.threads;
        self.of.run(self.upcoming - self.threads)
    }

    pub const fn period(&self) -> u64 {
        self.threads
    }
}

impl<T, const R: usize, const C: usize, const S: usize> DisjointSlice<'_, T, RowMajorTiles<R, C, S>> {
    pub fn tile_2d32(&mut self, owner: ThreadCoord2D32<'_>) -> Option<StaticTileMut32<'_, T, R, C, S>> {
        Some(StaticTileMut32(self.tile(owner, R, C, S)?, S as u32))
    }
}

impl<T, const R: usize, const C: usize> DisjointSlice<'_, T, RuntimeRowMajorTiles<R, C>> {
    pub fn tile_2d32_rt(&mut self, owner: ThreadCoord2D32<'_>) -> Option<RuntimeTileMut32<'_, T, R, C>> {
        let width = self.row_width();
        Some(RuntimeTileMut32(self.tile(owner, R, C, width as usize)?, width))
    }
}

macro_rules! copyable {
    ($($view:ident)*) => {$(
        impl<T> Copy for $view<'_, T> {}

        impl<T> Clone for $view<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

copyable!(MatrixView32 RowView32 ColView32);

pub struct MatrixView32<'a, T>(&'a [T], u32);

impl<'a, T> MatrixView32<'a, T> {
    pub fn new(elements: &'a [T], stride: u32) -> Self {
        Self(elements, stride)
    }

    pub fn row(&self, number: u32, count: u32) -> Option<RowView32<'a, T>> {
        let first = number as usize * self.1 as usize;
        let from = self.0.get(first..first + count as usize).filter(|_| (1..=self.1).contains(&count))?;
        Some(RowView32 { from, step: 1, count })
    }

    pub fn col(&self, number: u32, count: u32) -> Option<ColView32<'a, T>> {
        let last = count.checked_sub(1)? as usize * self.1 as usize + number as usize;
        let from = self.0.get(number as usize..=last).filter(|_| number < self.1)?;
        Some(ColView32 { from, step: self.1, count })
    }

    pub const fn stride(&self) -> u32 {
        self.1
    }

    pub const fn len(&self) -> usize {
        self.0.len()
    }

    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

macro_rules! lines {
    ($($view:ident $walk:ident),*) => {$(
        pub struct $view<'a, T> {
            from: &'a [T],
            step: u32,
            count: u32,
        }

        impl<'a, T> $view<'a, T> {
            pub const fn empty() -> Self {
                Self { from: &[], step: 0, count: 0 }
            }

            pub fn get(&self, position: u32) -> Option<T> where T: Copy {
                let offset = position as usize * self.step as usize;
                (position < self.count).then(|| unsafe { *self.from.get_unchecked(offset) })
            }

            pub fn iter(&self) -> $walk<'a, T> {
                $walk(*self, 0)
            }

            sized!(self => self.count);
        }

        pub struct $walk<'a, T>($view<'a, T>, u32);

        impl<T: Copy> Iterator for $walk<'_, T> {
            type Item = T;

            fn next(&mut self) -> Option<T> {
                self.0.get(self.1).inspect(|_| self.1 += 1)
            }
        }
    )*};
}

lines!(RowView32 RowViewIter32, ColView32 ColViewIter32);

impl<T> ColView32<'_, T> {
    pub const fn stride(&self) -> u32 {
        self.step
    }
}

impl<'a, T> RowView32<'a, T> {
    pub fn zip_exact(self, column: ColView32<'a, T>) -> Option<ZipView32<'a, T>> {
        (self.count == column.count).then(|| ZipView32(self.iter(), column.iter()))
    }
}

pub struct ZipView32<'a, T>(RowViewIter32<'a, T>, ColViewIter32<'a, T>);

impl<T: Copy> Iterator for ZipView32<'_, T> {
    type Item = (T, T);

    fn next(&mut self) -> Option<(T, T)> {
        self.0.next().zip(self.1.next())
    }
}
