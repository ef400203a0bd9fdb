"""Parse the text of operands and initializers. No other module reads them as text."""

import re
import struct
from collections.abc import Callable

from oxide_analyzers.ptx.operands import (
    Address,
    Immediate,
    InitialAddress,
    InitialValue,
    Negation,
    Operand,
    ParameterList,
    Register,
    ResultPair,
    Sink,
    SpecialRegister,
    Symbol,
    UnparsedOperand,
    VectorOperand,
)

Lookup = Callable[[str], Register | Symbol | None]
"""Gives what a name is declared as, or None if it is not declared."""

NAME = r"[%$\w][\w$]*"
_ONE_OPERAND = re.compile(r"(?:\[(?:\{[^}]*\}|[^\]])*\]|\{[^}]*\}|\([^)]*\)|[^,])+")
_NAME_AND_AXIS = re.compile(r"(?P<name>[%$A-Za-z_][\w$]*)(?:\.(?P<axis>[xyz]))?")
_BASE_AND_OFFSET = re.compile(r"(?P<base>[^+-]+)(?:\+|(?=-))(?P<offset>-?\w+)")
_INTEGER = re.compile(r"(?P<minus>-?)(?:(?P<octal>0[0-7]+)|(?P<other>0[xX][0-9a-fA-F]+|0[bB][01]+|0|[1-9]\d*))U?")
_SINGLE_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}")
_DOUBLE_BITS = re.compile(r"0[dD][0-9a-fA-F]{16}")
_DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][+-]?\d+)?")
_INITIAL_ADDRESS = re.compile(
    r"(?:0xFF(?P<zeros>(?:00)*)\()?(?P<generic>generic\()?(?P<name>[\w$]+)\)?(?:\+(?P<offset>\d+))?\)?"
)
_MAX_NESTING = 4


def split_operands(text: str) -> list[str]:
    """Splits at the commas that are outside brackets, and drops all white space."""
    return _ONE_OPERAND.findall("".join(text.split()))


def parse_operand(text: str, lookup: Lookup, depth: int = 0) -> Operand:
    """One of the pieces that `split_operands` gives."""

    def parse_each(pieces: list[str]) -> tuple[Operand, ...]:
        return tuple(parse_operand(piece, lookup, depth + 1) for piece in pieces)

    if named := _NAME_AND_AXIS.fullmatch(text):
        return _named(named, lookup)
    if (number := _number(text)) is not None:
        return number
    if not text or depth > _MAX_NESTING:
        return UnparsedOperand(text)
    brackets = text[0] + text[-1]
    inside = split_operands(text[1:-1])
    if brackets == "[]" and inside:
        base, offset = _split_offset(inside[0])
        return Address(parse_operand(base, lookup, depth + 1), offset, parse_each(inside[1:]))
    if brackets == "{}" and inside:
        return VectorOperand(parse_each(inside))
    if brackets == "()":
        return ParameterList(parse_each(inside))
    if text.startswith("!"):
        return Negation(parse_operand(text[1:], lookup, depth + 1))
    if text.count("|") == 1:
        return ResultPair(parse_each(text.split("|")))
    return _symbol_with_offset(text, lookup)


def parse_initializer(text: str) -> tuple[InitialValue, ...]:
    """The values after the `=` of a declaration, with nested braces flattened."""
    return tuple(_initial_value(piece) for piece in re.findall(r"[^\s,{}]+", text))


def _named(match: re.Match[str], lookup: Lookup) -> Operand:
    name = match["name"]
    declared = lookup(name)
    is_special = declared is None and (name.startswith("%") or name == "WARP_SZ")
    if match["axis"]:
        return SpecialRegister(name, "xyz".index(match["axis"])) if is_special else UnparsedOperand(match[0])
    if is_special:
        return SpecialRegister(name)
    if name == "_":
        return Sink()
    return declared or Symbol(name)


def _symbol_with_offset(text: str, lookup: Lookup) -> Operand:
    name, offset = _split_offset(text)
    named = _NAME_AND_AXIS.fullmatch(name)
    if named and isinstance(base := _named(named, lookup), Symbol):
        return Symbol(base.name, offset)
    return UnparsedOperand(text)


def _split_offset(text: str) -> tuple[str, int]:
    """`%rd1` and -8 for `%rd1+-8`. Text that does not end in an integer offset is all base."""
    match = _BASE_AND_OFFSET.fullmatch(text)
    if match and (offset := _integer(match["offset"])) is not None:
        return match["base"], offset
    return text, 0


def _integer(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    if match is None:
        return None
    magnitude = int(match["octal"], 8) if match["octal"] else int(match["other"], 0)
    return -magnitude if match["minus"] else magnitude


def _number(text: str) -> Immediate | None:
    if (integer := _integer(text)) is not None:
        return Immediate(integer)
    if _SINGLE_BITS.fullmatch(text):
        return Immediate(int(text[2:], 16))
    if _DOUBLE_BITS.fullmatch(text):
        return Immediate(int(text[2:], 16), is_double=True)
    if _DECIMAL.fullmatch(text):
        return Immediate(int.from_bytes(struct.pack("<d", float(text)), "little"), is_double=True)
    return None


def _initial_value(text: str) -> InitialValue:
    """A number, an address such as `generic(table)+4`, or a byte of one such as `0xFF00(table)`."""
    if (number := _number(text)) is not None:
        return number
    match = _INITIAL_ADDRESS.fullmatch(text)
    if match is None:
        return UnparsedOperand(text)
    symbol = Symbol(match["name"], int(match["offset"] or 0))
    byte = None if match["zeros"] is None else len(match["zeros"]) // 2
    return InitialAddress(symbol, is_generic=bool(match["generic"]), byte=byte)
