"""Rust's integer operators, casts and methods, as terms."""

from collections.abc import Callable

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import ONE, TRUE, ZERO, Op, Term, binary, equal, less, negate
from oxide_analyzers.flow.values import Maybe, Value
from oxide_analyzers.syntax.nodes import INTEGER_TYPES, Path

Binary = Callable[[Term, Term], Term]

_OPERATORS: dict[str, Binary] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: binary(Op.DIV, a, b),
    "%": lambda a, b: binary(Op.REM, a, b),
    "<<": lambda a, b: binary(Op.SHL, a, b),
    ">>": lambda a, b: binary(Op.SHR, a, b),
    "&": lambda a, b: terms.both(a, b) if a.is_boolean or b.is_boolean else binary(Op.AND, a, b),
    "|": lambda a, b: terms.either(a, b) if a.is_boolean or b.is_boolean else binary(Op.OR, a, b),
    "^": lambda a, b: negate(equal(a, b)) if a.is_boolean or b.is_boolean else binary(Op.XOR, a, b),
    "==": equal,
    "!=": lambda a, b: negate(equal(a, b)),
    "<": less,
    ">": lambda a, b: less(b, a),
    "<=": lambda a, b: negate(less(b, a)),
    ">=": lambda a, b: negate(less(a, b)),
}
_NAMED = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "shl": "<<", "shr": ">>"}
_METHODS: dict[str, Binary] = {
    "min": lambda a, b: binary(Op.MIN, a, b),
    "max": lambda a, b: binary(Op.MAX, a, b),
    "div_ceil": terms.div_ceil,
    "div_euclid": _OPERATORS["/"],
    "rem_euclid": _OPERATORS["%"],
    "next_multiple_of": lambda a, b: terms.div_ceil(a, b) * b,
    "is_multiple_of": lambda a, b: equal(binary(Op.REM, a, b), ZERO),
    "abs_diff": lambda a, b: binary(Op.MAX, a, b) - binary(Op.MIN, a, b),
    "saturating_sub": lambda a, b: binary(Op.MAX, a, b) - b,
}
_IDENTITY = ("get", "clone", "into", "to_owned")


def operate(operator: str, a: Term, b: Term) -> Term:
    return _OPERATORS[operator](a, b)


def _bits(name: str) -> int:
    return 64 if name.endswith("size") else int(name[1:])


def limit(path: Path) -> Term | None:
    """`u32::MAX` and its kin."""
    if len(path) < 2 or path[-2] not in INTEGER_TYPES:
        return None
    bits, signed = _bits(path[-2]), path[-2][0] == "i"
    known = {"MAX": 2 ** (bits - signed) - 1, "MIN": -(2 ** (bits - 1)) * signed, "BITS": bits}
    return terms.const(known[path[-1]]) if path[-1] in known else None


def convert(value: Term, target: str) -> Term:
    """`value as target`."""
    if target not in INTEGER_TYPES:
        return terms.opaque(f"as {target}", value)
    if value.is_boolean:
        return terms.choose(value, ONE, ZERO)
    bits, signed = _bits(target), target[0] == "i"
    if value.value is not None:
        half = 2 ** (bits - 1) * signed
        return terms.const((value.value + half) % 2**bits - half)
    if bits >= 32:
        return value
    return terms.opaque(f"as {target}", value) if signed else binary(Op.REM, value, terms.const(2**bits))


def method(value: Term, name: str, arguments: list[Term]) -> Value | None:
    if not arguments:
        return _unary(value, name)
    if name == "clamp" and len(arguments) == 2:
        return binary(Op.MIN, binary(Op.MAX, value, arguments[0]), arguments[1])
    if len(arguments) != 1:
        return None
    other = arguments[0]
    if name in _METHODS:
        return _METHODS[name](value, other)
    if name == "pow" and other.value is not None and 0 <= other.value <= 64:
        result = ONE
        for _ in range(other.value):
            result *= value
        return result
    style, _, operation = name.partition("_")
    if operation not in _NAMED or style not in ("wrapping", "saturating", "unchecked", "checked"):
        return None
    result = operate(_NAMED[operation], value, other)
    if result.value is not None and not 0 <= result.value < 2**31:  # the type decides, and we lack it
        return terms.opaque(name, value, other)
    if style != "checked":
        return result
    fits = {"sub": negate(less(value, other)), "div": less(ZERO, other), "rem": less(ZERO, other)}
    return Maybe(fits.get(operation, TRUE), result)


def _unary(value: Term, name: str) -> Value | None:
    if name in _IDENTITY:
        return value
    if name == "try_into":
        return Maybe(TRUE, value)
    known = value.value
    if known is None or known <= 0:
        return None
    results = {
        "next_power_of_two": terms.const(1 << (known - 1).bit_length()),
        "is_power_of_two": terms.truth(known.bit_count() == 1),
        "trailing_zeros": terms.const((known & -known).bit_length() - 1),
        "ilog2": terms.const(known.bit_length() - 1),
        "count_ones": terms.const(known.bit_count()),
    }
    return results.get(name)
