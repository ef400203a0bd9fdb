"""The arithmetic of a tensor core, as an H100 does it. PTX leaves the order and the rounding of its sums open.

A sum of floats is *fused*: the exact products and the addend are aligned to the largest exponent among them, cut off
a fixed number of bits below that, and added exactly. The total is cut to an `f32`, or rounded to an `f16`.

The factors have the axes (warp, m, k) and (warp, m or 1, k, n): under a sparse A, each row meets its own rows of B.
"""

from functools import cache

import numpy as np

from oxide_analyzers.ptx import floats
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.fragments import ElementType, ProductForm

_KEPT_BITS = 25
_KEPT_BITS_OF_FP8 = 13
"""Only in `wgmma`. An `mma` converts 8-bit floats to halves."""
_FP8 = (ElementType.E4M3, ElementType.E5M2)
_TF32_MASK = np.uint32(0xFFFF_E000)
_QUIET_BIT = np.uint64(1 << 51)
_EXPONENT_OF_ZERO = -1000
_PRODUCTS_AT_ONCE = 2**17
"""So many stay in the cache."""
_LOWEST_EXPONENTS = {
    ElementType.F32: -126,
    ElementType.TF32: -126,
    ElementType.BF16: -126,
    ElementType.F16: -14,
    ElementType.E5M2: -14,
    ElementType.E4M3: -6,
    ElementType.E3M2: -2,
    ElementType.E2M3: 0,
    ElementType.E2M1: 0,
}


def decode(bits: Array, element: ElementType) -> Array:
    """The doubles that some bits stand for. A double holds each of these types exactly, integers too."""
    if element is ElementType.TF32:
        return floats.decode(bits.astype(np.uint32) & _TF32_MASK, DataType.F32)
    if element.is_float and element.bits == 8:
        return np.asarray(_small_floats(element)[bits])
    if element.is_float:
        datatype = DataType(element)
        return floats.decode(bits.astype(datatype.dtype), datatype)
    values = bits.astype(np.float64)
    if element.startswith("s"):
        values -= (bits >> element.bits - 1) * 2.0**element.bits
    return np.asarray(values)


@cache
def _small_floats(element: ElementType) -> Array:
    """The value of each byte. Six bits lie at the low end of theirs, and four in the middle."""
    exponent_bits = int(element[1])
    fraction_bits = int(element[3])
    codes = np.arange(256) >> (2 if element is ElementType.E2M1 else 0)
    fractions = codes % 2**fraction_bits / 2**fraction_bits
    exponents = (codes >> fraction_bits) % 2**exponent_bits
    values = np.ldexp(fractions + (exponents > 0), np.maximum(exponents - 1, 0) + _LOWEST_EXPONENTS[element])
    if element is ElementType.E5M2:
        values[exponents == 31] = np.where(fractions[exponents == 31] == 0, np.inf, np.nan)
    if element is ElementType.E4M3:
        values[codes % 128 == 127] = np.nan
    is_negative = codes >> exponent_bits + fraction_bits & 1 == 1
    return np.asarray(np.where(is_negative, -values, values))


def multiply_add(form: ProductForm, a: Array, b: Array, c: Array) -> Array:
    """The bits of A x B + C, from the values of the three."""
    if not form.a_type.is_float:
        return _integer_sums(form, a, b, c)
    if form.a_type is ElementType.F64:
        for index in range(form.k):
            c = _step_of_doubles(a[:, :, index, None], b[:, :, index], c)
        return floats.encode(c, DataType.F64)
    warps = max(1, _PRODUCTS_AT_ONCE // (a[0].size * form.n))
    parts = [slice(first, first + warps) for first in range(0, len(a), warps)]
    sums = np.concatenate([_float_sums(form, a[part], b[part], c[part]) for part in parts])
    return floats.encode(sums, DataType(form.d_type))


def _step_of_doubles(a: Array, b: Array, c: Array) -> Array:
    """A NaN keeps its payload. That of B wins over that of C, and that over A's."""
    sums = floats.fused_multiply_add(a, b, c)
    for operand in (a, c, b):
        quieted = (operand.view(np.uint64) | _QUIET_BIT).view(np.float64)
        sums = np.where(np.isnan(operand), quieted, sums)
    return np.asarray(sums)


def _integer_sums(form: ProductForm, a: Array, b: Array, c: Array) -> Array:
    products = (a[:, :, None, :] @ b)[:, :, 0]
    if form.bit_operator == "xor":
        products = a.sum(axis=2, keepdims=True) + b.sum(axis=2) - 2 * products
    sums = (products + c).astype(np.int64)
    if form.saturates:
        sums = sums.clip(-(2**31), 2**31 - 1)
    return np.asarray(sums.astype(np.uint32))


def _float_sums(form: ProductForm, a: Array, b: Array, c: Array) -> Array:
    types = (form.a_type, form.b_type, form.c_type)
    result_type = DataType(form.d_type)
    if form.a_type not in _FP8 or form.b_type not in _FP8:
        for a_part, b_part in zip(np.split(a, form.passes, axis=2), np.split(b, form.passes, axis=2), strict=True):
            c = _to_result(_fused_sums(a_part, b_part, c, types, _KEPT_BITS), result_type)
        return c
    if form.is_for_warpgroup:
        sums = _fused_sums(a, b, c, types, _KEPT_BITS_OF_FP8)
        return _to_result(sums if result_type is DataType.F16 else _cut(sums, _KEPT_BITS_OF_FP8), result_type)

    # Two products of halves, each of two elements out of every four, and then a plain addition.
    sums = np.zeros_like(c)
    is_first = np.arange(a.shape[2]) % 4 < 2
    as_halves = (ElementType.F16, ElementType.F16, form.d_type)
    for chosen in (is_first, ~is_first):
        sums = _to_result(_fused_sums(a[:, :, chosen], b[:, :, chosen], sums, as_halves, _KEPT_BITS), result_type)
    return floats.rounded(floats.sum_rounded_to_odd(sums, c), result_type, "rn")


def _fused_sums(a: Array, b: Array, c: Array, types: tuple[ElementType, ...], kept_bits: int) -> Array:
    a = np.ascontiguousarray(np.moveaxis(a, 2, 0))[..., None]  # NumPy sums fastest along the first axis
    b = np.ascontiguousarray(np.moveaxis(b, 2, 0))
    a_exponents, b_exponents, c_exponents = map(_exponents, (a, b, c), types)
    largest = np.maximum((a_exponents + b_exponents).max(axis=0), c_exponents)
    scales = np.ldexp(1.0, kept_bits - np.maximum(largest, _EXPONENT_OF_ZERO // 2))
    products = a * b
    products *= scales
    sums = np.trunc(products, out=products).sum(axis=0) + np.trunc(c * scales)
    return np.asarray(sums / scales)


def _exponents(values: Array, element: ElementType) -> Array:
    """As they are stored: a subnormal has the lowest one of its type."""
    exponents = np.maximum(np.frexp(values)[1] - 1, _LOWEST_EXPONENTS[element])
    return np.where(values == 0, _EXPONENT_OF_ZERO, exponents).astype(np.int16)


def _cut(values: Array, fraction_bits: int) -> Array:
    last_bit = np.maximum(np.frexp(values)[1] - 1, _LOWEST_EXPONENTS[ElementType.F32]) - fraction_bits
    return np.asarray(np.ldexp(np.trunc(np.ldexp(values, -last_bit)), last_bit))


def _to_result(sums: Array, datatype: DataType) -> Array:
    """An overflow gives infinity even where the sum is cut, and no result is a negative zero."""
    if datatype is DataType.F32:
        sums = _cut(sums, floats.FORMATS[datatype].precision - 1)
    return floats.rounded(sums, datatype, "rn") + 0.0
