"""The formulas of the instructions on integers and predicates. Operands are named as in the PTX manual."""

import operator
from typing import Any, cast

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.formulas import (
    COMPARISONS,
    LOGIC,
    ArrayFunction,
    Formula,
    FormulaRow,
    comparison_formula,
    select,
    uniform_formula,
)
from oxide_analyzers.ptx.modifiers import Mnemonic

UNSIGNED_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_WORD_BITS = np.uint64(32)
_WORD_MASK = np.uint64(2**32 - 1)


def _width(values: Array) -> int:
    return values.dtype.itemsize * 8


def _unsigned(values: Array) -> Array:
    return values.view(f"u{values.dtype.itemsize}")


def _widened(values: Array) -> Array:
    """To 64 bits, with the same signedness."""
    return values.astype(f"{values.dtype.kind}8")


def _words(values: Array) -> tuple[Array, Array]:
    """The high and the low 32 bits."""
    bits = _unsigned(values).astype(np.uint64)
    return bits >> _WORD_BITS, bits & _WORD_MASK


def _joined(high: Array, low: Array) -> Array:
    return cast(Array, _widened(high) << _WORD_BITS | _widened(low))


def high_half(a: Array, b: Array) -> Array:
    """The upper half of a product that is twice as wide as its factors."""
    if _width(a) < 64:
        product = _widened(a) * _widened(b)
        return cast(Array, product >> _width(a)).astype(a.dtype)
    a_high, a_low = _words(a)
    b_high, b_low = _words(b)
    first_cross = a_high * b_low + (a_low * b_low >> _WORD_BITS)
    second_cross = a_low * b_high + (first_cross & _WORD_MASK)
    unsigned = a_high * b_high + (first_cross >> _WORD_BITS) + (second_cross >> _WORD_BITS)
    # A negative factor was read as 2^64 too large.
    return cast(Array, unsigned.view(a.dtype) - (a < 0) * b - (b < 0) * a)


def _divide(a: Array, b: Array) -> Array:
    """Rounds towards zero. Dividing by zero is unspecified, and gives all ones."""
    divisor = np.where(b == 0, b.dtype.type(1), b)
    magnitude = (_unsigned(np.abs(a)) // _unsigned(np.abs(divisor))).view(a.dtype)
    quotient = np.where((a < 0) != (b < 0), -magnitude, magnitude)
    return select(b == 0, ~a.dtype.type(0), quotient)


def _remainder(a: Array, b: Array) -> Array:
    return select(b == 0, ~a.dtype.type(0), a - _divide(a, b) * b)


def _shift_left(a: Array, count: Array) -> Array:
    shifted = a << np.minimum(count, _width(a) - 1).astype(a.dtype)
    return select(count >= _width(a), a.dtype.type(0), shifted)


def _shift_right(a: Array, count: Array) -> Array:
    shifted: Array = a >> np.minimum(count, _width(a) - 1).astype(a.dtype)
    if a.dtype.kind == "i":
        return shifted
    return select(count >= _width(a), a.dtype.type(0), shifted)


def _every_other(run: int, like: Array) -> Any:
    """The mask whose runs of this many bits are set and clear in turn, from the lowest up: 0x5555 for 1."""
    return like.dtype.type((2 ** _width(like) - 1) // (2**run + 1))


def _run_lengths(a: Array) -> list[int]:
    """1, 2, 4 and so on, up to half the width."""
    return [2**power for power in range(_width(a).bit_length() - 1)]


def _find_bit(mnemonic: Mnemonic) -> Formula | None:
    """`shiftamt` counts from the top. With no significant bit, either form gives all ones."""

    def from_bottom(a: Array) -> Array:
        return _bit_length(np.where(a < 0, ~a, a)) - np.uint32(1)

    def from_top(a: Array) -> Array:
        length = _bit_length(np.where(a < 0, ~a, a))
        return np.where(length == 0, np.uint32(0xFFFF_FFFF), _width(a) - length)

    if mnemonic.type.is_float or not mnemonic.has_only("shiftamt"):
        return None
    return Formula(from_top if mnemonic.flags else from_bottom, (mnemonic.type,), DataType.U32)


def _count_ones(a: Array) -> Array:
    counts = _unsigned(a)
    for run in _run_lengths(a):
        mask = _every_other(run, counts)
        counts = (counts & mask) + (counts >> run & mask)
    return counts.astype(np.uint32)


def _bit_length(a: Array) -> Array:
    filled = _unsigned(a)
    for run in _run_lengths(a):
        filled = filled | filled >> run
    return _count_ones(filled)


def _reverse_bits(a: Array) -> Array:
    bits = _unsigned(a)
    for run in _run_lengths(a):
        mask = _every_other(run, bits)
        bits = (bits & mask) << run | bits >> run & mask
    return bits.view(a.dtype)


def _low_mask(like: Array, count: Array) -> Array:
    """The lowest `count` bits set, in the type of `like`."""
    all_ones = np.full(1, ~like.dtype.type(0))
    return ~_shift_left(all_ones, count)


def _field_bound(a: Array, bound: Array) -> Array:
    """For a 32-bit value, a GPU reads only the low byte of a field's start and length."""
    return bound & 255 if _width(a) == 32 else bound


def _extract_field(a: Array, start: Array, length: Array) -> Array:
    start = _field_bound(a, start)
    length = _field_bound(a, length)
    field = _shift_right(a, start) & _low_mask(a, length)
    sign_position = np.minimum(_widened(start) + _widened(length) - 1, _width(a) - 1)
    is_negative = (a.dtype.kind == "i") & (length > 0) & (_shift_right(a, sign_position) & 1 == 1)
    return np.where(is_negative, field | ~_low_mask(a, length), field)


def _insert_field(field: Array, into: Array, start: Array, length: Array) -> Array:
    start = _field_bound(field, start)
    length = _field_bound(field, length)
    mask = _shift_left(_low_mask(field, length), start)
    return cast(Array, into & ~mask | _shift_left(field, start) & mask)


def _permute_bytes(a: Array, b: Array, selectors: Array) -> Array:
    """Each four bits of `selectors` pick one of the eight bytes. Their top bit asks for its sign instead."""
    eight_bytes = _joined(b, a)
    result = np.zeros(1, np.uint64)
    for position in range(4):
        selector = _widened(selectors >> 4 * position & 15)
        byte = eight_bytes >> (selector & np.uint64(7)) * np.uint64(8) & np.uint64(255)
        sign = (byte >> np.uint64(7)) * np.uint64(255)
        result = result | np.where(selector > 7, sign, byte) << np.uint64(8 * position)
    return result.astype(np.uint32)


def _apply_truth_table(a: Array, b: Array, c: Array, table: Array) -> Array:
    result = np.zeros(1, np.uint32)
    for row in range(8):
        matches = a if row & 4 else ~a
        matches = matches & (b if row & 2 else ~b)
        matches = matches & (c if row & 1 else ~c)
        result = result | matches * (table >> row & 1)
    return result


def _plain(compute: ArrayFunction, sources: str, result: str = "t") -> FormulaRow:
    """The row of an instruction with no flags. Among the types of its operands, `t` is the instruction's own."""

    def row(mnemonic: Mnemonic) -> Formula | None:
        def resolved(name: str) -> DataType:
            return mnemonic.type if name == "t" else DataType(name)

        if mnemonic.flags or mnemonic.type.is_float:
            return None
        return Formula(compute, tuple(map(resolved, sources.split())), resolved(result))

    return row


def _move(mnemonic: Mnemonic) -> Formula | None:
    """It only copies bits, so it covers floats too."""
    return None if mnemonic.flags else uniform_formula(lambda a: a, mnemonic.type, 1)


def _select(mnemonic: Mnemonic) -> Formula | None:
    """It only copies bits, so it covers floats too."""
    if mnemonic.flags:
        return None
    source_types = (mnemonic.type, mnemonic.type, DataType.PRED)
    return Formula(lambda a, b, takes_a: select(takes_a, a, b), source_types, mnemonic.type)


def _multiply(mnemonic: Mnemonic) -> Formula | None:
    factor_type = mnemonic.type
    is_wide = mnemonic.flags == ("wide",) and factor_type.bits < 64
    if not factor_type.is_integer or not (is_wide or mnemonic.flags in (("lo",), ("hi",))):
        return None
    result_type = factor_type.resized(2 * factor_type.bits) if is_wide else factor_type

    def low_product(a: Array, b: Array) -> Array:
        return cast(Array, a.astype(result_type.dtype, copy=False) * b.astype(result_type.dtype, copy=False))

    product = high_half if "hi" in mnemonic.flags else low_product
    if mnemonic.opcode == "mul":
        return Formula(product, (factor_type, factor_type), result_type)
    return Formula(lambda a, b, c: product(a, b) + c, (factor_type, factor_type, result_type), result_type)


def _multiply_24_bits(mnemonic: Mnemonic) -> Formula | None:
    def product(a: Array, b: Array) -> Array:
        return cast(Array, (a << 8 >> 8) * (b << 8 >> 8))

    if mnemonic.flags != ("lo",):
        return None
    if mnemonic.opcode == "mul24":
        return uniform_formula(product, mnemonic.type, 2)
    return uniform_formula(lambda a, b, c: product(a, b) + c, mnemonic.type, 3)


def _funnel_shift(mnemonic: Mnemonic) -> Formula | None:
    def shift(low: Array, high: Array, count: Array) -> Array:
        count = _widened(count & 31 if "wrap" in mnemonic.flags else np.minimum(count, 32))
        both = _joined(high, low)
        shifted: Array = both << count >> _WORD_BITS if "l" in mnemonic.flags else both >> count
        return shifted.astype(np.uint32)

    if not mnemonic.has_only("l", "r", "wrap", "clamp"):
        return None
    return Formula(shift, (DataType.U32,) * 3, mnemonic.type)


def _dot_product(mnemonic: Mnemonic) -> Formula | None:
    if len(mnemonic.types) != 2 or not mnemonic.has_only("lo", "hi"):
        return None
    left_type = mnemonic.types[0].resized(8 if mnemonic.opcode == "dp4a" else 16)
    right_type = mnemonic.types[1].resized(8)

    def elements(words: Array, datatype: DataType) -> Array:
        return np.ascontiguousarray(words).view(datatype.dtype).reshape(len(words), -1).astype(np.int64)

    def dot(a: Array, b: Array, c: Array) -> Array:
        left = elements(a, left_type)
        right = elements(b, right_type)
        right = right[:, 2:] if "hi" in mnemonic.flags else right[:, : left.shape[1]]
        return np.asarray((left * right).sum(axis=1) + c).astype(np.uint32)

    return Formula(dot, (DataType.U32,) * 3, mnemonic.types[0])


def _compare(mnemonic: Mnemonic) -> Formula | None:
    if not mnemonic.flags or not mnemonic.type.is_integer:
        return None
    name = mnemonic.flags[0]
    test = COMPARISONS.get(UNSIGNED_COMPARISONS.get(name, name))
    if test is None or not mnemonic.has_only(name, *LOGIC):
        return None
    return comparison_formula(mnemonic, test)


def _convert(mnemonic: Mnemonic) -> Formula | None:
    if len(mnemonic.types) != 2 or not mnemonic.has_only("sat"):
        return None
    target, source = mnemonic.types
    if not (target.is_integer and source.is_integer):
        return None
    if not mnemonic.flags:
        return Formula(lambda a: a.astype(target.dtype), (source,), target)
    lowest = source.dtype.type(max(np.iinfo(target.dtype).min, np.iinfo(source.dtype).min))
    highest = source.dtype.type(min(np.iinfo(target.dtype).max, np.iinfo(source.dtype).max))
    return Formula(lambda a: np.minimum(np.maximum(a, lowest), highest).astype(target.dtype), (source,), target)


ROWS: dict[str, FormulaRow] = {
    "mov": _move,
    "selp": _select,
    "cvt": _convert,
    "setp": _compare,
    "add": _plain(operator.add, "t t"),
    "sub": _plain(operator.sub, "t t"),
    "mul": _multiply,
    "mad": _multiply,
    "mul24": _multiply_24_bits,
    "mad24": _multiply_24_bits,
    "dp2a": _dot_product,
    "dp4a": _dot_product,
    "div": _plain(_divide, "t t"),
    "rem": _plain(_remainder, "t t"),
    "neg": _plain(operator.neg, "t"),
    "abs": _plain(np.abs, "t"),
    "min": _plain(np.minimum, "t t"),
    "max": _plain(np.maximum, "t t"),
    "sad": _plain(lambda a, b, c: np.where(a < b, b - a, a - b) + c, "t t t"),
    "and": _plain(operator.and_, "t t"),
    "or": _plain(operator.or_, "t t"),
    "xor": _plain(operator.xor, "t t"),
    "not": _plain(operator.invert, "t"),
    "cnot": _plain(lambda a: (a == 0).astype(a.dtype), "t"),
    "lop3": _plain(_apply_truth_table, "t t t t"),
    "shl": _plain(_shift_left, "t u32"),
    "shr": _plain(_shift_right, "t u32"),
    "shf": _funnel_shift,
    "popc": _plain(_count_ones, "t", result="u32"),
    "clz": _plain(lambda a: _width(a) - _bit_length(a), "t", result="u32"),
    "bfind": _find_bit,
    "brev": _plain(_reverse_bits, "t"),
    "bfe": _plain(_extract_field, "t u32 u32"),
    "bfi": _plain(_insert_field, "t t u32 u32"),
    "prmt": _plain(_permute_bytes, "t t t"),
}
