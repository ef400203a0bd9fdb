"""Kernels whose grid is a line that goes down the rows of a matrix, with a thread, a warp or a block for each."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_lsp.launch.sizes import name_of


@dataclass(frozen=True, slots=True)
class RowIndexing:
    buffer: str
    width: str
    """The parameter that has the length of a row."""
    rows_per_block: int
    """One for `x[blockIdx_x() * n + column]`, and the block's warps for `x[index / 32 * n + column]`."""
    bounds: frozenset[str]
    """The parameters that the row is compared with, as in `if row < rows`."""


def of_trace(trace: Trace, block: Dim3) -> list[RowIndexing]:
    """Empty if the indices do not say, or if the kernel reads its block's index along y or z."""
    if any(block_id in trace.origins for block_id in terms.BLOCK[1:]):
        return []
    indexings = []
    for access in trace.accesses:
        rows_by_width = Counter[str]()
        for width, rows in _row_steps(access.pointer.offset, block):
            rows_by_width[width] += rows
        for width, rows in rows_by_width.items():
            if rows > 0:
                bounds = _compared_with_block(access.reach.guard) - {width}
                indexings.append(RowIndexing(access.buffer.name, width, rows, bounds))
    return indexings


def _compared_with_block(guard: Term) -> frozenset[str]:
    conditions = [condition for condition in terms.conjuncts(guard) if terms.BLOCK[0] in terms.subterms(condition)]
    return frozenset(name_of(term) for term in terms.subterms(*conditions) if term.op is Op.PARAMETER)


def _row_steps(index: Term, block: Dim3) -> Iterator[tuple[str, int]]:
    """For each part of an index that one parameter scales, how many rows it moves on from block to block."""
    for factors, coefficient in terms.monomials(index):
        widths = [factor for factor in factors if factor.op is Op.PARAMETER]
        others = [factor for factor in factors if factor.op is not Op.PARAMETER]
        if len(widths) == 1 and terms.BLOCK[0] in terms.subterms(*others):
            yield name_of(widths[0]), coefficient * math.prod(_in_second_block(factor, block) for factor in others)


def _in_second_block(term: Term, block: Dim3) -> int:
    """The value of a term for the first thread of block 1. What is not made of ids and constants counts as 0."""
    if term is terms.BLOCK[0]:
        return 1
    if term in terms.BLOCK_SIZE:
        return block[terms.BLOCK_SIZE.index(term)]
    if term.op is Op.DIV and (divisor := term.inputs[1].value):
        return _in_second_block(term.inputs[0], block) // divisor
    if term.op is not Op.SUM:
        return 0
    total = 0
    for factors, coefficient in terms.monomials(term):
        total += coefficient * math.prod(_in_second_block(factor, block) for factor in factors)
    return total
