"""The block size that a kernel's body assumes, where it writes `blockIdx_x() * 16 + threadIdx_x()`."""

from collections import defaultdict
from dataclasses import replace

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.scenarios import MAX_BLOCK_THREADS, Scenario
from oxide_analyzers.flow.terms import Monomial, Op, Term
from oxide_analyzers.flow.trace import Trace


def assumed_extent(index: Term, axis: int) -> int | None:
    """`n` if the index holds `(block * n + thread) * anything` on this axis."""
    by_rest: dict[Monomial, dict[Term, int]] = defaultdict(dict)
    for factors, coefficient in terms.monomials(index):
        for id_ in (terms.BLOCK[axis], terms.THREAD[axis]):
            if factors.count(id_) == 1:
                by_rest[tuple(factor for factor in factors if factor is not id_)][id_] = coefficient
    for coefficients in by_rest.values():
        if len(coefficients) == 2:
            extent, remainder = divmod(coefficients[terms.BLOCK[axis]], coefficients[terms.THREAD[axis]])
            if not remainder and 1 < extent <= MAX_BLOCK_THREADS:
                return extent
    return None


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
