"""The one table of what PTX's arithmetic means. A row gives a function on arrays, with a value for each thread.

Values are integers of the instruction's type, or booleans. Floats are their bits.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oxide_analyzers.ptx.floats import Array
from oxide_analyzers.ptx.parser import Instruction, type_bytes

Function = Callable[..., Array]
_TYPE = re.compile(r"pred|[bus](?:8|16|32|64)|f(?:32|64)|b?f16(?:x2)?")
COMPARISONS: dict[str, Function] = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_UNSIGNED_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
LOGIC: dict[str, Function] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_LOW = np.uint64(2**32 - 1)


@dataclass(frozen=True, slots=True)
class Meaning:
    compute: Function
    sources: tuple[str, ...]
    """The type of each operand after the result."""


@dataclass(frozen=True, slots=True)
class Form:
    """An instruction's name in parts."""

    opcode: str
    words: tuple[str, ...]
    types: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.types[-1]

    def only(self, *allowed: str) -> bool:
        return set(self.words) <= set(allowed)


Row = Callable[[Form], Meaning | None]
ROWS: dict[str, list[Row]] = {}


def row(opcodes: str) -> Callable[[Row], Row]:
    """A row answers None for a form that it does not cover, so a modifier is never ignored."""

    def register(function: Row) -> Row:
        for opcode in opcodes.split():
            ROWS.setdefault(opcode, []).append(function)
        return function

    return register


def form_of(instruction: Instruction) -> Form:
    types = tuple(word for word in instruction.modifiers if _TYPE.fullmatch(word))
    return Form(instruction.opcode, tuple(word for word in instruction.modifiers if word not in types), types)


def meaning(instruction: Instruction) -> Meaning | None:
    form = form_of(instruction)
    return next((found for one in ROWS.get(form.opcode, ()) if form.types and (found := one(form))), None)


def dtype(kind: str) -> np.dtype[Any]:
    return np.dtype(bool if kind == "pred" else f"{'i' if kind[0] == 's' else 'u'}{type_bytes(kind)}")


def is_integer(kind: str) -> bool:
    return kind[0] in "us" or (kind[0] == "b" and kind[1] != "f")


def select(chosen: Array, a: Array, b: Array) -> Array:
    return np.where(chosen, a, b)


def _bits(value: Array) -> int:
    return value.dtype.itemsize * 8


def _unsigned(value: Array) -> Array:
    return value.view(f"u{value.dtype.itemsize}")


def _wide(value: Array) -> Array:
    return value.astype(f"{value.dtype.kind}8")


def high_half(a: Array, b: Array) -> Array:
    if _bits(a) < 64:
        return np.asarray((_wide(a) * _wide(b)) >> _bits(a)).astype(a.dtype)
    (a1, a0), (b1, b0) = ((x >> np.uint64(32), x & _LOW) for x in map(_unsigned, (a, b)))
    middle = a1 * b0 + (a0 * b0 >> np.uint64(32))
    high = (a1 * b1 + (middle >> np.uint64(32)) + ((middle & _LOW) + a0 * b1 >> np.uint64(32))).view(a.dtype)
    return np.asarray(high - (a < 0) * b - (b < 0) * a)


def _divide(a: Array, b: Array) -> Array:
    """Towards zero. Dividing by zero is unspecified, and gives all ones."""
    safe = np.where(b == 0, b.dtype.type(1), b)
    quotient = (_unsigned(np.abs(a)) // _unsigned(np.abs(safe))).view(a.dtype)
    return np.asarray(np.where(b == 0, ~a.dtype.type(0), np.where((a < 0) != (b < 0), -quotient, quotient)))


def _shift_left(a: Array, by: Array) -> Array:
    return np.asarray(np.where(by >= _bits(a), a.dtype.type(0), a << np.minimum(by, _bits(a) - 1).astype(a.dtype)))


def _shift_right(a: Array, by: Array) -> Array:
    shifted = a >> np.minimum(by, _bits(a) - 1).astype(a.dtype)
    return np.asarray(shifted if a.dtype.kind == "i" else np.where(by >= _bits(a), a.dtype.type(0), shifted))


def _each_bit(a: Array) -> Array:
    return np.unpackbits(np.ascontiguousarray(a).view(np.uint8).reshape(len(a), -1), axis=1, bitorder="little")


def _length(a: Array) -> Array:
    """How many bits it takes to write."""
    wide = _unsigned(a).astype(np.uint64)
    high, low = (np.frexp(half.astype(np.float64))[1] for half in (wide >> np.uint64(32), wide & _LOW))
    return np.where(high > 0, high + 32, low).astype(np.uint32)


def _reversed(a: Array) -> Array:
    return np.packbits(_each_bit(a)[:, ::-1], axis=1, bitorder="little").view(a.dtype)[:, 0]


def _ones(like: Array, count: Array) -> Array:
    return np.asarray(~_shift_left(np.full(1, ~like.dtype.type(0)), count))


def _extract(a: Array, start: Array, length: Array) -> Array:
    start, length = (start & 255, length & 255) if _bits(a) == 32 else (start, length)
    field = _shift_right(a, start) & _ones(a, length)
    top = np.minimum(_wide(start) + _wide(length) - 1, _bits(a) - 1)
    is_negative = (a.dtype.kind == "i") & (length > 0) & (_shift_right(a, top) & 1 == 1)
    return np.where(is_negative, field | ~_ones(a, length), field)


def _insert(a: Array, into: Array, start: Array, length: Array) -> Array:
    start, length = (start & 255, length & 255) if _bits(a) == 32 else (start, length)
    mask = _shift_left(_ones(a, length), start)
    return np.asarray(into & ~mask | _shift_left(a, start) & mask)


def _permute(a: Array, b: Array, choices: Array) -> Array:
    pool, result = _wide(b) << np.uint64(32) | _wide(a), np.zeros(1, np.uint64)
    for place in range(4):
        choice = _wide(choices >> 4 * place & 15)
        byte = pool >> (choice & np.uint64(7)) * np.uint64(8) & np.uint64(255)
        result = result | np.where(choice > 7, (byte >> np.uint64(7)) * np.uint64(255), byte) << np.uint64(8 * place)
    return result.astype(np.uint32)


def _by_table(a: Array, b: Array, c: Array, table: Array) -> Array:
    result = np.zeros(1, np.uint32)
    for index in range(8):
        picked = (a if index & 4 else ~a) & (b if index & 2 else ~b) & (c if index & 1 else ~c)
        result = result | picked * (table >> index & 1)
    return result


# For integers with no modifiers: the function, and its operands. `t` is the instruction's type.
_PLAIN: dict[str, tuple[Function, str]] = {
    "add": (operator.add, "t t"),
    "sub": (operator.sub, "t t"),
    "div": (_divide, "t t"),
    "rem": (lambda a, b: np.where(b == 0, ~a.dtype.type(0), a - _divide(a, b) * b), "t t"),
    "neg": (operator.neg, "t"),
    "abs": (np.abs, "t"),
    "min": (np.minimum, "t t"),
    "max": (np.maximum, "t t"),
    "sad": (lambda a, b, c: np.where(a < b, b - a, a - b) + c, "t t t"),
    **{name: (function, "t t") for name, function in LOGIC.items()},
    "not": (operator.invert, "t"),
    "cnot": (lambda a: (a == 0).astype(a.dtype), "t"),
    "shl": (_shift_left, "t u32"),
    "shr": (_shift_right, "t u32"),
    "popc": (lambda a: _each_bit(a).sum(axis=1, dtype=np.uint32), "t"),
    "clz": (lambda a: _bits(a) - _length(a), "t"),
    "bfind": (lambda a: _length(np.where(a < 0, ~a, a)) - np.uint32(1), "t"),
    "brev": (_reversed, "t"),
    "bfe": (_extract, "t u32 u32"),
    "bfi": (_insert, "t t u32 u32"),
    "prmt": (_permute, "t t t"),
    "lop3": (_by_table, "t t t t"),
}


@row(" ".join(_PLAIN))
def _plain(form: Form) -> Meaning | None:
    function, operands = _PLAIN[form.opcode]
    fits = not form.words and (is_integer(form.kind) or form.kind == "pred")
    return Meaning(function, tuple(form.kind if one == "t" else one for one in operands.split())) if fits else None


@row("mov")
def _move(form: Form) -> Meaning | None:
    return None if form.words else Meaning(lambda a: a, (form.kind,))


@row("selp")
def _select(form: Form) -> Meaning | None:
    return None if form.words else Meaning(lambda a, b, chosen: select(chosen, a, b), (form.kind, form.kind, "pred"))


@row("mul mad")
def _multiply(form: Form) -> Meaning | None:
    if not is_integer(form.kind) or form.words not in (("lo",), ("hi",), ("wide",)):
        return None
    whole = f"{form.kind[0]}{2 * int(form.kind[1:])}" if "wide" in form.words else form.kind
    product: Function = (
        high_half if "hi" in form.words else lambda a, b: a.astype(dtype(whole)) * b.astype(dtype(whole))
    )
    if form.opcode == "mul":
        return Meaning(product, (form.kind,) * 2)
    return Meaning(lambda a, b, c: product(a, b) + c, (form.kind, form.kind, whole))


@row("mul24 mad24")
def _multiply_narrow(form: Form) -> Meaning | None:
    def product(a: Array, b: Array, *added: Array) -> Array:
        return np.asarray(sum(added, (a << 8 >> 8) * (b << 8 >> 8)))

    return Meaning(product, (form.kind,) * (2 + (form.opcode == "mad24"))) if form.words == ("lo",) else None


@row("shf")
def _funnel(form: Form) -> Meaning | None:
    def shift(low: Array, high: Array, by: Array) -> Array:
        pair = _wide(high) << np.uint64(32) | _wide(low)
        count = _wide(by & 31 if "wrap" in form.words else np.minimum(by, 32))
        return np.asarray(pair << count >> np.uint64(32) if "l" in form.words else pair >> count).astype(np.uint32)

    return Meaning(shift, ("u32",) * 3) if form.only("l", "r", "wrap", "clamp") else None


@row("dp4a dp2a")
def _dot(form: Form) -> Meaning | None:
    def parts(value: Array, kind: str, size: int) -> Array:
        return np.ascontiguousarray(value).view(f"{dtype(kind).kind}{size}").reshape(len(value), -1).astype(np.int64)

    def dot(a: Array, b: Array, c: Array) -> Array:
        left, right = parts(a, form.types[0], 1 if form.opcode == "dp4a" else 2), parts(b, form.types[1], 1)
        right = right[:, 2:] if "hi" in form.words else right[:, : left.shape[1]]
        return np.asarray((left * right).sum(axis=1) + c).astype(np.uint32)

    return Meaning(dot, ("u32",) * 3) if form.only("lo", "hi") else None


def compared(form: Form, test: Function) -> Meaning:
    """A comparison may be joined to a further predicate."""
    join = next((LOGIC[word] for word in form.words if word in LOGIC), None)
    if join is None:
        return Meaning(test, (form.kind,) * 2)
    return Meaning(lambda a, b, c: join(test(a, b), c), (form.kind, form.kind, "pred"))


@row("setp")
def _compare(form: Form) -> Meaning | None:
    test = COMPARISONS.get(_UNSIGNED_COMPARISONS.get(form.words[0], form.words[0])) if form.words else None
    return compared(form, test) if test and is_integer(form.kind) and form.only(form.words[0], *LOGIC) else None


@row("cvt")
def _resize(form: Form) -> Meaning | None:
    if len(form.types) != 2 or not all(map(is_integer, form.types)) or not form.only("sat"):
        return None
    to, source = (np.iinfo(dtype(kind)) for kind in form.types)
    low, high = (max(to.min, source.min), min(to.max, source.max)) if form.words else (source.min, source.max)
    return Meaning(
        lambda a: (np.clip(a, a.dtype.type(low), a.dtype.type(high)) if form.words else a).astype(to.dtype),
        (form.kind,),
    )
