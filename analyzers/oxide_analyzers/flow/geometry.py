"""What a kernel's body assumes of its launch: a block size in `blockIdx_x() * 16 + tx`, a multiple in `n / 16`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.collisions import terms_of
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS, Scenario
from oxide_analyzers.flow.terms import Monomial, Op, Term
from oxide_analyzers.flow.trace import Access, Trace
from oxide_analyzers.flow.values import BufferKind


def _assumptions(index: Term, axis: int) -> Iterator[tuple[int, Monomial]]:
    """Each `(block * extent + thread) * factors` that an index holds on this axis."""
    by_rest: dict[Monomial, dict[Term, int]] = defaultdict(dict)
    for factors, coefficient in terms.monomials(index):
        for id_ in (terms.BLOCK[axis], terms.THREAD[axis]):
            if factors.count(id_) == 1:
                by_rest[tuple(factor for factor in factors if factor is not id_)][id_] = coefficient
    for rest, coefficients in by_rest.items():
        if len(coefficients) == 2:
            extent, remainder = divmod(coefficients[terms.BLOCK[axis]], coefficients[terms.THREAD[axis]])
            if not remainder and 1 < extent <= MAX_BLOCK_THREADS:
                yield extent, rest


def assumed_extent(index: Term, axis: int) -> int | None:
    return next((extent for extent, _ in _assumptions(index, axis)), None)


def misfit(trace: Trace, axis: int, launched: int) -> tuple[int, list[Access]] | None:
    """The extent that accesses assume, if a block of `launched` makes them skip or repeat elements."""
    found = [
        (access, assumption)
        for access in trace.accesses
        if access.pointer.buffer.kind not in (BufferKind.SHARED, BufferKind.DYNAMIC_SHARED)
        for assumption in _assumptions(access.pointer.offset, axis)
        if assumption[0] != launched
    ]
    kept = []
    for access, (extent, rest) in found:
        if launched > extent:
            is_handled = _limits_threads(access.reach.guard, axis)
        else:
            siblings = (other for other in trace.accesses if other.pointer.buffer is access.pointer.buffer)
            is_handled = any(_steps_on(other, access, rest) for other in siblings)
        if not is_handled:
            kept.append((extent, access))
    return (kept[0][0], [access for _, access in kept]) if kept else None


def _limits_threads(guard: Term, axis: int) -> bool:
    """Whether a guard may leave some of a block's threads out by their id alone."""
    for part in terms.conjuncts(guard):
        inner = set(terms.subterms(part))
        is_unclear = any(term.op in (Op.FOREIGN, Op.OPAQUE, Op.LOAD) for term in inner)
        if is_unclear or (terms.THREAD[axis] in inner and terms.BLOCK[axis] not in inner and part.depth == 0):
            return True
    return False


def _steps_on(other: Access, access: Access, rest: Monomial) -> bool:
    """Whether a thread also takes further elements of its block's share, by a loop or by unrolling."""
    if other.pointer.offset is not access.pointer.offset and other.action is access.action:
        return True
    extra = (
        Counter(factors) - Counter(rest)
        for factors, _ in terms.monomials(other.pointer.offset)
        if set(rest) <= set(factors)
    )
    return any(more and all(factor.depth or factor.op in terms.SIZES for factor in more) for more in extra)


def with_assumed_block(trace: Trace, scenario: Scenario) -> Scenario:
    """A scenario whose unknown block extents are those that the body's indices assume."""
    roots = [term for access in trace.accesses for term in (access.pointer.offset, access.reach.guard)]
    sums = [term for term in terms.subterms(*roots) if term.op is Op.SUM]
    x, y, z = (
        extent or min(filter(None, (assumed_extent(term, axis) for term in sums)), default=None)
        for axis, extent in enumerate(scenario.block)
    )
    fits = (x or 1) * (y or 1) * (z or 1) <= MAX_BLOCK_THREADS
    return replace(scenario, block=(x, y, z)) if fits else scenario


def whole_steps(trace: Trace) -> Iterator[tuple[Term, int]]:
    """Each `size / n` that counts a loop's iterations, in a kernel that never deals with the remainder."""
    roots = [term for access in trace.accesses for term in terms_of(access.reach, access.pointer.offset)]
    everything = list(terms.subterms(*roots))
    for test in (term for term in everything if term.op is Op.LESS and term.inputs[0].op is Op.CARRIED):
        bound = test.inputs[1]
        if bound.op is Op.DIV and bound.inputs[0].op in terms.SYMBOLS and (step := bound.inputs[1].value):
            size = bound.inputs[0]
            uses = (term for term in everything if bound in term.inputs and term.op is not Op.LESS)
            tails = (t for t in everything if size in t.inputs and (t.op is Op.REM or (t.op is Op.LESS and t.depth)))
            if not any(uses) and not any(tails):
                yield size, step
