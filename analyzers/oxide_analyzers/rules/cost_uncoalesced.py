from collections.abc import Iterator
from enum import Enum, auto

from oxide_analyzers.cost.counters import SECTOR_BYTES, AccessPattern
from oxide_analyzers.flow.thread_ids import WARP_SIZE
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.compiled import CompiledKernel, CostHint, CountedAccess, SwapAxes, cost
from oxide_analyzers.rules.cures import Cure
from oxide_analyzers.rules.thread_strides import distance, lane_step, region_name

_LEAST_EXCESS = 1.9
"""A request that only straddles the edges of sectors stays below this many times the ideal."""
_SHORTEST_ROW_BYTES = 128
_VECTOR_BYTES = (4, 8, 16)


class _Cause(Enum):
    WRONG_AXIS = auto()
    TRANSPOSITION = auto()
    STRUCTS = auto()
    SMALL_STRUCTS = auto()
    FEW_ELEMENTS_PER_THREAD = auto()
    ROW_PER_THREAD = auto()
    NARROW_BLOCK = auto()
    SCATTERED = auto()


_ADVICE = {
    _Cause.WRONG_AXIS: "Swap the axes, so that x runs along a row",
    _Cause.TRANSPOSITION: "Go through a tile in shared memory, so that loads and stores both run along rows",
    _Cause.STRUCTS: "Use a structure of arrays",
    _Cause.SMALL_STRUCTS: "Align the element's type to its size, so that one access moves all of it",
    _Cause.FEW_ELEMENTS_PER_THREAD: "Interleave the threads' elements, as in a structure of arrays, or use vectors",
    _Cause.ROW_PER_THREAD: "Use a thread for each element, or a warp for each row",
    _Cause.NARROW_BLOCK: "Make the block wider along x",
    _Cause.SCATTERED: "Give neighbouring threads neighbouring elements",
}


@cost("cost-uncoalesced", needs=SourceDetail.ATTRIBUTES)
def cost_uncoalesced(kernel: CompiledKernel) -> Iterator[CostHint]:
    """The threads of a warp access global memory far apart from each other.

    Memory moves in sectors of 32 bytes. A warp that loads 32 neighbouring `f32` needs 4 of them, and one whose
    threads are a row apart needs 32. Neighbouring threads are those that differ by one in `threadIdx_x`.

    | cause | cure |
    |---|---|
    | the row is on x, and the column on y | swap the axes; a quick fix does it where the blocks are square |
    | loads run along rows and stores along columns, or the reverse | go through a tile in shared memory |
    | each thread takes one field of a struct | a structure of arrays |
    | each thread takes an element of 4, 8 or 16 bytes in pieces | align its type, as with `#[repr(align(16))]` |
    | each thread walks along a row | a thread for each element, or a warp for each row |

    Addresses that the data decide get no hint, because the estimate makes its data up. Nor does an index such as
    `row * row_stride + col * col_stride`, unless the host code gives the strides.

    ```rust bad
    use cuda_device::*;

    #[kernel]
    #[launch_contract(domain = 2, block = (16, 16, 1))]
    pub fn double(n: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::blockIdx_x() * 16 + thread::threadIdx_x();
        let col = thread::blockIdx_y() * 16 + thread::threadIdx_y();
        let at = row as usize * n as usize + col as usize;
        if row < n && col < n && at < out.len() {
            unsafe { *out.get_unchecked_mut(at) = 2.0 * input[at] };
        }
    }
    ```

    ```rust good
    use cuda_device::*;

    #[kernel]
    #[launch_contract(domain = 2, block = (16, 16, 1))]
    pub fn double(n: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        let row = thread::blockIdx_y() * 16 + thread::threadIdx_y();
        let col = thread::blockIdx_x() * 16 + thread::threadIdx_x();
        let at = row as usize * n as usize + col as usize;
        if row < n && col < n && at < out.len() {
            unsafe { *out.get_unchecked_mut(at) = 2.0 * input[at] };
        }
    }
    ```
    """
    in_global = (access for access in kernel.accesses if access.pattern.space is StateSpace.GLOBAL)
    accesses = [access for access in in_global if access.pattern.region not in kernel.launch.made_up_layouts]
    patterns = [access.pattern for access in accesses]
    swapping_helps = kernel.launch.block[1] > 1 and _is_better_swapped(patterns)
    for access in accesses:
        pattern = access.pattern
        if pattern.depends_on_data or not _is_wasteful(pattern):
            continue
        cause = _Cause.WRONG_AXIS if swapping_helps else _cause_of(pattern, patterns, kernel.launch.block[0])
        rewrite = SwapAxes() if swapping_helps else None
        shares_rows = cause is _Cause.ROW_PER_THREAD and _walks_far(pattern, kernel.launch.warps)
        cure = Cure(ideal_accesses=frozenset({access.instruction.line}), shares_rows=shares_rows)
        yield CostHint(access.instruction, _message(kernel, access), cure, _ADVICE[cause], rewrite)


def _is_wasteful(pattern: AccessPattern) -> bool:
    return pattern.transactions >= _LEAST_EXCESS * pattern.ideal_transactions > 0


def _walks_far(pattern: AccessPattern, warps: int) -> bool:
    """Whether a thread makes an access so often that a warp could share those among its lanes."""
    return pattern.requests >= WARP_SIZE * warps


def _is_better_swapped(patterns: list[AccessPattern]) -> bool:
    sectors_now = sum(pattern.transactions for pattern in patterns)
    return 2 * sum(map(_sectors_if_swapped, patterns)) < sectors_now


def _sectors_if_swapped(pattern: AccessPattern) -> float:
    """If a warp lay along y."""
    stride = pattern.thread_strides[1]
    if stride is None:
        return pattern.transactions
    spanned_sectors = WARP_SIZE * abs(stride) / SECTOR_BYTES
    return pattern.requests * min(max(spanned_sectors, 1), WARP_SIZE)


def _cause_of(pattern: AccessPattern, all_patterns: list[AccessPattern], block_width: int) -> _Cause:
    step = lane_step(pattern)
    if step is None:
        return _Cause.SCATTERED
    if step <= pattern.size:
        return _Cause.NARROW_BLOCK if block_width < WARP_SIZE else _Cause.SCATTERED
    if step == pattern.element_size:
        return _Cause.SMALL_STRUCTS if _would_be_one_access(pattern, all_patterns) else _Cause.STRUCTS
    if step < _SHORTEST_ROW_BYTES:
        return _Cause.FEW_ELEMENTS_PER_THREAD
    opposite = [other for other in all_patterns if other.writes != pattern.writes and lane_step(other) == other.size]
    alike = [other for other in all_patterns if other.writes == pattern.writes and _is_wasteful(other)]
    # A sum along a row stores little, and a transposition as much as it loads.
    if 2 * sum(other.requests for other in opposite) >= sum(other.requests for other in alike):
        return _Cause.TRANSPOSITION
    return _Cause.ROW_PER_THREAD


def _would_be_one_access(pattern: AccessPattern, all_patterns: list[AccessPattern]) -> bool:
    """Whether each thread takes all of an element, which has the size of a vector, in several accesses."""
    element_size = pattern.element_size or 0
    if element_size not in _VECTOR_BYTES:
        return False
    sizes_by_field = {}
    for other in all_patterns:
        if (other.region, other.writes) == (pattern.region, pattern.writes):
            sizes_by_field[(other.warp_offsets[0] or 0) % element_size] = other.size
    return sum(sizes_by_field.values()) == element_size


def _message(kernel: CompiledKernel, access: CountedAccess) -> str:
    pattern = access.pattern
    sectors = pattern.transactions / pattern.requests
    ideal = pattern.ideal_transactions / pattern.requests
    step = lane_step(pattern)
    if step is None or step <= pattern.size:
        reason = f"a warp's accesses are scattered over {region_name(pattern)}"
    else:
        reason = distance(kernel, access, step)
    return f"{sectors:.0f} sectors per request, where {ideal:.0f} would do: {reason}"
