//! Thread ids, and the indices that prove a thread owns an element.

use core::marker::PhantomData;

stubs! {
    pub fn threadIdx_x() -> u32;
    pub fn threadIdx_y() -> u32;
    pub fn threadIdx_z() -> u32;
    pub fn blockIdx_x() -> u32;
    pub fn blockIdx_y() -> u32;
    pub fn blockIdx_z() -> u32;
    pub fn blockDim_x() -> u32;
    pub fn blockDim_y() -> u32;
    pub fn blockDim_z() -> u32;
    pub fn gridDim_x() -> u32;
    pub fn gridDim_y() -> u32;
    pub fn gridDim_z() -> u32;
    pub fn smid() -> u32;
    pub fn nsmid() -> u32;
    pub fn gridid() -> u64;
    pub fn sync_threads();
    /// For our `cuda_std`.
    pub fn __sync_threads_count(vote: u32) -> u32;
    /// The `domain` of the kernel's launch contract, or 0.
    pub fn __contract_domain() -> u8;
}

// The attribute macros leave calls of these in a function, for lowering to find.

#[inline(never)]
pub fn __unchecked_indexing_config<const ENABLED: bool>() {}

#[inline(never)]
pub fn __unroll_config<const FACTOR: u32>() {}

/// The same for a factor that depends on generic parameters, which stable Rust allows only as an argument.
#[inline(never)]
pub fn __unroll_factor_config(factor: u32) {}

#[inline(never)]
pub fn __nounroll_config() {}

fn along(block: u32, size: u32, thread: u32) -> usize {
    if cfg!(generation = "v0.1") {
        block.wrapping_mul(size).wrapping_add(thread) as usize
    } else {
        block as usize * size as usize + thread as usize
    }
}

pub fn index_2d_col() -> usize {
    along(blockIdx_x(), blockDim_x(), threadIdx_x())
}

pub fn index_2d_row() -> usize {
    along(blockIdx_y(), blockDim_y(), threadIdx_y())
}

/// Whether an index of this rank is valid. Only the latest generation asks, and a contract answers for it.
fn launch_fits(rank: u8) -> bool {
    if !cfg!(generation = "latest") {
        return true;
    }
    let domain = __contract_domain();
    let flat_y = rank > 1 || domain == 1 || (blockDim_y() == 1 && gridDim_y() == 1);
    let flat_z = domain == 1 || domain == 2 || (blockDim_z() == 1 && gridDim_z() == 1);
    flat_y && flat_z
}

fn cell(stride: usize) -> Option<usize> {
    let column = index_2d_col();
    if launch_fits(2) && column < stride { Some(index_2d_row() * stride + column) } else { None }
}

#[cfg(generation = "v0.1")]
pub use copyable::*;
#[cfg(not(generation = "v0.1"))]
pub use spaced::*;

#[cfg(generation = "v0.1")]
mod copyable {
    #[derive(Clone, Copy, Debug)]
    pub struct ThreadIndex(usize);

    impl ThreadIndex {
        pub fn get(self) -> usize {
            self.0
        }

        pub fn in_bounds(self, len: usize) -> bool {
            self.get() < len
        }
    }

    pub fn index_1d() -> ThreadIndex {
        ThreadIndex(super::index_2d_col())
    }

    pub fn index_2d(row_stride: usize) -> Option<ThreadIndex> {
        super::cell(row_stride).map(ThreadIndex)
    }
}

/// Makes a type neither `Send` nor `Sync`, and ties it to the kernel's run.
type Local<'kernel, T = ()> = PhantomData<(&'kernel (), *mut T)>;

#[cfg(not(generation = "v0.1"))]
mod spaced {
    use super::*;

    #[derive(Debug)]
    pub enum Index1D {}
    #[derive(Debug)]
    pub enum Index2D<const ROW_STRIDE: usize> {}
    #[derive(Debug)]
    pub enum Runtime2DIndex {}

    /// A space in which an index is one number.
    pub trait FlatIndexSpace {}
    impl FlatIndexSpace for Index1D {}
    impl<const ROW_STRIDE: usize> FlatIndexSpace for Index2D<ROW_STRIDE> {}
    #[cfg(generation = "v0.2")]
    impl FlatIndexSpace for Runtime2DIndex {}

    /// A space whose type alone says which element a thread owns.
    pub trait IndexFormula: FlatIndexSpace + Sized {
        fn own<'kernel>() -> Option<ThreadIndex<'kernel, Self>>;
    }

    impl IndexFormula for Index1D {
        fn own<'kernel>() -> Option<ThreadIndex<'kernel, Self>> {
            launch_fits(1).then(index_1d)
        }
    }

    impl<const ROW_STRIDE: usize> IndexFormula for Index2D<ROW_STRIDE> {
        fn own<'kernel>() -> Option<ThreadIndex<'kernel, Self>> {
            index_2d()
        }
    }

    #[derive(Debug)]
    pub struct ThreadIndex<'kernel, IndexSpace = Index1D>(pub(crate) usize, Local<'kernel, IndexSpace>);

    pub(crate) fn owning<'kernel, IndexSpace>(position: usize) -> ThreadIndex<'kernel, IndexSpace> {
        ThreadIndex(position, PhantomData)
    }

    impl<IndexSpace: FlatIndexSpace> ThreadIndex<'_, IndexSpace> {
        pub fn get(&self) -> usize {
            self.0
        }

        pub fn in_bounds(&self, len: usize) -> bool {
            self.get() < len
        }
    }

    pub fn index_1d<'kernel>() -> ThreadIndex<'kernel> {
        let position = index_2d_col();
        owning(if launch_fits(1) { position } else { usize::MAX })
    }

    pub fn index_2d<'kernel, const ROW_STRIDE: usize>() -> Option<ThreadIndex<'kernel, Index2D<ROW_STRIDE>>> {
        cell(ROW_STRIDE).map(owning)
    }

    #[cfg(generation = "v0.2")]
    pub unsafe fn index_2d_runtime<'kernel>(row_stride: usize) -> Option<ThreadIndex<'kernel, Runtime2DIndex>> {
        cell(row_stride).map(owning)
    }
}

#[cfg(generation = "latest")]
pub use latest::*;

#[cfg(generation = "latest")]
mod latest {
    use super::*;
    use crate::DisjointSlice;

    #[derive(Debug)]
    pub enum WarpIndex {}
    impl FlatIndexSpace for WarpIndex {}

    impl<IndexSpace> ThreadIndex<'_, IndexSpace> {
        pub fn is_valid(&self) -> bool {
            self.0 < usize::MAX
        }
    }

    /// The row is in the upper half of the number, and the column in the lower.
    impl ThreadIndex<'_, Runtime2DIndex> {
        pub fn row(&self) -> usize {
            self.0 >> 32
        }

        pub fn col(&self) -> usize {
            self.0 as u32 as usize
        }
    }

    pub fn index_2d_runtime<'kernel, T>(
        slice: &DisjointSlice<'_, T, Runtime2DIndex>,
    ) -> Option<ThreadIndex<'kernel, Runtime2DIndex>> {
        cell(slice.row_width() as usize).map(|_| owning(index_2d_row() << 32 | index_2d_col()))
    }

    pub fn warp_index<'kernel>() -> Option<ThreadIndex<'kernel, WarpIndex>> {
        let leads = launch_fits(1) && crate::warp::lane_id() == 0;
        leads.then(|| owning(along(blockIdx_x(), blockDim_x().div_ceil(32), crate::warp::warp_id())))
    }

    /// What `#[kernel(launch_context = name)]` binds.
    pub struct LaunchContext<'kernel>(Local<'kernel>);
    pub const __LAUNCH_CONTEXT: &LaunchContext<'static> = &LaunchContext(PhantomData);

    #[derive(Debug)]
    pub struct ThreadIndex32<'kernel>(u32, Local<'kernel>);

    impl ThreadIndex32<'_> {
        pub fn get(&self) -> u32 {
            self.0
        }
    }

    #[derive(Debug)]
    pub struct ThreadCoord2D32<'kernel>(u32, u32, Local<'kernel>);

    impl ThreadCoord2D32<'_> {
        pub fn row(&self) -> u32 {
            self.0
        }

        pub fn col(&self) -> u32 {
            self.1
        }
    }

    pub fn index_1d_u32<'kernel>(_: &'kernel LaunchContext<'kernel>) -> ThreadIndex32<'kernel> {
        ThreadIndex32(index_2d_col() as u32, PhantomData)
    }

    pub fn coord_2d_u32<'kernel>(_: &'kernel LaunchContext<'kernel>) -> ThreadCoord2D32<'kernel> {
        ThreadCoord2D32(index_2d_row() as u32, index_2d_col() as u32, PhantomData)
    }
}
