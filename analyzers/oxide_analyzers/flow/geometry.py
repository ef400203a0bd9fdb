"""What a kernel's body assumes of its launch: a block size in `blockIdx_x() * 16 + tx`, a multiple in `n / 16`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS, Scenario
from oxide_analyzers.flow.terms import Factors, Op, Term
from oxide_analyzers.flow.trace import MemoryAccess, Trace, terms_of
from oxide_analyzers.flow.values import BufferKind
from oxide_analyzers.ptx.architecture import WARP

_WARP_NUMBER = terms.binary(Op.DIV, terms.THREAD[0], terms.const(WARP))


@dataclass(frozen=True, slots=True)
class _LiteralExtent:
    """An index holds `(blockIdx * extent + threadIdx) * scale`."""

    extent: int
    scale: Factors


@dataclass(frozen=True, slots=True)
class BlockMismatch:
    """An access that skips or repeats elements, because its index is written for another block."""

    access: MemoryAccess
    assumed_extent: int


def _literal_extents(index: Term, axis: int, place_in_block: Term | None = None) -> Iterator[_LiteralExtent]:
    """With another `place_in_block` than `threadIdx`, the extent counts those places."""
    block_id = terms.BLOCK[axis]
    thread_id = place_in_block or terms.THREAD[axis]
    coefficients_by_scale: dict[Factors, dict[Term, int]] = defaultdict(dict)
    for factors, coefficient in terms.monomials(index):
        for id_term in (block_id, thread_id):
            if factors.count(id_term) == 1:
                scale = tuple(factor for factor in factors if factor is not id_term)
                coefficients_by_scale[scale][id_term] = coefficient

    for scale, coefficients in coefficients_by_scale.items():
        if block_id in coefficients and thread_id in coefficients:
            step = _next_step(index, axis, scale, coefficients[thread_id], coefficients[block_id])
            extent, remainder = divmod(step or 0, coefficients[thread_id])
            if remainder == 0 and 1 < extent <= MAX_BLOCK_THREADS:
                yield _LiteralExtent(extent, scale)


def _next_step(index: Term, axis: int, scale: Factors, thread_step: int, block_step: int) -> int | None:
    """What the threads along an axis have to fill: a block's share, or one row of it, as in `256 * b + 16 * y + x`.

    None if the rows of the block are as far apart as the block is wide, or in a way that is not plain.
    """
    other_ids = {terms.THREAD[other] for other in range(3) if other != axis}
    steps = [block_step]
    for factors, coefficient in terms.monomials(index):
        if other_ids.isdisjoint(terms.subterms(*factors)) or not set(scale) <= set(factors):
            continue
        beyond_scale = list((Counter(factors) - Counter(scale)).elements())
        if any(factor.op is Op.BLOCK_SIZE for factor in beyond_scale):
            return None
        if len(beyond_scale) == 1 and thread_step < coefficient < block_step:
            if beyond_scale[0] not in other_ids:
                return None
            steps.append(coefficient)
    return min(steps)


def with_assumed_block(trace: Trace, scenario: Scenario) -> Scenario:
    """A scenario whose open block extents are those that the body's indices assume."""
    roots = [term for access in trace.accesses for term in (access.pointer.offset, access.reach.guard)]
    sums = [term for term in terms.subterms(*roots) if term.op is Op.SUM]
    x, y, z = (extent or _least_assumed_extent(sums, axis) for axis, extent in enumerate(scenario.block))
    x = x or _threads_by_warps(trace, sums)
    threads = (x or 1) * (y or 1) * (z or 1)
    return replace(scenario, block=(x, y, z)) if threads <= MAX_BLOCK_THREADS else scenario


def _threads_by_warps(trace: Trace, indices: Sequence[Term]) -> int | None:
    """The block of a kernel that numbers its warps across the grid, or has a shared array with a slot for each.

    An array with 32 slots has room for any block, and says nothing.
    """
    warps = [literal.extent for index in indices for literal in _literal_extents(index, 0, _WARP_NUMBER)]
    warps += [length for offset, length in _shared_arrays(trace) if offset is _WARP_NUMBER and length < WARP]
    return WARP * min(warps) if warps else None


def _shared_arrays(trace: Trace) -> Iterator[tuple[Term, int]]:
    """The index of each access to one, with the array's length."""
    for access in trace.accesses:
        buffer = access.buffer
        if buffer.kind is BufferKind.SHARED and buffer.length is not None and buffer.length.value:
            yield access.pointer.offset, buffer.length.value


def largest_shared_tile(trace: Trace) -> int:
    """The length of the longest shared array in which `threadIdx_x` picks more than a warp's slot, or 0."""
    lengths = [0]
    for offset, length in _shared_arrays(trace):
        if offset is not _WARP_NUMBER and terms.THREAD[0] in terms.subterms(offset):
            lengths.append(length)
    return max(lengths)


def implies_block(trace: Trace, scenario: Scenario, block: Dim3) -> bool:
    """Whether the body is written for this one block: its indices spell it out, or a tile has one slot a thread."""
    assumed = with_assumed_block(trace, scenario).block
    if block != (1, 1, 1) and all((extent or 1) == wanted for extent, wanted in zip(assumed, block, strict=True)):
        return True
    per_thread = [length for offset, length in _shared_arrays(trace) if terms.THREAD[0] in terms.subterms(offset)]
    return math.prod(block) in per_thread and math.prod(block) == largest_shared_tile(trace)


def block_share(trace: Trace, axis: int, extent: int) -> int:
    """How many elements or rows a block of this extent takes along an axis, as the 64 in `blockIdx_x() * 64`.

    It is at least the extent. A larger factor in another index is that of an element with several parts.
    """
    block_id = terms.BLOCK[axis]
    shares = []
    for term in terms.subterms(*terms_of(trace.accesses)):
        if term.op is not Op.SUM:
            continue
        for factors, coefficient in terms.monomials(term):
            if block_id in factors and not _has_constant_row_stride(term, axis, factors, coefficient):
                counts_threads = any(factor.op is Op.BLOCK_SIZE for factor in factors)
                shares.append(abs(coefficient) * (extent if counts_threads else 1))
    return max(extent, min(shares, default=extent))


def _has_constant_row_stride(index: Term, axis: int, factors: Sequence[Term], coefficient: int) -> bool:
    """Whether a block's number in an index is scaled by a width, as shown by another axis that takes smaller steps."""
    if any(factor.op not in (*terms.IDS, *terms.SIZES) for factor in factors):
        return False
    other_threads = {terms.THREAD[other] for other in range(3) if other != axis}
    steps = [abs(step) for ids, step in terms.monomials(index) if len(ids) == 1 and ids[0] in other_threads]
    return any(step < abs(coefficient) for step in steps)


def _least_assumed_extent(indices: Sequence[Term], axis: int) -> int | None:
    extents = []
    for index in indices:
        if literal := next(_literal_extents(index, axis), None):
            extents.append(literal.extent)
    return min(extents, default=None)


def block_mismatch(trace: Trace, axis: int, launched_extent: int) -> BlockMismatch | None:
    """The first access to global memory that goes wrong with a block of this extent."""
    for access in trace.accesses:
        if access.buffer.is_shared:
            continue
        for literal in _literal_extents(access.pointer.offset, axis):
            has_surplus_threads = launched_extent > literal.extent and not _limits_threads(access.reach.guard, axis)
            leaves_gaps = launched_extent < literal.extent and not _fills_gaps(trace, access, literal.scale)
            if has_surplus_threads or leaves_gaps:
                return BlockMismatch(access, literal.extent)
    return None


def _limits_threads(guard: Term, axis: int) -> bool:
    """Whether a guard may leave some of a block's threads out by their id alone."""
    for condition in terms.conjuncts(guard):
        inputs = set(terms.subterms(condition))
        if any(term.op in terms.UNINTERPRETED for term in inputs):
            return True
        if terms.THREAD[axis] in inputs and terms.BLOCK[axis] not in inputs and condition.loop_depth == 0:
            return True
    return False


def _fills_gaps(trace: Trace, access: MemoryAccess, scale: Factors) -> bool:
    """Whether a thread also takes further elements of its block's share, by unrolling or in a loop."""
    for other in trace.accesses:
        if other.buffer is not access.buffer:
            continue
        is_unrolled = other.pointer.offset is not access.pointer.offset and other.kind is access.kind
        if is_unrolled or _advances(other.pointer.offset, scale):
            return True
    return False


def _advances(index: Term, scale: Factors) -> bool:
    """Whether an index has a summand that is `scale` times a loop's variable or an extent of the launch."""
    for factors, _ in terms.monomials(index):
        if not set(scale) <= set(factors):
            continue
        others = Counter(factors) - Counter(scale)
        if others and all(factor.loop_depth > 0 or factor.op in terms.SIZES for factor in others):
            return True
    return False


def whole_steps(trace: Trace) -> Iterator[tuple[Term, int]]:
    """Each `size / step` that counts a loop's iterations, in a kernel that never deals with the remainder."""
    all_terms = list(terms.subterms(*terms_of(trace.accesses)))
    for test in all_terms:
        if test.op is not Op.LESS:
            continue
        counter, iterations = test.inputs
        if counter.op is not Op.CARRIED or iterations.op is not Op.DIV:
            continue
        size, step = iterations.inputs
        if size.op in terms.SYMBOLS and step.value and not _handles_remainder(all_terms, size, iterations):
            yield size, step.value


def _handles_remainder(all_terms: Sequence[Term], size: Term, iterations: Term) -> bool:
    """Whether the kernel computes on from the count of iterations, takes `size % n`, or has a loop up to `size`."""
    for term in all_terms:
        if iterations in term.inputs and term.op is not Op.LESS:
            return True
        is_loop_test = term.op is Op.LESS and term.loop_depth > 0
        if size in term.inputs and (term.op is Op.REM or is_loop_test):
            return True
    return False
