"""Floats as a GPU computes them: every format and rounding mode, on arrays of their bits.

A result is first found as a double that is exact, or else has its last bit set ("rounded to odd").
Rounding that to a narrower format gives what rounding the exact result would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROUNDINGS: dict[str, Callable[[Array], Array]] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True, slots=True)
class Format:
    bits: int
    precision: int
    highest: int
    """The greatest exponent."""

    @property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.highest)

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, 1 - self.highest)


FORMATS = {
    "f16": Format(16, 11, 15),
    "bf16": Format(16, 8, 127),
    "f32": Format(32, 24, 127),
    "f64": Format(64, 53, 1023),
}


def decode(bits: Array, kind: str, flush: bool = False) -> Array:
    narrow = (
        (bits.astype(np.uint32) << 16).view(np.float32) if kind == "bf16" else bits.view(f"float{FORMATS[kind].bits}")
    )
    values = narrow.astype(np.float64)
    return flushed(values, kind) if flush else values


def flushed(values: Array, kind: str) -> Array:
    return np.where(np.abs(values) < FORMATS[kind].smallest_normal, np.copysign(0, values), values)


def rounded(values: Array, kind: str, mode: str) -> Array:
    form = FORMATS[kind]
    if kind == "f64" or (kind, mode) == ("f32", "rn"):
        return values.astype(f"float{form.bits}").astype(np.float64)
    unit = np.maximum(np.frexp(values)[1], 2 - form.highest) - form.precision
    result: Array = np.ldexp(ROUNDINGS[mode](np.ldexp(values, -unit)), unit)
    stops = {"rn": False, "rz": True, "rm": values > 0, "rp": values < 0}[mode] & np.isfinite(values)
    return np.where(np.abs(result) > form.largest, np.copysign(np.where(stops, form.largest, np.inf), values), result)


def encode(values: Array, kind: str) -> Array:
    """For values that the format has. Below 64 bits, a GPU makes only one NaN."""
    if kind == "f64":
        return np.asarray(values, np.float64).view(np.uint64)
    if kind == "bf16":
        bits = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    else:
        bits = values.astype(f"float{FORMATS[kind].bits}").view(f"uint{FORMATS[kind].bits}")
    return np.where(np.isnan(values), bits.dtype.type(2 ** (FORMATS[kind].bits - 1) - 1), bits)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def odd_sum(a: Array, b: Array, mode: str = "rn") -> Array:
    total, error = _two_sum(a, b)
    is_off = (np.abs(error) > 0) & (total.view(np.uint64) & np.uint64(1) == 0)
    total = np.where(is_off, np.nextafter(total, np.copysign(np.inf, error)), total)
    return np.where(total == 0, -(-a - b), total) if mode == "rm" else total


def fused(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c` of doubles, rounded once to the nearest (Boldo and Melquiond, 2008)."""
    a, b, c = np.broadcast_arrays(a, b, c)
    (a1, a2), (b1, b2) = ((high := x * _SPLITTER - (x * _SPLITTER - x), x - high) for x in (a, b))
    product = a * b
    total, error = _two_sum(c, product)
    result = total + odd_sum(error, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)
    result = np.where(result == 0, product + c, result)
    # The splitting is exact only far from the ends of the range.
    is_extreme = np.any([(x != 0) & ~((np.abs(x) > 1e-120) & (np.abs(x) < 1e120)) for x in (a, b, c)], axis=0)
    result[is_extreme] = exactly("fma", "rn", a[is_extreme], b[is_extreme], c[is_extreme])
    return result


def _root(x: Fraction) -> Fraction:
    """Near enough for any rounding to a double, and exact where the root is."""
    scaled = (x.numerator << 2400) // x.denominator
    root = math.isqrt(scaled)
    return Fraction(2 * root + (root * root != scaled), 2 << 1200)


EXACT: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "rcp": lambda a: 1 / a,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": lambda a: _root(a) if isinstance(a, Fraction) else np.sqrt(a),
}


def exactly(operation: str, mode: str, *operands: Array) -> Array:
    """An operation on doubles in any rounding mode, with fractions. It is slow."""
    operands = tuple(np.broadcast_arrays(*operands))
    result = np.array(EXACT[operation](*operands), np.float64)
    for lane, values in enumerate(zip(*(operand.tolist() for operand in operands), strict=True)):
        if all(map(math.isfinite, values)):
            try:
                exact = EXACT[operation](*map(Fraction, values))
            except (ZeroDivisionError, ValueError):
                continue
            if exact:
                result[lane] = _to_double(exact, mode)
            elif mode == "rm" and operation in ("add", "sub", "fma"):
                result[lane] = -EXACT[operation](
                    *(v if (operation, i) == ("fma", 1) else -v for i, v in enumerate(values))
                )
        elif operation == "fma" and math.isfinite(values[0]) and math.isfinite(values[1]):
            result[lane] = values[2]  # the product did not overflow
    return result


def _to_double(exact: Fraction, mode: str) -> float:
    sign = 1 if exact > 0 else -1
    try:
        near = math.copysign(float(exact), sign)
    except OverflowError:
        near = sign * math.inf
    wanted = {"rn": 0, "rz": -sign, "rm": -1, "rp": 1}[mode]
    side = sign if math.isinf(near) else (Fraction(near) > exact) - (Fraction(near) < exact)
    return math.nextafter(near, wanted * math.inf) if wanted * side < 0 else near
