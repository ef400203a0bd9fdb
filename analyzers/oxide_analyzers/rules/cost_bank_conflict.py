from collections.abc import Iterator

from oxide_analyzers.cost.counters import AccessPattern
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, CountedAccess, PadRows, cost
from oxide_analyzers.rules.cures import Cure
from oxide_analyzers.rules.thread_strides import distance, lane_step, region_name

_LEAST_EXCESS = 1.5
_SHORTEST_ROW_BYTES = 64


@cost("cost-bank-conflict", needs=SourceDetail.ATTRIBUTES)
def cost_bank_conflict(kernel: CompiledKernel) -> Iterator[CostHint]:
    """Threads of a warp access different words in one bank of shared memory.

    Shared memory has 32 banks, and each word of 4 bytes is in the bank after that of the word before. A bank serves
    one word in a *wavefront*, so a column of a tile that is 32 words wide takes 32 of them. Make each row one
    element longer. A quick fix does that for a `SharedArray` that the kernel declares and only indexes.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    #[launch_contract(domain = 2, block = (32, 32, 1))]
    pub fn transpose_tiles(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, { 32 * 32 }> = SharedArray::UNINIT;
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let tile = thread::blockIdx_y() * thread::gridDim_x() + thread::blockIdx_x();
        let at = tile as usize * 1024 + y * 32 + x;
        unsafe { TILE[y * 32 + x] = input[at] };
        thread::sync_threads();
        if at < out.len() {
            unsafe { *out.get_unchecked_mut(at) = TILE[x * 32 + y] };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    #[launch_contract(domain = 2, block = (32, 32, 1))]
    pub fn transpose_tiles(input: &[f32], mut out: DisjointSlice<f32>) {
        static mut TILE: SharedArray<f32, { 32 * 33 }> = SharedArray::UNINIT;
        let (x, y) = (thread::threadIdx_x() as usize, thread::threadIdx_y() as usize);
        let tile = thread::blockIdx_y() * thread::gridDim_x() + thread::blockIdx_x();
        let at = tile as usize * 1024 + y * 32 + x;
        unsafe { TILE[y * 33 + x] = input[at] };
        thread::sync_threads();
        if at < out.len() {
            unsafe { *out.get_unchecked_mut(at) = TILE[x * 33 + y] };
        }
    }
    ```
    """
    for access in kernel.accesses:
        pattern = access.pattern
        if pattern.space is not StateSpace.SHARED or pattern.depends_on_data or pattern.is_atomic:
            continue
        if pattern.transactions >= _LEAST_EXCESS * pattern.ideal_transactions > 0:
            yield _hint(kernel, access)


def _hint(kernel: CompiledKernel, access: CountedAccess) -> CostHint:
    pattern = access.pattern
    wavefronts = pattern.transactions / pattern.requests
    ideal = pattern.ideal_transactions / pattern.requests
    step = lane_step(pattern)
    if step is None or step <= pattern.size:
        reason = f"a warp's threads share banks of {region_name(pattern)}"
    else:
        reason = f"{distance(kernel, access, step)}, so they share banks"
    message = f"{wavefronts:.0f} wavefronts per request, where {ideal:.0f} would do: {reason}"

    cure = Cure(ideal_accesses=frozenset({access.instruction.line}))
    if step is not None and pattern.size < step < _SHORTEST_ROW_BYTES:
        return CostHint(access.instruction, message, cure, "Give neighbouring threads neighbouring elements")
    if step is None or step <= pattern.size:
        return CostHint(access.instruction, message, cure, "Pad the rows, so that each starts in another bank")
    return CostHint(access.instruction, message, cure, "Pad each row by one element", _padding(pattern, step))


def _padding(pattern: AccessPattern, row_bytes: int) -> PadRows | None:
    if pattern.region is None:
        return None
    return PadRows(pattern.region, row_bytes // (pattern.element_size or pattern.size))
