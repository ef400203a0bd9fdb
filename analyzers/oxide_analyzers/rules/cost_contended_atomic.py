from collections.abc import Iterator

from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, CountedAccess, cost
from oxide_analyzers.rules.cures import Cure
from oxide_analyzers.rules.thread_strides import region_name

_LEAST_LANES_ON_AN_ADDRESS = 4


@cost("cost-contended-atomic", needs=SourceDetail.ATTRIBUTES)
def cost_contended_atomic(kernel: CompiledKernel) -> Iterator[CostHint]:
    """Many threads update one address atomically, so they take turns.

    Combine the values of a warp with shuffles, or those of a block in shared memory, and let one thread make
    the update. Addresses that the data decide get no hint, because the estimate makes its data up.

    ```rust bad
    use cuda_device::atomic::{AtomicOrdering, DeviceAtomicF32};
    use cuda_device::*;

    #[kernel]
    pub fn sum(values: &[f32], total: *mut f32) {
        let value = values.get(thread::index_1d().get()).copied().unwrap_or(0.0);
        unsafe { DeviceAtomicF32::from_ptr(total) }.fetch_add(value, AtomicOrdering::Relaxed);
    }
    ```

    ```rust good
    use cuda_device::atomic::{AtomicOrdering, DeviceAtomicF32};
    use cuda_device::*;

    #[kernel]
    pub fn sum(values: &[f32], total: *mut f32) {
        let mut value = values.get(thread::index_1d().get()).copied().unwrap_or(0.0);
        for distance in [16, 8, 4, 2, 1] {
            value += warp::shuffle_down_f32(value, distance);
        }
        if warp::lane_id() == 0 {
            unsafe { DeviceAtomicF32::from_ptr(total) }.fetch_add(value, AtomicOrdering::Relaxed);
        }
    }
    ```
    """
    for access in kernel.accesses:
        if access.pattern.is_atomic and not access.pattern.depends_on_data:
            yield from _hint_if_contended(access)


def _hint_if_contended(access: CountedAccess) -> Iterator[CostHint]:
    pattern = access.pattern
    offsets = [offset for offset in pattern.warp_offsets if offset is not None]
    lanes = max(map(offsets.count, offsets), default=0)
    if lanes < _LEAST_LANES_ON_AN_ADDRESS:
        return
    message = f"{lanes} threads of each warp update one address in {region_name(pattern)}, and take turns"
    within = "a warp" if pattern.space is StateSpace.SHARED else "a warp or a block"
    advice = f"Reduce within {within} first, and let one thread make the update"
    yield CostHint(access.instruction, message, Cure(combined_atomics=frozenset({access.instruction.line})), advice)
