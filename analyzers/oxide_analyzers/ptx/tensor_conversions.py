"""The forms of `cvt` that make the inputs of tensor cores: `tf32`, and pairs of 8-bit floats."""

import numpy as np

from oxide_analyzers.ptx import dot_products, floats
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.fragments import ElementType
from oxide_analyzers.ptx.modifiers import Mnemonic

_PAIRS = {"e4m3x2": ElementType.E4M3, "e5m2x2": ElementType.E5M2}
_SIGN = np.uint32(0x8000_0000)
_INFINITY = np.uint32(0x7F80_0000)
_TF32_STEP = np.uint32(0x2000)
_TF32_NAN = np.uint32(0x7FFF_E000)
_FP8_NAN = 0x7F


def conversion(mnemonic: Mnemonic) -> Formula | None:
    """A row for `cvt`."""
    if "tf32" in mnemonic.flags:
        is_known = mnemonic.types == (DataType.F32,) and mnemonic.has_only(
            "tf32", "rna", "rn", "rz", "relu", "satfinite"
        )
        return Formula(lambda bits: _to_tf32(mnemonic, bits), (DataType.F32,), DataType.B32) if is_known else None
    pair = next((flag for flag in mnemonic.flags if flag in _PAIRS), None)
    if pair is None or not mnemonic.has_only(pair, "rn", "relu", "satfinite"):
        return None
    element = _PAIRS[pair]
    clamps = "relu" in mnemonic.flags

    def narrow(high: Array, low: Array, datatype: DataType) -> Array:
        high_code, low_code = (_to_fp8(floats.decode(bits, datatype), element, clamps) for bits in (high, low))
        return np.asarray(high_code << 8 | low_code)

    def narrow_halves(bits: Array) -> Array:
        return narrow((bits >> 16).astype(np.uint16), bits.astype(np.uint16), DataType.F16)

    def widen(bits: Array) -> Array:
        high, low = (_to_half(codes.astype(np.uint8), element, clamps) for codes in (bits >> 8, bits))
        return np.asarray(high << 16 | low)

    if mnemonic.types == (DataType.F32,):
        return Formula(lambda high, low: narrow(high, low, DataType.F32), (DataType.F32, DataType.F32), DataType.B16)
    if mnemonic.types != (DataType.F16X2,):
        return None
    if mnemonic.modifiers[-1] == pair:
        return Formula(widen, (DataType.B16,), DataType.F16X2)
    return Formula(narrow_halves, (DataType.F16X2,), DataType.B16)


def _to_tf32(mnemonic: Mnemonic, bits: Array) -> Array:
    magnitudes = bits & ~_SIGN
    is_nan = magnitudes > _INFINITY
    if "rna" in mnemonic.flags:
        magnitudes = np.where(is_nan, magnitudes, magnitudes + _TF32_STEP // 2)
    elif "rn" in mnemonic.flags:
        magnitudes = magnitudes + (_TF32_STEP // 2 - 1) + magnitudes // _TF32_STEP % 2
    magnitudes = magnitudes & ~(_TF32_STEP - 1)
    if "satfinite" in mnemonic.flags:  # an H100 takes the step from a NaN too
        magnitudes = np.where(magnitudes >= _INFINITY, magnitudes - _TF32_STEP, magnitudes)
    result = bits & _SIGN | magnitudes
    if "relu" in mnemonic.flags:
        result = np.where(bits >= _SIGN, np.uint32(0), result)
    return np.asarray(result if "rna" in mnemonic.flags else np.where(is_nan, _TF32_NAN, result))


def _to_fp8(values: Array, element: ElementType, clamps: bool) -> Array:
    """The nearest finite code, and the even one of two."""
    of_codes = dot_products.decode(np.arange(128, dtype=np.uint8), element)
    finite = of_codes[np.isfinite(of_codes)]
    midpoints = (finite[1:] + finite[:-1]) / 2
    lower = np.searchsorted(midpoints, np.abs(values), side="left")
    upper = np.searchsorted(midpoints, np.abs(values), side="right")
    codes = np.where(lower % 2 == 0, lower, upper)
    codes = np.where(np.signbit(values), 0 if clamps else codes | 0x80, codes)
    return np.asarray(np.where(np.isnan(values), _FP8_NAN, codes).astype(np.uint16))


def _to_half(codes: Array, element: ElementType, clamps: bool) -> Array:
    values = dot_products.decode(codes, element)
    if clamps:
        values = np.where(values <= 0, 0.0, values)
    return floats.encode(values, DataType.F16).astype(np.uint32)
