"""What arithmetic instructions compute, on expressions.

`_ROWS` has a function for each opcode that is modelled exactly. Any other, and all of floating point, is an
uninterpreted function of its operands.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.prover.smt.arithmetic import (
    absolute,
    floor_divide,
    if_then_else,
    indicator,
    maximum,
    minimum,
    modulo,
    quotient,
    remainder,
)
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    ApplicationExpr,
    Expr,
    Taint,
    UninterpretedFunction,
    constant,
    varying_in,
)
from oxide_analyzers.prover.smt.logic import all_of, any_of, equal, less, negate, not_equal
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange
from oxide_analyzers.prover.symbolic.bitwise import bitwise_and, bitwise_xor, power_of_two
from oxide_analyzers.prover.symbolic.machine_integers import (
    S32,
    U32,
    MachineInt,
    WrappingModel,
    arbitrary,
    machine_int,
    with_small_coefficients,
)
from oxide_analyzers.prover.symbolic.pointers import base_candidates, is_surely_pointer
from oxide_analyzers.prover.symbolic.reciprocals import ScaledProduct, with_remainders
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.integer_arithmetic import UNSIGNED_COMPARISONS
from oxide_analyzers.ptx.modifiers import Mnemonic

# A larger polynomial is a hash, not an index, and would only slow the solver.
_MAX_SUMMANDS = 64
_MAX_DEGREE = 5
_MAX_NESTED_APPLICATIONS = 3
_BIT_COUNTS = IntRange(0, 64)


@dataclass(frozen=True, slots=True)
class _RowContext:
    """What a row needs besides its operands."""

    wrapping: WrappingModel
    mnemonic: Mnemonic

    @property
    def bits(self) -> int:
        """The width of the sources."""
        return self.mnemonic.type.bits

    def number(self, operand: Expr) -> Expr:
        """A source as a number of the instruction's type."""
        return self.wrapping.interpret(operand, machine_int(self.mnemonic.type))


def compute(wrapping: WrappingModel, mnemonic: Mnemonic, formula: Formula, operands: Sequence[Expr]) -> Expr:
    """The result of an arithmetic instruction, modulo its width."""
    constants = [operand.constant for operand in operands if operand.constant is not None]
    is_left_to_hardware = "approx" in mnemonic.flags or "full" in mnemonic.flags
    if len(constants) == len(operands) and not is_left_to_hardware:
        return constant(_folded(formula, constants))
    only_moves_bits = mnemonic.opcode in ("mov", "selp")
    if not only_moves_bits and any(datatype.is_float for datatype in mnemonic.types):
        return _uninterpreted(str(mnemonic), operands, machine_int(formula.result_type).range, Taint.NONE)
    row = _ROWS.get(mnemonic.opcode)
    result = row(_RowContext(wrapping, mnemonic), *operands) if row else None
    if result is None or _is_too_large(result):
        values = _BIT_COUNTS if mnemonic.opcode in ("popc", "clz") else machine_int(formula.result_type).range
        return _uninterpreted(str(mnemonic), operands, values, Taint.APPROXIMATE)
    if mnemonic.opcode == "cvt":
        return result
    if mnemonic.opcode in ("add", "sub", "mad"):
        result = with_remainders(with_small_coefficients(result, formula.result_type.bits))
    return with_small_coefficients(result, formula.result_type.bits)


def _folded(formula: Formula, constants: Sequence[int]) -> int:
    """The emulator's own formula gives the result for constants."""
    lanes = []
    for value, datatype in zip(constants, formula.source_types, strict=True):
        lanes.append(np.array([value % 2**64], np.uint64).astype(datatype.dtype))
    with np.errstate(all="ignore"):
        return int(formula.compute(*lanes)[0])


def _is_too_large(result: Expr) -> bool:
    summands = result.summands
    return len(summands) > _MAX_SUMMANDS or any(len(monomial) > _MAX_DEGREE for monomial, _ in summands)


def _uninterpreted(label: Hashable, operands: Sequence[Expr], values: IntRange, taints: Taint) -> Expr:
    """At the end of a long chain of these, only what the chain depends on is kept, so that formulas stay small."""
    if not _has_nested_applications(operands, _MAX_NESTED_APPLICATIONS):
        return UninterpretedFunction(label, values, taints=taints)(*operands)
    for operand in operands:
        taints |= operand.taints & (Taint.DATA | Taint.APPROXIMATE)
    return arbitrary(varying_in(operands), values, taints)


def _has_nested_applications(exprs: Sequence[Expr], depth: int) -> bool:
    if depth == 0:
        return True
    applications = (expr for expr in exprs if isinstance(expr, ApplicationExpr))
    return any(_has_nested_applications(application.children, depth - 1) for application in applications)


# The rows. One that gives None does not cover these modifiers or operands.


def _multiply(context: _RowContext, left: Expr, right: Expr, addend: Expr = ZERO) -> Expr:
    if "lo" not in context.mnemonic.flags:
        left = context.number(left)
        right = context.number(right)
    shift = context.bits if "hi" in context.mnemonic.flags else 0
    product = floor_divide(left * right, 2**shift) if shift else left * right
    if right.constant is not None and right.constant > 1:
        scaled = ScaledProduct(left, right.constant, shift)
        context.wrapping.scaled_products[product] = scaled
        if shift and (exact := scaled.as_quotient()) is not None:
            return exact + addend
    return product + addend


def _multiply_24_bits(context: _RowContext, left: Expr, right: Expr, addend: Expr = ZERO) -> Expr:
    int_type = MachineInt(24, context.mnemonic.type.is_signed)
    return context.wrapping.interpret(left, int_type) * context.wrapping.interpret(right, int_type) + addend


def _divide(context: _RowContext, dividend: Expr, divisor: Expr) -> Expr:
    """`div` rounds towards zero, and `rem` has the sign of the dividend."""
    dividend = context.number(dividend)
    divisor = context.number(divisor)
    is_dividend_negative = less(dividend, 0)
    dividend_size = absolute(dividend)
    is_divisor_negative = less(divisor, 0)
    divisor_size = absolute(divisor)
    if context.mnemonic.opcode == "rem":
        return _negated_where(is_dividend_negative, remainder(dividend_size, divisor_size))
    result = _negated_where(is_dividend_negative, quotient(dividend_size, divisor_size))
    return _negated_where(is_divisor_negative, result)


def _negated_where(condition: Expr, value: Expr) -> Expr:
    return if_then_else(condition, -value, value)


def _shift_left(context: _RowContext, value: Expr, count: Expr) -> Expr:
    count = context.wrapping.interpret(count, U32)
    if count.constant is not None:
        return value * (1 << min(count.constant, context.bits))
    power = _shift_factor(count, context.bits)
    return if_then_else(less(count, context.bits), value * power, ZERO)


def _shift_right(context: _RowContext, value: Expr, count: Expr) -> Expr:
    count = context.wrapping.interpret(count, U32)
    if count.constant is not None:
        return _shifted_right(context, context.number(value), min(count.constant, context.bits))
    power = _shift_factor(count, context.bits)
    keeps_some_bits = less(count, context.bits)
    value = context.number(value)
    if value.range.low >= 0:
        return if_then_else(keeps_some_bits, quotient(value, power), ZERO)
    is_negative = less(value, 0)
    negative_values = IntRange(value.range.low, -1)
    if_negative = _uninterpreted(str(context.mnemonic), (value, count), negative_values, Taint.APPROXIMATE)
    otherwise = if_then_else(keeps_some_bits, quotient(absolute(value), power), ZERO)
    return if_then_else(is_negative, if_negative, otherwise)


def _shifted_right(context: _RowContext, number: Expr, count: int) -> Expr:
    scaled = context.wrapping.scaled_products.get(number)
    exact = scaled.shifted(count).as_quotient() if scaled else None
    return floor_divide(number, 1 << count) if exact is None else exact


def _shift_factor(count: Expr, bits: int) -> Expr:
    return power_of_two(minimum(count, constant(bits - 1)), bits)


def _complement(context: _RowContext, value: Expr) -> Expr:
    if context.bits == 1:
        return indicator(equal(value, 0))
    return -value - 1


def _logic(context: _RowContext, left: Expr, right: Expr) -> Expr:
    opcode = context.mnemonic.opcode
    if context.bits == 1 or left.range.hull(right.range).is_within(ZERO_OR_ONE):
        return _logic_of_truth_values(opcode, left, right)
    if opcode == "xor":
        return bitwise_xor(context.wrapping, left, right, context.bits)
    common_bits = bitwise_and(context.wrapping, left, right, context.bits)
    return common_bits if opcode == "and" else left + right - common_bits


def _logic_of_truth_values(opcode: str, left: Expr, right: Expr) -> Expr:
    conditions = (not_equal(left, 0), not_equal(right, 0))
    if opcode == "and":
        return indicator(all_of(*conditions))
    if opcode == "or":
        return indicator(any_of(*conditions))
    are_both_true = all_of(*conditions)
    return indicator(all_of(any_of(*conditions), negate(are_both_true)))


def _compare(context: _RowContext, left: Expr, right: Expr, other_predicate: Expr | None = None) -> Expr:
    """`setp`, which may combine its test with a further predicate, as in `setp.lt.and`."""
    flags = context.mnemonic.flags
    comparison = UNSIGNED_COMPARISONS.get(flags[0], flags[0])
    if comparison in ("eq", "ne"):
        test = _have_equal_bits(context, left, right)
    else:
        left = context.number(left)
        right = context.number(right)
        test = less(left, right) if comparison in ("lt", "ge") else less(right, left)
    if comparison in ("ne", "ge", "le"):
        test = negate(test)
    if other_predicate is None:
        return indicator(test)
    return _logic_of_truth_values(flags[1], indicator(test), other_predicate)


def _have_equal_bits(context: _RowContext, left: Expr, right: Expr) -> Expr:
    """Values that are less than the modulus apart have equal bits only if they are equal."""
    modulus = 2**context.bits
    less_than_modulus = IntRange(1 - modulus, modulus - 1)
    difference = with_small_coefficients(left - right, context.bits)
    if context.wrapping.takes_to_fit(difference, less_than_modulus):
        return equal(difference, 0)
    return equal(modulo(difference, modulus), 0)


def _convert(context: _RowContext, value: Expr) -> Expr | None:
    if context.mnemonic.flags:
        return None
    result_type = context.mnemonic.types[0]
    if result_type.bits <= context.bits:
        return value  # it is congruent to the result already
    bases = base_candidates(value)
    if bases and is_surely_pointer(bases[0]):
        # A 32-bit address must keep its base pointer in sight.
        return bases[0] + context.wrapping.interpret(value - bases[0], S32)
    return context.number(value)


def _bit_field(context: _RowContext, start: Expr, length: Expr) -> tuple[int, int] | None:
    """What its lowest bit is worth and how many values it has, if it is constant and inside the word."""
    if start.constant is None or length.constant is None:
        return None
    if not 0 <= start.constant < start.constant + length.constant <= context.bits:
        return None
    return 1 << start.constant, 1 << length.constant


def _extract_field(context: _RowContext, value: Expr, start: Expr, length: Expr) -> Expr | None:
    if (field := _bit_field(context, start, length)) is None:
        return None
    unit, value_count = field
    negative_count = value_count // 2 if context.mnemonic.type.is_signed else 0
    return modulo(floor_divide(value, unit) + negative_count, value_count) - negative_count


def _insert_field(context: _RowContext, inserted: Expr, target: Expr, start: Expr, length: Expr) -> Expr | None:
    if (field := _bit_field(context, start, length)) is None:
        return None
    unit, value_count = field
    new_field = modulo(inserted, value_count)
    old_field = modulo(floor_divide(target, unit), value_count)
    return target + (new_field - old_field) * unit


_ROWS: dict[str, Callable[..., Expr | None]] = {
    "mov": lambda context, value: value,
    "add": lambda context, left, right: left + right,
    "sub": lambda context, left, right: left - right,
    "neg": lambda context, value: -value,
    "abs": lambda context, value: absolute(context.number(value)),
    "min": lambda context, left, right: minimum(context.number(left), context.number(right)),
    "max": lambda context, left, right: maximum(context.number(left), context.number(right)),
    "selp": lambda context, if_true, if_false, predicate: if_then_else(not_equal(predicate, 0), if_true, if_false),
    "mul": _multiply,
    "mad": _multiply,
    "mul24": _multiply_24_bits,
    "mad24": _multiply_24_bits,
    "div": _divide,
    "rem": _divide,
    "shl": _shift_left,
    "shr": _shift_right,
    "not": _complement,
    "and": _logic,
    "or": _logic,
    "xor": _logic,
    "setp": _compare,
    "cvt": _convert,
    "bfe": _extract_field,
    "bfi": _insert_field,
}
