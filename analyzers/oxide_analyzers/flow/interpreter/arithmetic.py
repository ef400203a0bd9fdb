"""Rust's integer operators, casts and methods, as terms."""

import operator
from collections.abc import Callable
from functools import partial

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import ONE, TRUE, ZERO, Op, Term, binary, equal, less, negate
from oxide_analyzers.flow.values import OptionValue, Value, some
from oxide_analyzers.model import primitives
from oxide_analyzers.syntax.nodes import INTEGER_TYPES, Path

BinaryFunction = Callable[[Term, Term], Term]

_MAX_EXPONENT = 64
# A cast to a type of at least this many bits is taken to keep its value.
_WIDE_BITS = 32
# A constant below this fits any type that an index has.
_FITS_ANY_INDEX_TYPE = 2**31


def _not_equal(left: Term, right: Term) -> Term:
    return negate(equal(left, right))


_OPERATORS: dict[str, BinaryFunction] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": partial(binary, Op.DIV),
    "%": partial(binary, Op.REM),
    "<<": partial(binary, Op.SHL),
    ">>": partial(binary, Op.SHR),
    "&": partial(binary, Op.AND),
    "|": partial(binary, Op.OR),
    "^": partial(binary, Op.XOR),
    "==": equal,
    "!=": _not_equal,
    "<": less,
    ">": lambda left, right: less(right, left),
    "<=": lambda left, right: negate(less(right, left)),
    ">=": lambda left, right: negate(less(left, right)),
}
_BOOLEAN_OPERATORS: dict[str, BinaryFunction] = {"&": terms.both, "|": terms.either, "^": _not_equal}

_BINARY_METHODS: dict[str, BinaryFunction] = {
    "min": partial(binary, Op.MIN),
    "max": partial(binary, Op.MAX),
    "div_ceil": terms.div_ceil,
    "div_euclid": partial(binary, Op.DIV),
    "rem_euclid": partial(binary, Op.REM),
    "next_multiple_of": lambda value, step: terms.div_ceil(value, step) * step,
    "is_multiple_of": lambda value, step: equal(binary(Op.REM, value, step), ZERO),
    "abs_diff": lambda left, right: binary(Op.MAX, left, right) - binary(Op.MIN, left, right),
    "saturating_sub": lambda left, right: binary(Op.MAX, left, right) - right,
}
_IDENTITY_METHODS = ("get", "clone", "into", "to_owned")
_METHODS_OF_POSITIVE_CONSTANTS: dict[str, Callable[[int], Term]] = {
    "next_power_of_two": lambda number: terms.const(1 << (number - 1).bit_length()),
    "is_power_of_two": lambda number: terms.boolean(number.bit_count() == 1),
    "trailing_zeros": lambda number: terms.const((number & -number).bit_length() - 1),
    "ilog2": lambda number: terms.const(number.bit_length() - 1),
    "count_ones": lambda number: terms.const(number.bit_count()),
}
# The two halves of a name such as `wrapping_add`.
_OVERFLOW_MODES = ("wrapping", "saturating", "unchecked", "checked")
_OPERATOR_NAMES = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "shl": "<<", "shr": ">>"}
_GROWING_OPERATIONS = ("add", "mul", "shl")
_NARROW_VALUE_BITS = (7, 8, 15, 16)


def operate(symbol: str, left: Term, right: Term) -> Term:
    """A binary operator other than `&&` and `||`."""
    if symbol in _BOOLEAN_OPERATORS and (left.is_boolean or right.is_boolean):
        return _BOOLEAN_OPERATORS[symbol](left, right)
    return _OPERATORS[symbol](left, right)


def complement(value: Term) -> Term:
    """`!value`. What may be of any type is taken for a boolean."""
    if value.is_boolean or value.op in terms.UNINTERPRETED:
        return negate(value)
    return terms.make(Op.INVERT, value)


def associated_constant(path: Path) -> Term | None:
    """`u32::MAX`, `u32::MIN` or `u32::BITS`, of any integer type."""
    if len(path) < 2 or path[-2] not in INTEGER_TYPES:
        return None
    integer_type, name = path[-2:]
    least, greatest = primitives.range_of(integer_type)
    constants = {"MIN": least, "MAX": greatest, "BITS": primitives.bits_of(integer_type)}
    return terms.const(constants[name]) if name in constants else None


def cast(value: Term, target_type: str) -> Term:
    """`value as target_type`."""
    if target_type not in INTEGER_TYPES:
        return terms.opaque(f"as {target_type}", value)
    if value.is_boolean:
        return terms.if_then_else(value, ONE, ZERO)
    bits = primitives.bits_of(target_type)
    if value.value is not None:
        least, _ = primitives.range_of(target_type)
        return terms.const((value.value - least) % (1 << bits) + least)
    if bits >= _WIDE_BITS:
        return value
    if primitives.is_signed(target_type):
        return terms.opaque(f"as {target_type}", value)
    return binary(Op.REM, value, terms.const(1 << bits))


def method(value: Term, name: str, arguments: list[Term]) -> Value | None:
    """A method of an integer. None if we do not know it."""
    if not arguments:
        return _method_without_arguments(value, name)
    if name == "clamp" and len(arguments) == 2:
        least, greatest = arguments
        return binary(Op.MIN, binary(Op.MAX, value, least), greatest)
    if len(arguments) != 1:
        return None
    if name in _BINARY_METHODS:
        return _BINARY_METHODS[name](value, arguments[0])
    if name == "pow":
        return _power(value, arguments[0].value)
    return _method_with_overflow_mode(value, name, arguments[0])


def _method_without_arguments(value: Term, name: str) -> Value | None:
    if name in _IDENTITY_METHODS:
        return value
    if name == "try_into":
        return some(value)
    if name in _METHODS_OF_POSITIVE_CONSTANTS and value.value is not None and value.value > 0:
        return _METHODS_OF_POSITIVE_CONSTANTS[name](value.value)
    return None


def _power(base: Term, exponent: int | None) -> Term | None:
    if exponent is None or not 0 <= exponent <= _MAX_EXPONENT:
        return None
    result = ONE
    for _ in range(exponent):
        result *= base
    return result


def _method_with_overflow_mode(left: Term, name: str, right: Term) -> Value | None:
    """`wrapping_add`, `checked_mul` and the like. Only a subtraction below 0 and a division by 0 are seen to fail."""
    mode, _, operation = name.partition("_")
    if mode not in _OVERFLOW_MODES or operation not in _OPERATOR_NAMES:
        return None
    result = operate(_OPERATOR_NAMES[operation], left, right)
    if result.value is not None and not 0 <= result.value < _FITS_ANY_INDEX_TYPE:  # the type decides, and we lack it
        return terms.opaque(name, left, right)
    if mode in ("wrapping", "saturating") and operation in _GROWING_OPERATIONS:
        return terms.if_then_else(_may_pass_narrow_type(left, right, result), terms.opaque(name, left, right), result)
    if mode != "checked":
        return result
    succeeds = TRUE
    if operation == "sub":
        succeeds = negate(less(left, right))
    elif operation in ("div", "rem"):
        succeeds = less(ZERO, right)
    return OptionValue(succeeds, result)


def _may_pass_narrow_type(left: Term, right: Term, result: Term) -> Term:
    """Whether some type of 8 or 16 bits holds both operands, so that it may be theirs, and does not hold the result."""
    passes = terms.FALSE
    for bits in _NARROW_VALUE_BITS:
        limit = terms.const(1 << bits)
        passes = terms.either(passes, terms.both(less(left, limit), less(right, limit), negate(less(result, limit))))
    return passes
