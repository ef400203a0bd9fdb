//! A mistake: `disjoint-unrewritten-index`.
//!
//! An index function is called where the kernel macros do not rewrite it.

use cuda_device::*;

fn own_position() -> usize {
    thread::index_1d().get()
}

#[cuda_module]
mod kernels {
    use super::*;

    #[kernel]
    pub unsafe fn clear(out: *mut f32) {
        unsafe { *out.add(own_position()) = 0.0 };
    }
}
