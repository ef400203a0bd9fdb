"""Decide what becomes of each assumption that a value does not overflow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.overflow.upper_bounds import UpperBoundSearch
from oxide_analyzers.prover.smt import slicing, solver
from oxide_analyzers.prover.smt.expressions import (
    Expr,
    Taint,
    VariableRole,
    atoms_of,
    constant_term,
    in_creation_order,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import all_of, any_of, at_most, conjuncts, less
from oxide_analyzers.prover.symbolic.events import NoOverflowAssumption
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.verdicts import ExpressionLimit, NaturalInput, OverflowLimit, SizeLimit, SizeTerm

_MAX_QUERY_MILLISECONDS = 1000
_SHARE_OF_TIME_LIMIT = 0.25


@dataclass(slots=True)
class OverflowSettlement:
    overflowing: set[int] = field(default_factory=set)
    """The instructions that must be executed again with exact wrapping, by where they start."""
    limits: tuple[OverflowLimit, ...] = ()
    """Within these, nothing else overflows."""


@dataclass(frozen=True, slots=True)
class _Ceiling:
    """One side of an assumption: `value <= highest`. For the low side, both are negated."""

    assumption: NoOverflowAssumption
    value: Expr
    highest: int

    @property
    def is_broken(self) -> Expr:
        is_too_high = less(self.highest, self.value)
        return all_of(slicing.without_unrelated_data(self.assumption.condition, is_too_high), is_too_high)

    @property
    def bits(self) -> int:
        """Of the greatest power of two below which the value is sure to fit."""
        return (self.highest + 1).bit_length() - 1


def settle(execution: SymbolicExecution, deadline: ProofDeadline) -> OverflowSettlement:
    return _Settler(execution, deadline).settlement()


class _Settler:
    def __init__(self, execution: SymbolicExecution, deadline: ProofDeadline) -> None:
        self._execution = execution
        self._launch = execution.launch
        self._deadline = deadline
        self._patience = deadline.share(_SHARE_OF_TIME_LIMIT)
        """After this, the remaining instructions are made exact without a look."""
        self._names = self._launch.size_names()
        self._bounds: dict[tuple[Expr, int], None] = {}
        """Each is to be less than 2 to a power. It is an ordered set, like the next."""
        self._other_limits: dict[OverflowLimit, None] = {}

    def settlement(self) -> OverflowSettlement:
        by_instruction = defaultdict[int, list[_Ceiling]](list)
        for ceiling in self._ceilings():
            by_instruction[ceiling.assumption.instruction.start].append(ceiling)
        overflowing = set()
        for instruction, ceilings in by_instruction.items():
            if self._patience.has_passed:
                overflowing.add(instruction)
                continue
            if len(ceilings) > 1 and not self._may_hold(any_of(*[ceiling.is_broken for ceiling in ceilings])):
                continue
            if not all(self._limit(ceiling) for ceiling in ceilings if self._may_hold(ceiling.is_broken)):
                overflowing.add(instruction)
        return OverflowSettlement(overflowing, (*self._size_limits(), *self._other_limits))

    def _ceilings(self) -> Iterator[_Ceiling]:
        seen = set()
        for assumption in self._execution.events_of(NoOverflowAssumption):
            value, (low, high) = assumption.value, assumption.allowed
            key = (assumption.instruction.start, value, assumption.allowed, assumption.condition)
            if key in seen:
                continue
            seen.add(key)
            if value.range.high > high:
                yield _Ceiling(assumption, value, high)
            if value.range.low < low:
                yield _Ceiling(assumption, -value, -low)

    def _may_hold(self, condition: Expr) -> bool:
        formula = all_of(self._launch.facts, self._launch.is_valid_thread, condition)
        milliseconds = min(self._deadline.query_milliseconds(), _MAX_QUERY_MILLISECONDS)
        return not solver.is_unsatisfiable(formula, milliseconds, tries_products=False)

    def _limit(self, ceiling: _Ceiling) -> bool:
        """Notes a limit under which the ceiling holds. False if run-time sizes are not what breaks it."""
        search = UpperBoundSearch(self._names)
        bounds = search.bounds(ceiling.value, all_of(ceiling.assumption.condition, self._launch.is_valid_thread))
        if bounds is None:
            return self._limit_by_expression(ceiling)
        bounds = [bound for bound in bounds if bound.range.high > ceiling.highest]
        signed_sizes = in_creation_order(search.taken_as_natural)
        is_within_limits = all_of(
            *[less(bound, 2**ceiling.bits) for bound in bounds], *[at_most(0, size) for size in signed_sizes]
        )
        # A limit that leaves room only for sizes of 0 or 1 would make a proof say nothing.
        is_of_use = all_of(*[at_most(2, size) for bound in bounds for size in atoms_of(bound)])
        if not self._may_hold(all_of(is_within_limits, is_of_use)):
            return False
        for bound in bounds:
            if self._may_hold(less(ceiling.highest, bound)):
                self._bounds[bound - min(constant_term(bound), 0), ceiling.bits] = None
        for size in signed_sizes:
            if self._may_hold(less(size, 0)):
                self._other_limits[NaturalInput(self._names[size])] = None
        return True

    def _limit_by_expression(self, ceiling: _Ceiling) -> bool:
        fits_at_small_sizes = ceiling.value.small_range.high <= ceiling.highest
        if (
            not fits_at_small_sizes
            or Taint.DATA in ceiling.value.taints
            or not self._grows_with_sizes(ceiling.assumption)
        ):
            return False
        step = self._execution.wrapping.steps.get(ceiling.value)
        expressions = dict(self._launch.interface.arithmetic).get(step.line, ()) if step else ()
        expression = expressions[0] if len(expressions) == 1 else None
        self._other_limits[ExpressionLimit(expression, ceiling.bits)] = None
        return True

    def _grows_with_sizes(self, assumption: NoOverflowAssumption) -> bool:
        """Whether a run-time size is in the value, or bounds an id or a loop's counter that is."""
        variables = assumption.value.varying
        counters = {variable for variable in variables if variable.role is VariableRole.LOOP_COUNTER}
        loop_tests = [test for test in conjuncts(assumption.condition) if not counters.isdisjoint(test.varying)]
        id_tests = [test for test in conjuncts(self._launch.is_valid_thread) if not variables.isdisjoint(test.varying)]
        return any(expr in self._names for expr in subexpressions(assumption.value, *loop_tests, *id_tests))

    def _size_limits(self) -> Iterator[SizeLimit]:
        """Without those that another implies."""
        for bound, bits in self._bounds:
            others = [other for other in self._bounds if other != (bound, bits)]
            scaled = [other * 2 ** (bits - other_bits) for other, other_bits in others if other_bits <= bits]
            if not any(_is_at_least(other, bound) for other in scaled):
                yield SizeLimit(self._terms(bound), bits)

    def _terms(self, bound: Expr) -> tuple[SizeTerm, ...]:
        """The constant comes last."""
        terms = []
        for monomial, coefficient in sorted(bound.summands, key=lambda summand: -len(summand[0])):
            terms.append(SizeTerm(coefficient, tuple(self._names[size] for size in monomial)))
        return tuple(terms)


def _is_at_least(larger: Expr, smaller: Expr) -> bool:
    """For sizes that are not negative."""
    return all(coefficient > 0 for _, coefficient in (larger - smaller).summands)
