"""Arithmetic and comparisons, as in Rust, except that numbers of different types may meet. Integers wrap."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oxide_analyzers.debugger import value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.value_types import BOOL, EnumType, NumberKind, NumberType, PointerType
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.ptx.datatypes import Array

# A literal with no suffix takes the type of what it meets.
INTEGER_LITERAL = NumberType("i64", 8, NumberKind.SIGNED)
FLOAT_LITERAL = NumberType("f64", 8, NumberKind.FLOAT)

PRIMITIVES = {
    each.name: each
    for each in (
        *(value_types.number_type(np.dtype(code)) for code in "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 b1".split()),
        value_types.USIZE,
        NumberType("isize", 8, NumberKind.SIGNED),
    )
}
_COMPARISONS: dict[str, Callable[[Array, Array], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Array, Array], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: left / right if left.dtype.kind == "f" else (left - np.fmod(left, right)) // right,
    "%": np.fmod,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "min": np.fmin,
    "max": np.fmax,
}
_FLOAT_METHODS: dict[str, Callable[[Array], Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "floor": np.floor,
    "ceil": np.ceil,
    "is_nan": np.isnan,
    "is_infinite": np.isinf,
    "is_finite": np.isfinite,
}
NUMBER_METHODS = ("abs", *_FLOAT_METHODS)


def number(number_type: NumberType, threads: ThreadGroup, numbers: Array) -> Value:
    return Value.of(number_type, threads, numbers.astype(number_type.dtype))


def truth(value: Value) -> Array:
    return np.asarray(value.as_number().numbers() != 0)


def unary(name: str, operand: Value) -> Value:
    """`-`, `!` or one of `NUMBER_METHODS`."""
    operand_type, numbers = _typed_numbers(operand)
    is_float = operand_type.kind is NumberKind.FLOAT
    if name in ("-", "abs") and operand_type.kind is not NumberKind.BOOL:
        result = -numbers if name == "-" else np.abs(numbers)
    elif name == "!" and not is_float:
        result = ~numbers
    elif name in _FLOAT_METHODS and is_float:
        result = _FLOAT_METHODS[name](numbers)
    else:
        raise DebugError(f"`{name}` cannot be applied to a `{operand_type.name}`")
    return number(BOOL if result.dtype.kind == "b" else operand_type, operand.threads, result)


def binary(name: str, left: Value, right: Value) -> Value:
    """An operator, `min` or `max`."""
    threads = left.threads
    left = left.as_number()
    right = right.as_number()
    if isinstance(left.type, PointerType) and isinstance(right.type, NumberType) and name in ("+", "-"):
        indices = right.numbers().astype(np.int64)
        return left.element(indices if name == "+" else -indices).address()
    common = _common_type(left, right)
    if name in _COMPARISONS:
        # Integers are compared by their values, so that -1 is less than an unsigned one.
        operands = [
            each.numbers() if common.is_integer else each.numbers().astype(common.dtype) for each in (left, right)
        ]
        return number(BOOL, threads, _COMPARISONS[name](*operands))
    first = left.numbers().astype(common.dtype)
    second = right.numbers().astype(common.dtype)
    if name in ("/", "%") and common.is_integer:
        threads.fail(second == 0, "it divides by zero")
    try:
        return number(common, threads, _ARITHMETIC[name](first, second))
    except TypeError:
        raise DebugError(f"`{name}` cannot be applied to a `{common.name}`") from None


def cast(value: Value, target: NumberType) -> Value:
    value = value.behind_references()
    if isinstance(value.type, EnumType) and value.type.discriminant is not None:
        value = value.part(value.type.discriminant)
    numbers = value.as_number().numbers()
    if numbers.dtype.kind != "f" or not target.is_integer:
        return number(target, value.threads, numbers)
    assert target.dtype is not None
    limits = np.iinfo(target.dtype)
    wide = np.nan_to_num(numbers.astype(np.float64))
    result = np.clip(wide, limits.min, limits.max).astype(target.dtype)
    result[wide >= limits.max] = limits.max  # the largest 64-bit integers are no floats
    return number(target, value.threads, result)


def _typed_numbers(value: Value) -> tuple[NumberType, Array]:
    value = value.as_number()
    return value.type if isinstance(value.type, NumberType) else value_types.USIZE, value.numbers()


def _common_type(left: Value, right: Value) -> NumberType:
    """A float before an integer, a variable's type before a literal's, and a wider one before a narrower."""
    operands = [_typed_numbers(left), _typed_numbers(right)]

    def precedence(number_type: NumberType) -> tuple[bool, bool, bool, int]:
        is_typed = number_type not in (INTEGER_LITERAL, FLOAT_LITERAL)
        return number_type.kind is NumberKind.FLOAT, number_type.is_integer, is_typed, number_type.size

    common = max((number_type for number_type, _ in operands), key=precedence)
    for number_type, numbers in operands:
        if number_type is INTEGER_LITERAL and common.is_integer and (numbers.astype(common.dtype) != numbers).any():
            return INTEGER_LITERAL
    return common
