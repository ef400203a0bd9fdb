"""Bitwise operations as arithmetic, since the solver works on integers and not on bit vectors."""

from collections.abc import Iterator

from oxide_analyzers.prover.smt.arithmetic import floor_divide, indicator, minimum, modulo, remainder
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    Expr,
    Taint,
    UninterpretedFunction,
    coefficient_gcd,
    has_label,
    in_creation_order,
)
from oxide_analyzers.prover.smt.logic import all_of, equal, not_equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.machine_integers import SMALL_SIZE, MachineInt, WrappingModel

_MAX_CASES = 12
"""Of the bits or the shift counts that are written out one by one."""
_WIDE_MASK_BITS = 24
"""A mask that reaches this high is taken to come from a compiler's cast, and to clear no bit of a real index."""


class PowerOfTwoLabel:
    """Labels 2 to the power of its argument."""


class BitwiseAndLabel:
    """Labels the bitwise `and` of its two arguments."""


_POWER_OF_TWO = PowerOfTwoLabel()
_BITWISE_AND = BitwiseAndLabel()


def power_of_two(exponent: Expr, bits: int) -> Expr:
    """It is exact if the exponent has only a few values."""
    low, high = exponent.range
    if high - low <= _MAX_CASES and exponent.range.is_within(IntRange(0, bits - 1)):
        cases = (indicator(equal(exponent, count)) * 2**count for count in range(low, high + 1))
        return sum(cases, ZERO)
    function = UninterpretedFunction(
        _POWER_OF_TWO, IntRange(1, 2 ** (bits - 1)), IntRange(1, SMALL_SIZE), Taint.APPROXIMATE
    )
    return function(exponent)


def bitwise_and(wrapping: WrappingModel, left: Expr, right: Expr, bits: int) -> Expr:
    """`or` and `xor` follow from it: `a | b` is `a + b - (a & b)`."""
    if left.constant is not None:
        return _masked(wrapping, right, left.constant, bits)
    if right.constant is not None:
        return _masked(wrapping, left, right.constant, bits)
    if _is_above(wrapping, left, right) or _is_above(wrapping, right, left):
        return ZERO
    highest_values = [operand.range.high for operand in (left, right) if operand.range.low >= 0]
    if highest_values and min(highest_values).bit_length() <= _MAX_CASES:
        return _bit_by_bit(left, right, min(highest_values).bit_length())
    unsigned = MachineInt(bits)
    for value, mask in ((left, right), (right, left)):
        if has_label(mask + 1, PowerOfTwoLabel):
            return remainder(wrapping.interpret(value, unsigned), mask + 1)
    # All that is known is that the result is no greater than either operand.
    first, second = in_creation_order(wrapping.interpret(operand, unsigned) for operand in (left, right))
    function = UninterpretedFunction(_BITWISE_AND, unsigned.range, taints=Taint.APPROXIMATE)
    return minimum(function(first, second), minimum(first, second))


def _masked(wrapping: WrappingModel, value: Expr, mask: int, bits: int) -> Expr:
    result = ZERO
    for start, end in _runs_of_ones(mask % 2**bits, bits):
        is_taken_to_fit = end >= _WIDE_MASK_BITS and value.small_range.is_within(IntRange(0, 2**end - 1))
        if is_taken_to_fit and value.range.high >= 2**end:
            wrapping.assumes_no_overflow = True
        has_nothing_above = end == bits or (is_taken_to_fit and value.range.low >= 0)
        below_end = value if has_nothing_above else modulo(value, 2**end)
        result += floor_divide(below_end, 2**start) * 2**start
    return result


def _runs_of_ones(mask: int, bits: int) -> Iterator[tuple[int, int]]:
    """For each run of set bits, the position of its lowest one and the position after its highest."""
    changes = mask ^ (mask << 1)
    edges = [position for position in range(bits + 1) if (changes >> position) & 1]
    return zip(edges[::2], edges[1::2], strict=True)


def _is_above(wrapping: WrappingModel, upper: Expr, lower: Expr) -> bool:
    """Whether all bits of one are above those of the other, as in `block << 8 | thread`."""
    if lower.range.low < 0:
        return False
    divisor = coefficient_gcd(upper)
    lowest_bit = divisor & -divisor
    if lowest_bit > lower.range.high:
        return True
    if lowest_bit >= 2**_WIDE_MASK_BITS and lowest_bit > lower.small_range.high:
        wrapping.assumes_no_overflow = True
        return True
    return False


def _bit_by_bit(left: Expr, right: Expr, bit_count: int) -> Expr:
    result = ZERO
    for position in range(bit_count):
        is_set_in_both = all_of(_is_bit_set(left, position), _is_bit_set(right, position))
        result += indicator(is_set_in_both) * 2**position
    return result


def _is_bit_set(value: Expr, position: int) -> Expr:
    return not_equal(modulo(floor_divide(value, 2**position), 2), 0)
