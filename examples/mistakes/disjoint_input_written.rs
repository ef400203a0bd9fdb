//! A mistake: `disjoint-input-written`.
//!
//! A `&[T]` parameter is written through a cast pointer.

use cuda_device::*;

#[kernel]
pub fn count(total: &[u32]) {
    let total = unsafe { atomic::DeviceAtomicU32::from_ptr(total.as_ptr() as *mut u32) };
    total.fetch_add(1, atomic::AtomicOrdering::Relaxed);
}
