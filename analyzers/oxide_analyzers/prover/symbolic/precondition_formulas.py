"""Turn preconditions into conditions on the variables of a launch."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.prover.preconditions import (
    EXTENTS_BY_NAME,
    BlockExtent,
    FactOperation,
    FactOperator,
    GridExtent,
    HostUnknown,
    InputValue,
    NaturalNumber,
    Precondition,
    PreconditionError,
    clauses,
)
from oxide_analyzers.prover.smt import arithmetic, logic
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, UninterpretedFunction, constant
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE

_HOST_VALUES = IntRange(-(2**63), 2**64 - 1)
_ARITHMETIC: dict[FactOperator, Callable[..., Expr]] = {
    FactOperator.ADD: operator.add,
    FactOperator.SUBTRACT: operator.sub,
    FactOperator.MULTIPLY: operator.mul,
    FactOperator.NEGATE: operator.neg,
    FactOperator.MIN: arithmetic.minimum,
    FactOperator.MAX: arithmetic.maximum,
}
_COMPARISONS: dict[FactOperator, Callable[..., Expr]] = {
    FactOperator.EQUAL: logic.equal,
    FactOperator.NOT_EQUAL: logic.not_equal,
    FactOperator.LESS: logic.less,
    FactOperator.AT_MOST: logic.at_most,
    FactOperator.GREATER: lambda left, right: logic.less(right, left),
    FactOperator.AT_LEAST: lambda left, right: logic.at_most(right, left),
}
_CONNECTIVES: dict[FactOperator, Callable[..., Expr]] = {
    FactOperator.NOT: logic.negate,
    FactOperator.AND: logic.all_of,
    FactOperator.OR: logic.any_of,
}


def narrowed_range(name: str, values: IntRange, preconditions: Iterable[Precondition]) -> IntRange:
    """The part of an input's range that clauses such as `n <= 4` leave, so that a known size is a constant.

    If they leave nothing, the range stays whole. The solver then finds the contradiction.
    """
    low, high = values
    for clause in clauses(preconditions):
        match clause:
            case FactOperation(comparison, (InputValue() as bounded, NaturalNumber(limit))) if bounded.name == name:
                if comparison in (FactOperator.EQUAL, FactOperator.AT_LEAST):
                    low = max(low, limit)
                if comparison in (FactOperator.EQUAL, FactOperator.AT_MOST):
                    high = min(high, limit)
                if comparison is FactOperator.GREATER:
                    low = max(low, limit + 1)
                if comparison is FactOperator.LESS:
                    high = min(high, limit - 1)
    return IntRange(low, high) if low <= high else values


def _division(dividend: Expr, divisor: Expr, node: Precondition) -> tuple[Expr, Expr]:
    """The quotient and the remainder. `/` rounds toward 0 and `>>` down, and a precondition may stand for either."""
    if divisor.constant is not None and divisor.constant > 0:
        quotient = arithmetic.quotient(dividend, divisor)
        remainder = arithmetic.remainder(dividend, divisor)
        may_round_up = logic.all_of(logic.less(dividend, 0), logic.not_equal(remainder, 0))
        rounding = arithmetic.if_then_else(may_round_up, UninterpretedFunction(node, ZERO_OR_ONE)(), ZERO)
        return quotient + rounding, remainder - rounding * divisor
    anything = UninterpretedFunction(node, _HOST_VALUES, IntRange(0, SMALL_SIZE))()
    if divisor.constant is not None:
        return anything, anything
    has_no_sign = logic.all_of(logic.at_most(0, dividend), logic.at_most(0, divisor))
    quotient = arithmetic.if_then_else(has_no_sign, arithmetic.quotient(dividend, divisor), anything)
    return quotient, arithmetic.if_then_else(has_no_sign, arithmetic.remainder(dividend, divisor), anything)


@dataclass(frozen=True, slots=True)
class PreconditionTranslator:
    inputs: Mapping[str, Expr]
    grid: Sequence[Expr]
    block: Sequence[Expr]

    def condition(self, node: Precondition) -> Expr:
        """Raises `PreconditionError` if it names an input that the kernel lacks."""
        match node:
            case FactOperation(connective, operands) if connective in _CONNECTIVES:
                return _CONNECTIVES[connective](*map(self.condition, operands))
            case FactOperation(comparison, operands) if comparison in _COMPARISONS:
                return _COMPARISONS[comparison](*map(self.number, operands))
        return logic.not_equal(self.number(node), 0)

    def number(self, node: Precondition) -> Expr:
        match node:
            case NaturalNumber(value):
                return constant(value)
            case InputValue(name):
                return self._input(name)
            case GridExtent(axis):
                return self.grid[axis]
            case BlockExtent(axis):
                return self.block[axis]
            case HostUnknown(limits=limits):
                values = _HOST_VALUES if limits is None else IntRange(*limits)
                return UninterpretedFunction(node, values, IntRange(0, min(SMALL_SIZE, values.high)))()
            case FactOperation(FactOperator.IF, (condition, then, otherwise)):
                return arithmetic.if_then_else(self.condition(condition), self.number(then), self.number(otherwise))
            case FactOperation(FactOperator.DIVIDE | FactOperator.REMAINDER as operation, (left, right)):
                quotient, remainder = _division(self.number(left), self.number(right), node)
                return quotient if operation is FactOperator.DIVIDE else remainder
            case FactOperation(operation, operands) if operation in _ARITHMETIC:
                return _ARITHMETIC[operation](*map(self.number, operands))
        return arithmetic.indicator(self.condition(node))

    def _input(self, name: str) -> Expr:
        if name not in self.inputs:
            known_names = ", ".join([*self.inputs, *EXTENTS_BY_NAME])
            raise PreconditionError(f"`{name}` is not an input of the kernel; there is: {known_names}")
        return self.inputs[name]
