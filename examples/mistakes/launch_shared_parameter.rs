//! A mistake: `launch-shared-parameter`.
//!
//! A kernel's parameter points to a type that lives in shared memory.

use cuda_device::*;

#[kernel]
pub unsafe fn prepare(gate: *mut Barrier) {
    if thread::threadIdx_x() == 0 {
        unsafe { barrier::mbarrier_init(gate, thread::blockDim_x()) };
    }
}
