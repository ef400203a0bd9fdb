"""Floats as a GPU computes them: every format and rounding mode, on arrays of their bits.

A result is first found as a double that is exact, or else has its last bit set ("rounded to odd").
Rounding that to a narrower format gives what rounding the exact result would.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import singledispatch
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array, DataType

ROUNDINGS: dict[str, Callable[[Array], Array]] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
"""For each of PTX's rounding modes, how it rounds to a whole number."""

_VELTKAMP_FACTOR = 2.0**27 + 1
_ROOT_BITS = 1200
_EXPONENT_BITS = np.uint64(0x7FF << 52)


@dataclass(frozen=True, slots=True)
class FloatFormat:
    precision: int
    """The bits of its significand, with the hidden one."""
    max_exponent: int

    @property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.max_exponent)

    @property
    def largest_power(self) -> float:
        """Of two."""
        return math.ldexp(1, self.max_exponent)

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, 1 - self.max_exponent)


FORMATS = {
    DataType.F16: FloatFormat(11, 15),
    DataType.BF16: FloatFormat(8, 127),
    DataType.F32: FloatFormat(24, 127),
    DataType.F64: FloatFormat(53, 1023),
}


def decode(bits: Array, datatype: DataType, flushes_subnormals: bool = False) -> Array:
    """The doubles that some bits stand for."""
    if datatype is DataType.BF16:
        values = (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    elif datatype is DataType.F16:
        values = bits.view(np.float16).astype(np.float32).astype(np.float64)
    else:
        values = bits.view(f"float{datatype.bits}").astype(np.float64)
    if flushes_subnormals:
        return np.where(np.abs(values) < FORMATS[datatype].smallest_normal, np.copysign(0, values), values)
    return values


def encode(values: Array, datatype: DataType) -> Array:
    """The bits of values that the type has exactly. Below 64 bits, a GPU makes only one NaN."""
    if datatype is DataType.F64:
        return values.astype(np.float64, copy=False).view(np.uint64)
    singles = values.astype(np.float32, copy=False)
    if datatype is DataType.BF16:
        bits = (singles.view(np.uint32) >> 16).astype(np.uint16)
    else:
        bits = singles.astype(f"float{datatype.bits}", copy=False).view(datatype.dtype)
    canonical_nan = datatype.dtype.type(2 ** (datatype.bits - 1) - 1)
    return np.where(np.isnan(values), canonical_nan, bits)


def rounded(values: Array, datatype: DataType, mode: str) -> Array:
    """Doubles, rounded to values that the type has."""
    if datatype is DataType.F64 or (datatype is DataType.F32 and mode == "rn"):
        return values.astype(f"float{datatype.bits}").astype(np.float64)
    limits = FORMATS[datatype]
    first_bit = (values.view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    first_bit = np.minimum(np.maximum(first_bit, limits.smallest_normal), limits.largest_power)
    last_bit = first_bit * 2.0 ** (1 - limits.precision)
    result: Array = ROUNDINGS[mode](values / last_bit) * last_bit
    rounds_to_zero = {"rn": False, "rz": True, "rm": values > 0, "rp": values < 0}[mode]
    on_overflow = np.where(rounds_to_zero & np.isfinite(values), limits.largest, np.inf)
    return np.where(np.abs(result) > limits.largest, np.copysign(on_overflow, values), result)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    b_share = total - a
    return total, (a - (total - b_share)) + (b - b_share)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product, and exactly what the rounding lost (Dekker)."""
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _split(values: Array) -> tuple[Array, Array]:
    """Two halves of the significand, whose products are exact."""
    scaled = values * _VELTKAMP_FACTOR
    high = scaled - (scaled - values)
    return high, values - high


def sum_rounded_to_odd(a: Array, b: Array, mode: str = "rn") -> Array:
    """`mode` is that of the later rounding, which decides the sign of a zero."""
    total, error = _two_sum(a, b)
    bits = total.view(np.int64)
    is_inexact = np.abs(error) > 0
    was_rounded_outwards = is_inexact & (np.signbit(error) != np.signbit(total))
    total = (bits - was_rounded_outwards | is_inexact).view(np.float64)
    return np.where(total == 0, -(-a - b), total) if mode == "rm" else total


@singledispatch
def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` of singles or doubles, rounded once to the nearest. IEEE 754 has it, and NumPy lacks it."""
    if a.dtype == np.float32:
        return sum_rounded_to_odd(a.astype(np.float64) * b, c.astype(np.float64)).astype(np.float32)
    return _fused_doubles(a, b, c)


def _fused_doubles(a: Array, b: Array, c: Array) -> Array:
    """As Boldo and Melquiond (2008) do it."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, product_error = _two_product(a, b)
    total, sum_error = _two_sum(c, product)
    result = total + sum_rounded_to_odd(sum_error, product_error)
    result = np.where(result == 0, product + c, result)
    # The errors are exact only far from the ends of the range.
    is_extreme = _is_extreme(a) | _is_extreme(b) | _is_extreme(c)
    result[is_extreme] = with_fractions("fma", "rn", a[is_extreme], b[is_extreme], c[is_extreme])
    result[np.isnan(result)] += 0  # this makes a signalling NaN quiet, as any arithmetic must
    return result


def _is_extreme(values: Array) -> Array:
    is_moderate = (np.abs(values) > 1e-120) & (np.abs(values) < 1e120)
    return np.asarray((values != 0) & ~is_moderate)


def _square_root(value: Any) -> Any:
    """For a fraction: near enough for any rounding to a double, and exact where the root is."""
    if not isinstance(value, Fraction):
        return np.sqrt(value)
    scaled = (value.numerator << 2 * _ROOT_BITS) // value.denominator
    root = math.isqrt(scaled)
    is_inexact = root * root != scaled
    return Fraction(2 * root + is_inexact, 2 << _ROOT_BITS)


EXACT_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "rcp": lambda a: 1 / a,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": _square_root,
}
"""Each works on arrays and on fractions."""


def with_fractions(operation: str, mode: str, *operands: Array) -> Array:
    """An operation on doubles in any rounding mode, lane by lane. It is slow."""
    operands = tuple(np.broadcast_arrays(*operands))
    result = np.array(EXACT_OPERATIONS[operation](*operands), np.float64)
    for lane, values in enumerate(zip(*(operand.tolist() for operand in operands), strict=True)):
        if (corrected := _correctly_rounded(operation, mode, values)) is not None:
            result[lane] = corrected
    return result


def _correctly_rounded(operation: str, mode: str, values: Sequence[float]) -> float | None:
    """None where plain doubles already give the result: for most infinities, NaNs and zeros."""
    if not all(map(math.isfinite, values)):
        has_finite_product = operation == "fma" and math.isfinite(values[0]) and math.isfinite(values[1])
        return values[2] if has_finite_product else None  # a fused product cannot overflow
    try:
        exact = EXACT_OPERATIONS[operation](*map(Fraction, values))
    except (ZeroDivisionError, ValueError):
        return None
    if exact:
        return _to_double(exact, mode)
    if mode != "rm" or operation not in ("add", "sub", "fma"):
        return None
    # Rounding down, a sum of zero is -0 unless all its terms are +0.
    negated = [-value for value in values]
    if operation == "fma":
        negated[1] = values[1]
    return -float(EXACT_OPERATIONS[operation](*negated))


def _to_double(exact: Fraction, mode: str) -> float:
    sign = 1 if exact > 0 else -1
    try:
        nearest = math.copysign(float(exact), sign)
        error_direction = (Fraction(nearest) > exact) - (Fraction(nearest) < exact)
    except OverflowError:
        nearest = sign * math.inf
        error_direction = sign
    wanted_direction = {"rn": 0, "rz": -sign, "rm": -1, "rp": 1}[mode]
    if wanted_direction * error_direction < 0:
        return math.nextafter(nearest, wanted_direction * math.inf)
    return nearest
