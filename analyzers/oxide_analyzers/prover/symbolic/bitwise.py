"""Bitwise operations as arithmetic, since the solver works on integers and not on bit vectors."""

import operator
from collections.abc import Iterator

from oxide_analyzers.prover.smt.arithmetic import floor_divide, indicator, minimum, modulo, remainder
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    AndExpr,
    ExclusiveOr,
    Expr,
    IfExpr,
    IsZeroExpr,
    NotExpr,
    Taint,
    UninterpretedFunction,
    coefficient_gcd,
    constant_term,
    has_label,
    in_creation_order,
)
from oxide_analyzers.prover.smt.logic import all_of, equal, not_equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE, MachineInt, WrappingModel

_MAX_CASES = 12
"""Of the bits or the shift counts that are written out one by one."""
_CAST_BITS = 32
"""A compiler writes a cast of 64 bits to so many, and back, as a mask."""


class PowerOfTwoLabel:
    """Labels 2 to the power of its argument."""


class BitwiseAndLabel:
    """Labels the bitwise `and` of its two arguments."""


_POWER_OF_TWO = PowerOfTwoLabel()
_BITWISE_AND = BitwiseAndLabel()
_EXCLUSIVE_OR = ExclusiveOr()


def power_of_two(exponent: Expr, bits: int) -> Expr:
    """It is exact if the exponent has only a few values."""
    low, high = exponent.range
    counts = range(low, high + 1, coefficient_gcd(exponent - constant_term(exponent)) or 1)
    if exponent.range.is_within(IntRange(0, bits - 1)) and len(counts) <= _MAX_CASES + 1:
        return sum((indicator(equal(exponent, count)) * 2**count for count in counts), ZERO)
    powers = IntRange(1, 2 ** (bits - 1))
    function = UninterpretedFunction(_POWER_OF_TWO, powers, IntRange(1, SMALL_SIZE), Taint.APPROXIMATE, _two_to_the)
    return function(exponent)


def _two_to_the(exponent: int) -> int:
    return 1 << max(exponent, 0)


def bitwise_and(wrapping: WrappingModel, left: Expr, right: Expr, bits: int) -> Expr:
    """`or` follows from it: `a | b` is `a + b - (a & b)`."""
    if (exact := _exact_and(wrapping, left, right, bits)) is not None:
        return exact
    unsigned = MachineInt(bits)
    first, second = in_creation_order(wrapping.interpret(operand, unsigned) for operand in (left, right))
    # Below the lowest bit that one of them can have, as in `block << 24 | index`, the result has none.
    unit = max(_lowest_possible_bit(first), _lowest_possible_bit(second))
    first = floor_divide(first, unit)
    second = floor_divide(second, unit)
    # All else that is known is that the result is no greater than either operand.
    function = UninterpretedFunction(_BITWISE_AND, unsigned.range, None, Taint.APPROXIMATE, operator.and_)
    return minimum(function(first, second), minimum(first, second)) * unit


def bitwise_xor(wrapping: WrappingModel, left: Expr, right: Expr, bits: int) -> Expr:
    if (common_bits := _exact_and(wrapping, left, right, bits)) is not None:
        return left + right - common_bits * 2
    first, second = in_creation_order(wrapping.interpret(operand, MachineInt(bits)) for operand in (left, right))
    values = _values_of_xor(first.range, second.range, bits)
    small_values = _values_of_xor(first.small_range, second.small_range, bits)
    return UninterpretedFunction(_EXCLUSIVE_OR, values, small_values, Taint.APPROXIMATE, operator.xor)(first, second)


def _values_of_xor(left: IntRange, right: IntRange, bits: int) -> IntRange:
    bit_count = max(left.high, right.high, 1).bit_length()
    return IntRange(0, 2 ** min(bit_count, bits) - 1)


def _exact_and(wrapping: WrappingModel, left: Expr, right: Expr, bits: int) -> Expr | None:
    for value, mask in ((left, right), (right, left)):
        if mask.constant is not None:
            return _masked(wrapping, value, mask.constant, bits)
    if _is_above(wrapping, left, right) or _is_above(wrapping, right, left):
        return ZERO
    highest_values = [operand.range.high for operand in (left, right) if operand.range.low >= 0]
    if highest_values and min(highest_values).bit_length() <= _MAX_CASES:
        return _bit_by_bit(left, right, min(highest_values).bit_length())
    for value, mask in ((left, right), (right, left)):
        if has_label(mask + 1, PowerOfTwoLabel):
            return remainder(wrapping.interpret(value, MachineInt(bits)), mask + 1)
    return None


def _masked(wrapping: WrappingModel, value: Expr, mask: int, bits: int) -> Expr:
    result = ZERO
    for start, end in runs_of_ones(mask % 2**bits, bits):
        if end == bits:
            below_end = value
        elif _CAST_BITS in (end, end - start):
            below_end = wrapping.interpret(value, MachineInt(end))
        else:
            below_end = modulo(value, 2**end)
        result += floor_divide(below_end, 2**start) * 2**start
    return result


def runs_of_ones(mask: int, bits: int) -> Iterator[tuple[int, int]]:
    """For each run of set bits, the position of its lowest one and the position after its highest."""
    changes = mask ^ (mask << 1)
    edges = [position for position in range(bits + 1) if (changes >> position) & 1]
    return zip(edges[::2], edges[1::2], strict=True)


def _is_above(wrapping: WrappingModel, upper: Expr, lower: Expr) -> bool:
    """Whether all bits of one are above those of the other, as in `block << 8 | thread`."""
    unit = _lowest_possible_bit(upper)
    if unit == 2**_CAST_BITS:  # two halves of a pair
        return wrapping.takes_to_fit(lower, IntRange(0, unit - 1))
    return lower.range.is_within(IntRange(0, unit - 1))


def _lowest_possible_bit(value: Expr) -> int:
    divisor = coefficient_gcd(value) or 1
    return divisor & -divisor


def _bit_by_bit(left: Expr, right: Expr, bit_count: int) -> Expr:
    result = ZERO
    for position in range(bit_count):
        is_set_in_both = all_of(_is_bit_set(left, position), _is_bit_set(right, position))
        result += indicator(is_set_in_both) * 2**position
    return result


def is_bit_product(expr: Expr) -> bool:
    """Whether it is one bit of an `and` that was written out bit by bit, as that of an XOR swizzle is."""
    if not (isinstance(expr, IfExpr) and isinstance(expr.condition, AndExpr)):
        return False
    return all(_is_test_of_bit(test) for test in expr.condition.children)


def _is_test_of_bit(test: Expr) -> bool:
    if not (isinstance(test, NotExpr) and isinstance(test.operand, IsZeroExpr)):
        return False
    return test.operand.operand.range.is_within(IntRange(-1, 1))


def _is_bit_set(value: Expr, position: int) -> Expr:
    return not_equal(modulo(floor_divide(value, 2**position), 2), 0)
