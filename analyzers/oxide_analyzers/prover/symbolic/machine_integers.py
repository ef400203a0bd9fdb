"""Integers of a fixed width, as expressions that have none.

A register holds any expression that is congruent to its bits modulo 2 to its width. So sums and products need no
wrapping, and a value is brought into its type's range only where it is compared, divided or widened.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from oxide_analyzers.prover.smt.arithmetic import indicator, modulo
from oxide_analyzers.prover.smt.expressions import (
    Expr,
    Taint,
    UninterpretedFunction,
    VariableExpr,
    in_creation_order,
    polynomial,
)
from oxide_analyzers.prover.smt.logic import less
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.reciprocals import ScaledProduct
from oxide_analyzers.ptx.datatypes import DataType

SMALL_SIZE = 64
"""The greatest size, extent or loop counter that counts as small, in an expression's `small_range`."""


@dataclass(frozen=True)
class MachineInt:
    """An integer type. Unlike PTX's own, it may have any width."""

    bits: int
    is_signed: bool = False

    @cached_property
    def modulus(self) -> int:
        return 1 << self.bits

    @cached_property
    def range(self) -> IntRange:
        low = -self.modulus // 2 if self.is_signed else 0
        return IntRange(low, low + self.modulus - 1)


U32 = MachineInt(32)
S32 = MachineInt(32, is_signed=True)
S64 = MachineInt(64, is_signed=True)


@cache
def machine_int(datatype: DataType) -> MachineInt:
    """A float counts as its bits, and a predicate as one bit."""
    return MachineInt(datatype.bits, datatype.is_signed)


def arbitrary(dependencies: frozenset[VariableExpr], values: IntRange, taints: Taint = Taint.NONE) -> Expr:
    """A new value of which nothing is known but its range, and that it varies only with these variables."""
    function = UninterpretedFunction(object(), values, taints=taints)
    return function(*in_creation_order(dependencies))


def with_small_coefficients(value: Expr, bits: int) -> Expr:
    """A value with the same bits, whose coefficients are as near zero as can be: `0xffffffff * x` becomes `-x`."""
    half = 2 ** (bits - 1)
    if bits == 1 or all(-half <= coefficient < half for _, coefficient in value.summands):
        return value
    return polynomial((monomial, (coefficient + half) % (2 * half) - half) for monomial, coefficient in value.summands)


def _expected_range(value: Expr, highest: int) -> IntRange:
    """Its values while sizes are small. A product with a run-time size is expected not to exceed the highest."""
    products = [monomial for monomial, _ in value.summands if len(monomial) > 1]
    has_size = any(not factor.varying and factor.small_range != factor.range for each in products for factor in each)
    if has_size and Taint.DATA not in value.taints and value.small_range.low <= highest:
        return IntRange(value.small_range.low, min(value.small_range.high, highest))
    return value.small_range


class AssumedRange(NamedTuple):
    value: Expr
    allowed: IntRange


class ArithmeticStep(NamedTuple):
    """An addition, multiplication or shift in fewer than 64 bits, whose result may be too large for them."""

    line: int
    bits: int
    operands: tuple[Expr, ...]
    result: Expr


class WrappedValue(NamedTuple):
    unwrapped: Expr
    type: MachineInt


class WrappingModel:
    """Brings values into range.

    Exact wrapping would put a modulo around every index, which the solver cannot see through. So a value that fits
    while sizes are small is first assumed to fit, and that is noted for `prover.overflow` to settle.
    """

    def __init__(self) -> None:
        self.is_exact = True
        """Whether nothing may be assumed. It is set for each instruction."""
        self.assumed: list[AssumedRange] = []
        """By the current instruction."""
        self.wrapped_values: dict[Expr, WrappedValue] = {}
        """Each result that wraps exactly at the top of its type. With the steps, they explain a fault."""
        self.steps: dict[Expr, ArithmeticStep] = {}
        """The first that gave each result."""
        self.scaled_products: dict[Expr, ScaledProduct] = {}
        """What each product with a constant is equal to, since a shift may yet make a quotient of it."""

    def takes_to_fit(self, value: Expr, allowed: IntRange) -> bool:
        """Whether the caller may count on the value being in that range."""
        if value.range.is_within(allowed):
            return True
        if self.is_exact or not _expected_range(value, allowed.high).is_within(allowed):
            return False
        self.assumed.append(AssumedRange(value, allowed))
        return True

    def interpret(self, value: Expr, int_type: MachineInt) -> Expr:
        """The number that a register's bits stand for in this type."""
        if value.range.is_within(int_type.range):
            return value
        value = with_small_coefficients(value, int_type.bits)
        fewest_wraps = (value.range.low - int_type.range.low) // int_type.modulus
        most_wraps = (value.range.high - int_type.range.low) // int_type.modulus
        if fewest_wraps == most_wraps:
            result = value - fewest_wraps * int_type.modulus
        else:
            result = self._wrapped(value, int_type)
        if result is not value and most_wraps > 0:
            self.wrapped_values.setdefault(result, WrappedValue(value, int_type))
        return result

    def _wrapped(self, value: Expr, int_type: MachineInt) -> Expr:
        """For a value that wraps for some inputs and not for others."""
        low, high = int_type.range
        modulus = int_type.modulus
        expected = value.range if self.is_exact else _expected_range(value, high)
        underflows = expected.low < low or (not int_type.is_signed and value.range.low < 0)
        overflows = expected.high > high
        wraps_far = not expected.is_within(IntRange(low - modulus // 2, high + modulus // 2))
        if wraps_far or (overflows and expected.low < low):
            return modulo(value - low, modulus) + low
        allowed = IntRange(low - modulus if underflows else low, high + modulus if overflows else high)
        if not self.takes_to_fit(value, allowed):
            return modulo(value - low, modulus) + low
        result = value
        if underflows:
            result += indicator(less(value, low)) * modulus
        if overflows:
            result -= indicator(less(high, value)) * modulus
        return result
