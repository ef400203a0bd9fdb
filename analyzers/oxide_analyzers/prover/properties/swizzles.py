"""Tabulate the swizzled part of an offset for each thread of a block, since the solver is slow to see through XOR.

What the tables show is given to the solver as a further condition, which follows from the fault itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.prover.smt.expressions import (
    AndExpr,
    AtMostZeroExpr,
    Expr,
    FloorDivExpr,
    IfExpr,
    IsZeroExpr,
    MinExpr,
    ModuloExpr,
    NotExpr,
    SumExpr,
    coefficient_gcd,
    constant_term,
    polynomial,
    subexpressions,
    varying_in,
)
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, between
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.bitwise import is_bit_product
from oxide_analyzers.prover.symbolic.events import SymbolicAccess
from oxide_analyzers.ptx.datatypes import Array

_MAX_THREADS = 1024
_MAX_OFFSET = 2**40


@dataclass(frozen=True, slots=True)
class SplitOffset:
    """An offset as the sum of a part that depends on the thread's ids alone, and the rest."""

    by_thread: Array
    rest: Expr
    is_swizzled: bool


class ThreadTables:
    def __init__(self, thread_ids: Sequence[Expr]) -> None:
        self._ids = varying_in(thread_ids)
        self._values: dict[Expr, Array | None] = {}
        self._splits: dict[Expr, SplitOffset | None] = {}
        extents = [index.range.high + 1 for index in thread_ids]
        self._thread_count = math.prod(extents)
        if self._thread_count <= _MAX_THREADS:
            for index, values in zip(thread_ids, np.indices(extents), strict=True):
                self._values[index] = values.ravel().astype(object)

    def split(self, offset: Expr) -> SplitOffset | None:
        """None if the block's shape is open, or if the part cannot be computed."""
        if offset not in self._splits:
            self._splits[offset] = self._split(offset) if self._thread_count <= _MAX_THREADS else None
        return self._splits[offset]

    def values_of(self, expr: Expr) -> Array | None:
        """For each thread. None if it depends on more than the thread's ids."""
        return self._evaluated(expr) if self._thread_count <= _MAX_THREADS else None

    def when_overlapping(
        self, first: SymbolicAccess, second: SymbolicAccess, in_second: VariableSubstitution, is_one_thread: bool
    ) -> Expr:
        """Something that is true whenever the accesses overlap, if one thread makes both, or else two of one block."""
        mine = self.split(first.offset)
        theirs = self.split(second.offset)
        if mine is None or theirs is None or not (mine.is_swizzled or theirs.is_swizzled):
            return TRUE
        if is_one_thread:
            distances = theirs.by_thread - mine.by_thread
        else:
            distances = np.subtract.outer(theirs.by_thread, mine.by_thread)[~np.eye(self._thread_count, dtype=bool)]
        # For each distance between the tabulated parts, these values of the rest make the accesses overlap.
        needed = np.subtract.outer(np.arange(1 - second.size, first.size), np.unique(distances)).ravel()
        rest = in_second(theirs.rest) - mine.rest
        fixed = constant_term(rest)
        unit = coefficient_gcd(rest - fixed)
        if max(unit, abs(fixed)) > _MAX_OFFSET:
            return TRUE
        possible = needed[(needed - fixed) % unit == 0] if unit else needed[needed == fixed]
        return between(int(possible.min()), rest, int(possible.max())) if len(possible) else FALSE

    def _split(self, offset: Expr) -> SplitOffset | None:
        of_thread = polynomial(summand for summand in offset.summands if self._is_of_thread_alone(summand[0]))
        values = self._evaluated(of_thread)
        if values is None or abs(values).max() > _MAX_OFFSET:
            return None
        is_swizzled = any(map(is_bit_product, subexpressions(of_thread)))
        return SplitOffset(values.astype(np.int64), offset - of_thread, is_swizzled)

    def _is_of_thread_alone(self, monomial: Sequence[Expr]) -> bool:
        return all(atom.varying and atom.varying <= self._ids for atom in monomial)

    def _evaluated(self, expr: Expr) -> Array | None:
        """As Python's integers, which do not overflow."""
        if expr.constant is not None:
            return np.full(self._thread_count, expr.constant, object)
        if expr not in self._values:
            operands = [self._evaluated(child) for child in expr.children]
            known = [operand for operand in operands if operand is not None]
            values = _computed(expr, known) if len(known) == len(operands) else None
            self._values[expr] = None if values is None else values.astype(object)
        return self._values[expr]


def _computed(expr: Expr, operands: Sequence[Array]) -> Array | None:
    """From the values of its children. None for an input, and for a function of which little is known."""
    match expr:
        case SumExpr():
            of_atom = dict(zip(expr.children, operands, strict=True))
            terms = [math.prod(of_atom[atom] for atom in monomial) * factor for monomial, factor in expr.summands]
            return np.asarray(sum(terms))
        case FloorDivExpr():
            return operands[0] // expr.divisor
        case ModuloExpr():
            return operands[0] % expr.divisor
        case IfExpr():
            return np.where(operands[0] != 0, operands[1], operands[2])
        case MinExpr():
            return np.where(operands[0] < operands[1], operands[0], operands[1])
        case AtMostZeroExpr():
            return np.where(operands[0] <= 0, 1, 0)
        case IsZeroExpr() | NotExpr():
            return np.where(operands[0] == 0, 1, 0)
        case AndExpr():
            return np.asarray(math.prod(operands))
    return None
