"""Bound a thread's value by a polynomial in the launch's sizes: `row * cols + col` is less than `rows * cols`."""

from collections.abc import Container, Iterator, Sequence

from oxide_analyzers.prover.smt.expressions import (
    ONE,
    ZERO,
    AtMostZeroExpr,
    Expr,
    FloorDivExpr,
    MinExpr,
    NotExpr,
    QuotientExpr,
    RemainderExpr,
    VariableRole,
    atoms_of,
    divide_by_monomial,
    in_creation_order,
    multiplier_of,
    polynomial,
)
from oxide_analyzers.prover.smt.logic import FALSE, conjuncts
from oxide_analyzers.prover.smt.substitution import VariableSubstitution

_MAX_STEPS = 16
_MAX_SPLIT_LOOPS = 3


class UpperBoundSearch:
    """Each step adds to the value something that is not negative, so the result needs no solver to be believed."""

    def __init__(self, sizes: Container[Expr]) -> None:
        self._sizes = sizes
        self.taken_as_natural: set[Expr] = set()
        """The signed sizes that must not be negative, for the bounds to hold."""

    def bounds(self, value: Expr, condition: Expr) -> list[Expr] | None:
        """Where the condition holds, the value is at most one of these. None if no such bound is found."""
        counters = [variable for variable in value.varying if variable.role is VariableRole.LOOP_COUNTER]
        return self._by_cases(value, condition, in_creation_order(counters)[-_MAX_SPLIT_LOOPS:])

    def _by_cases(self, value: Expr, condition: Expr, counters: Sequence[Expr]) -> list[Expr] | None:
        """A loop's test has been passed only after its first iteration, so that iteration is a case of its own."""
        if condition is FALSE:
            return []
        if (bound := self._bound(value, list(_tests_in(condition)))) is not None:
            return [bound]
        if not counters:
            return None
        *outer_counters, counter = counters
        bounds = []
        for iteration in (ZERO, counter + 1):
            in_iteration = VariableSubstitution(dict.fromkeys(counter.varying, iteration))
            of_case = self._by_cases(in_iteration(value), in_iteration(condition), outer_counters)
            if of_case is None:
                return None
            bounds += of_case
        return bounds

    def _bound(self, value: Expr, tests: Sequence[Expr]) -> Expr | None:
        for _ in range(_MAX_STEPS):
            if not self._unnamed_atoms(value):
                return self._without_negative_terms(value)
            step = self._step_by_test(value, tests) or self._step_by_meaning(value)
            if step is None:
                return None
            value = step
        return None

    def _unnamed_atoms(self, value: Expr) -> set[Expr]:
        return {atom for atom in atoms_of(value) if atom not in self._sizes}

    def _step_by_test(self, value: Expr, tests: Sequence[Expr]) -> Expr | None:
        """Uses the test that removes the most atoms, such as `col < cols`, and of several the latest."""
        best = None
        remaining = self._unnamed_atoms(value)
        fewest = len(remaining)
        for test in tests:
            for atom in in_creation_order(remaining & atoms_of(test)):
                raised = self._eliminated(value, atom, test)
                left = remaining if raised is None else self._unnamed_atoms(raised)
                if left < remaining and len(left) <= fewest:
                    best = (atom, test)
                    fewest = len(left)
        return None if best is None else self._used(value, *best)

    def _step_by_meaning(self, value: Expr) -> Expr | None:
        for atom in reversed(in_creation_order(self._unnamed_atoms(value))):
            for test in _tests_by_meaning(atom):
                if self._eliminated(value, atom, test) is not None:
                    return self._used(value, atom, test)
        return None

    def _eliminated(self, value: Expr, atom: Expr, test: Expr) -> Expr | None:
        """A value that is no less, given that `test <= 0`, and that lacks the atom."""
        factor = self._factor(value, atom, test)
        return None if factor is None else value - factor * test

    def _used(self, value: Expr, atom: Expr, test: Expr) -> Expr:
        factor = self._factor(value, atom, test)
        assert factor is not None
        self._take_as_natural(factor)
        return value - factor * test

    def _factor(self, value: Expr, atom: Expr, test: Expr) -> Expr | None:
        """How many times the test cancels the atom. It must not be negative."""
        factor = divide_by_monomial(multiplier_of(atom, value), multiplier_of(atom, test))
        if factor is None:
            return None
        is_natural = all(coefficient > 0 for _, coefficient in factor.summands)
        if is_natural and all(part.range.low >= 0 or part in self._sizes for part in atoms_of(factor)):
            return factor
        return None

    def _without_negative_terms(self, bound: Expr) -> Expr:
        """They would make a limit harder to read, and hardly any wider. A constant one is kept for `<`."""
        self._take_as_natural(bound)
        return polynomial(summand for summand in bound.summands if summand[1] > 0 or not summand[0])

    def _take_as_natural(self, expr: Expr) -> None:
        self.taken_as_natural |= {atom for atom in atoms_of(expr) if atom.range.low < 0}


def _tests_in(condition: Expr) -> Iterator[Expr]:
    """Polynomials that the condition says are at most 0."""
    for conjunct in conjuncts(condition):
        if isinstance(conjunct, AtMostZeroExpr):
            yield conjunct.operand
        elif isinstance(conjunct, NotExpr) and isinstance(conjunct.operand, AtMostZeroExpr):
            yield ONE - conjunct.operand.operand


def _tests_by_meaning(atom: Expr) -> Iterator[Expr]:
    """Polynomials with the atom in them that are always at most 0, the tightest first."""
    match atom:
        case FloorDivExpr():
            yield atom * atom.divisor - atom.dividend
            if atom.dividend.range.low >= 0:
                yield atom - atom.dividend
        case QuotientExpr() if all(operand.range.low >= 0 for operand in atom.children):
            yield atom * atom.children[1] - atom.children[0]
            yield atom - atom.children[0]
        case RemainderExpr() if atom.children[1].range.low >= 0:
            yield atom - atom.children[1]
        case MinExpr():
            yield atom - min(atom.children, key=lambda child: len(child.varying))
    # The range of what grows with the sizes, such as a loop's counter, says nothing.
    if atom.range.high == atom.small_range.high:
        yield atom - atom.range.high
    if atom.range.low == atom.small_range.low:
        yield -atom + atom.range.low
