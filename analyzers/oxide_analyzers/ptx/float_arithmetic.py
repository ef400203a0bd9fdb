"""The formulas of the instructions on floats. Each decodes bits to doubles, computes, rounds, and encodes."""

from functools import partial

import numpy as np

from oxide_analyzers.ptx import floats
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.floats import EXACT_OPERATIONS, FORMATS, ROUNDINGS
from oxide_analyzers.ptx.formulas import (
    COMPARISONS,
    LOGIC,
    ArrayFunction,
    Formula,
    FormulaRow,
    comparison_formula,
    uniform_formula,
)
from oxide_analyzers.ptx.modifiers import Mnemonic

APPROXIMATED: dict[str, ArrayFunction] = {
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
    "rsqrt": lambda a: 1 / np.sqrt(a),
}
"""A GPU only comes near these functions, so our results are not its bits."""

_ARITIES = {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3, "mad": 3, "rcp": 1, "sqrt": 1}
_CLAMPS = ("ftz", "sat", "relu")
_INTEGER_ROUNDINGS = {f"{mode}i": mode for mode in ROUNDINGS}
_CLASSES: dict[str, ArrayFunction] = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}


def _rounding(mnemonic: Mnemonic) -> str:
    """A key of `ROUNDINGS`."""
    modes = (_INTEGER_ROUNDINGS.get(flag, flag) for flag in mnemonic.flags)
    return next((mode for mode in modes if mode in ROUNDINGS), "rn")


def _result_bits(mnemonic: Mnemonic, values: Array, datatype: DataType) -> Array:
    """Rounds and clamps doubles as the instruction's flags ask."""
    mode = _rounding(mnemonic)
    if "ftz" in mnemonic.flags and (datatype is DataType.F32 or mnemonic.opcode != "cvt"):
        # A result counts as subnormal by what it would round to if exponents had no lower limit.
        doubled = floats.rounded(values * 2, datatype, mode)
        is_subnormal = np.abs(doubled) < 2 * FORMATS[datatype].smallest_normal
        values = np.where(is_subnormal, np.copysign(0, values), values)
    values = floats.rounded(values, datatype, mode)
    if "sat" in mnemonic.flags:
        values = np.where(values > 0, np.minimum(values, 1), 0)
    if "relu" in mnemonic.flags:
        values = np.where(values <= 0, 0, values)
    return floats.encode(values, datatype)


def _packed(high: Array, low: Array) -> Array:
    both: Array = high.astype(np.uint32) << 16 | low.astype(np.uint32)
    return both


def _on_doubles(mnemonic: Mnemonic, compute: ArrayFunction, arity: int) -> Formula:
    """The formula for a function on doubles. A packed type is done half by half."""
    datatype = mnemonic.type.unpacked
    flushes = "ftz" in mnemonic.flags

    def scalar(*sources: Array) -> Array:
        doubles = [floats.decode(bits, datatype, flushes) for bits in sources]
        return _result_bits(mnemonic, compute(*doubles), datatype)

    def both_halves(*sources: Array) -> Array:
        high = scalar(*((bits >> 16).astype(np.uint16) for bits in sources))
        low = scalar(*(bits.astype(np.uint16) for bits in sources))
        return _packed(high, low)

    return uniform_formula(scalar if datatype is mnemonic.type else both_halves, mnemonic.type, arity)


def _is_basic_form(mnemonic: Mnemonic) -> bool:
    """Whether PTX has these flags on a basic operation of this type."""
    if not mnemonic.type.is_float or not mnemonic.has_only(*ROUNDINGS, *_CLAMPS, "approx", "full"):
        return False
    if mnemonic.type is DataType.F64:
        return mnemonic.has_only(*ROUNDINGS) or "approx" in mnemonic.flags
    return mnemonic.type is DataType.F32 or _rounding(mnemonic) == "rn"


def _basic(mnemonic: Mnemonic) -> Formula | None:
    """The operations that IEEE 754 has rounded correctly."""
    if not _is_basic_form(mnemonic):
        return None
    operation = "fma" if mnemonic.opcode == "mad" else mnemonic.opcode
    arity = _ARITIES[operation]
    if mnemonic.type is DataType.F32 and mnemonic.has_only("rn"):
        return uniform_formula(partial(_on_singles, _to_nearest(operation)), DataType.F32, arity)
    choose = _for_doubles if mnemonic.type is DataType.F64 else _for_narrow_floats
    return _on_doubles(mnemonic, choose(operation, _rounding(mnemonic)), arity)


def _on_singles(compute: ArrayFunction, *sources: Array) -> Array:
    """NumPy's own `float32` gives the same bits as the way through doubles, and is quicker."""
    return floats.encode(compute(*(bits.view(np.float32) for bits in sources)), DataType.F32)


def _for_doubles(operation: str, mode: str) -> ArrayFunction:
    if mode != "rn":
        return partial(floats.with_fractions, operation, mode)
    return _to_nearest(operation)


def _to_nearest(operation: str) -> ArrayFunction:
    return floats.fused_multiply_add if operation == "fma" else EXACT_OPERATIONS[operation]


def _for_narrow_floats(operation: str, mode: str) -> ArrayFunction:
    """A function whose doubles can be rounded again. Only a sum needs care for that."""
    sums: dict[str, ArrayFunction] = {
        "add": lambda a, b: floats.sum_rounded_to_odd(a, b, mode),
        "sub": lambda a, b: floats.sum_rounded_to_odd(a, -b, mode),
        "fma": lambda a, b, c: floats.sum_rounded_to_odd(a * b, c, mode),
    }
    return sums.get(operation, EXACT_OPERATIONS[operation])


def _approximated(mnemonic: Mnemonic) -> Formula | None:
    if not mnemonic.type.is_float or not mnemonic.has_only("approx", "ftz"):
        return None
    return _on_doubles(mnemonic, APPROXIMATED[mnemonic.opcode], 1)


def _change_sign(mnemonic: Mnemonic) -> Formula | None:
    if not mnemonic.type.is_float or not mnemonic.has_only("ftz"):
        return None
    return _on_doubles(mnemonic, np.negative if mnemonic.opcode == "neg" else np.abs, 1)


def _copy_sign(mnemonic: Mnemonic) -> Formula | None:
    if mnemonic.type not in FORMATS or mnemonic.flags:
        return None
    sign_bit = mnemonic.type.dtype.type(1 << mnemonic.type.bits - 1)
    return uniform_formula(lambda a, b: a & sign_bit | b & ~sign_bit, mnemonic.type, 2)


def _min_or_max(mnemonic: Mnemonic) -> Formula | None:
    def pick(a: Array, b: Array) -> Array:
        is_less = (a < b) | ((a == b) & np.signbit(a))  # -0 is below +0
        is_better = is_less == (mnemonic.opcode == "min")
        chosen = np.where(is_better & ~np.isnan(a) | np.isnan(b), a, b)
        if "NaN" in mnemonic.flags:
            return np.where(np.isnan(a) | np.isnan(b), np.nan, chosen)
        return chosen

    def pick_with_sign_of_product(a: Array, b: Array) -> Array:
        magnitude = pick(np.abs(a), np.abs(b))
        return np.where(np.signbit(a) ^ np.signbit(b), -magnitude, magnitude)

    if not mnemonic.type.is_float:
        return None
    if mnemonic.has_only("ftz", "NaN"):
        return _on_doubles(mnemonic, pick, 2)
    if {"xorsign", "abs"} <= set(mnemonic.flags) and mnemonic.has_only("ftz", "NaN", "xorsign", "abs"):
        return _on_doubles(mnemonic, pick_with_sign_of_product, 2)
    return None


def _compare(mnemonic: Mnemonic) -> Formula | None:
    """`ltu` is `lt`, and also true if either side is NaN. `num` and `nan` ask only about NaN."""
    if mnemonic.type not in FORMATS or not mnemonic.flags:
        return None
    name = mnemonic.flags[0]
    comparison = COMPARISONS.get(name.removesuffix("u"))
    if not mnemonic.has_only(name, "ftz", *LOGIC) or not (comparison or name in ("num", "nan")):
        return None
    answer_for_nan = name.endswith("u") or name == "nan"

    def test(*sources: Array) -> Array:
        a, b = (floats.decode(bits, mnemonic.type, "ftz" in mnemonic.flags) for bits in sources)
        answer = comparison(a, b) if comparison else name == "num"
        return np.where(np.isnan(a) | np.isnan(b), answer_for_nan, answer)

    return comparison_formula(mnemonic, test)


def _classify(mnemonic: Mnemonic) -> Formula | None:
    if mnemonic.type not in FORMATS or len(mnemonic.flags) != 1 or not mnemonic.has_only(*_CLASSES):
        return None
    test = _CLASSES[mnemonic.flags[0]]
    return Formula(lambda a: test(floats.decode(a, mnemonic.type)), (mnemonic.type,), DataType.PRED)


def _convert(mnemonic: Mnemonic) -> Formula | None:
    if len(mnemonic.types) != 2 or not mnemonic.has_only(*ROUNDINGS, *_INTEGER_ROUNDINGS, *_CLAMPS):
        return None
    target, source = mnemonic.types
    mode = _rounding(mnemonic)
    flushes = "ftz" in mnemonic.flags and source is DataType.F32 and target is not DataType.F16

    def decoded(bits: Array) -> Array:
        if source.is_integer:
            return _from_integer(bits, target, mode)
        values = floats.decode(bits, source, flushes)
        return ROUNDINGS[mode](values) if f"{mode}i" in mnemonic.flags else values

    def to_float(bits: Array) -> Array:
        return _result_bits(mnemonic, decoded(bits), target.unpacked)

    if target in FORMATS and (source.is_integer or source in FORMATS):
        return Formula(to_float, (source,), target)
    if source in FORMATS and target.is_integer:
        return Formula(lambda a: _to_integer(decoded(a), target, source), (source,), target)
    if source in FORMATS and target.is_float:
        return Formula(lambda high, low: _packed(to_float(high), to_float(low)), (source, source), target)
    return None


def _from_integer(integers: Array, target: DataType, mode: str) -> Array:
    """Doubles that round to `target` as the integers would. One of 64 bits is the sum of its two halves."""
    if integers.dtype.itemsize < 8:
        return integers.astype(np.float64)
    high = (integers >> integers.dtype.type(32)).astype(np.float64) * 2**32
    low = (integers & integers.dtype.type(2**32 - 1)).astype(np.float64)
    if target is DataType.F64:
        return _for_doubles("add", mode)(high, low)
    return floats.sum_rounded_to_odd(high, low)


def _to_integer(values: Array, target: DataType, source: DataType) -> Array:
    """It saturates. NaN gives 0, or only the top bit where either type has 64 bits."""
    limits = np.iinfo(target.dtype)
    nan_bits = 1 << target.bits - 1 if 64 in (target.bits, source.bits) else 0
    is_inside = (values > limits.min) & (values < limits.max)
    result = np.where(is_inside, values, 0).astype(target.dtype)
    result = np.where(values <= limits.min, target.dtype.type(limits.min), result)
    result = np.where(values >= limits.max, target.dtype.type(limits.max), result)
    return np.where(np.isnan(values), np.array([nan_bits], np.uint64).astype(target.dtype), result)


ROWS: dict[str, FormulaRow] = {
    **dict.fromkeys(_ARITIES, _basic),
    **dict.fromkeys(APPROXIMATED, _approximated),
    "neg": _change_sign,
    "abs": _change_sign,
    "copysign": _copy_sign,
    "min": _min_or_max,
    "max": _min_or_max,
    "setp": _compare,
    "testp": _classify,
    "cvt": _convert,
}
