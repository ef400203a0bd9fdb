"""The rows of `meanings` that are about floats."""

from collections.abc import Callable

import numpy as np

from oxide_analyzers.ptx import floats
from oxide_analyzers.ptx.floats import EXACT, FORMATS, ROUNDINGS, Array
from oxide_analyzers.ptx.meanings import COMPARISONS, LOGIC, Form, Function, Meaning, compared, dtype, is_integer, row

_ARITY = {"fma": 3, "mad": 3, "rcp": 1, "sqrt": 1}
# A GPU only comes near these, so ours are not its bits.
APPROXIMATE: dict[str, Function] = {
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
    "rsqrt": lambda a: 1 / np.sqrt(a),
}
_FINISHES = ("ftz", "sat", "relu")


def _is_float(kind: str) -> bool:
    return kind.removesuffix("x2") in FORMATS


def _mode(form: Form) -> str:
    return next((word[:2] for word in form.words if word[:2] in ROUNDINGS and word != "rna"), "rn")


def _finished(form: Form, values: Array, kind: str) -> Array:
    if "ftz" in form.words and (kind == "f32" or form.opcode != "cvt"):
        # It is judged by what it would round to if exponents had no lower limit.
        is_tiny = np.abs(floats.rounded(values * 2, kind, _mode(form))) < 2 * FORMATS[kind].smallest_normal
        values = np.where(is_tiny, np.copysign(0, values), values)
    values = floats.rounded(values, kind, _mode(form))
    if "sat" in form.words:
        values = np.where(values > 0, np.minimum(values, 1), 0)
    return floats.encode(np.where(values <= 0, 0, values) if "relu" in form.words else values, kind)


def _lifted(form: Form, compute: Function, arity: int) -> Meaning:
    """From a function on doubles. A packed type is done half by half."""
    kind = form.kind.removesuffix("x2")

    def single(*operands: Array) -> Array:
        return _finished(form, compute(*(floats.decode(one, kind, "ftz" in form.words) for one in operands)), kind)

    def packed(*operands: Array) -> Array:
        low, high = (single(*((one >> by).astype(np.uint16) for one in operands)).astype(np.uint32) for by in (0, 16))
        return np.asarray(high << 16 | low)

    return Meaning(single if kind == form.kind else packed, (form.kind,) * arity)


@row("add sub mul div rcp sqrt fma mad")
def _arithmetic(form: Form) -> Meaning | None:
    if not _is_float(form.kind) or not form.only(*ROUNDINGS, *_FINISHES, "approx", "full"):
        return None
    name, mode, arity = form.opcode.replace("mad", "fma"), _mode(form), _ARITY.get(form.opcode, 2)
    if ("f16" in form.kind and mode != "rn") or (
        form.kind == "f64" and not form.only(*ROUNDINGS) and "approx" not in form.words
    ):
        return None
    if form.kind == "f32" and form.only("rn") and name != "fma":  # NumPy's own are the same, and quicker
        return Meaning(
            lambda *bits: floats.encode(EXACT[name](*(b.view(np.float32) for b in bits)), "f32"), ("f32",) * arity
        )
    narrow: dict[str, Function] = {
        "add": lambda a, b: floats.odd_sum(a, b, mode),
        "sub": lambda a, b: floats.odd_sum(a, -b, mode),
        "fma": lambda a, b, c: floats.odd_sum(a * b, c, mode),
    }
    if form.kind != "f64":
        return _lifted(form, narrow.get(name, EXACT[name]), arity)
    if mode == "rn":
        return _lifted(form, floats.fused if name == "fma" else EXACT[name], arity)
    return _lifted(form, lambda *values: floats.exactly(name, mode, *values), arity)


@row(" ".join(APPROXIMATE))
def _approximate(form: Form) -> Meaning | None:
    return _lifted(form, APPROXIMATE[form.opcode], 1) if _is_float(form.kind) and form.only("approx", "ftz") else None


@row("neg abs")
def _sign(form: Form) -> Meaning | None:
    compute: Function = np.negative if form.opcode == "neg" else np.abs
    return _lifted(form, compute, 1) if _is_float(form.kind) and form.only("ftz") else None


@row("copysign")
def _copy_sign(form: Form) -> Meaning | None:
    if form.kind not in FORMATS:
        return None
    sign = dtype(form.kind).type(1 << dtype(form.kind).itemsize * 8 - 1)
    return Meaning(lambda a, b: a & sign | b & ~sign, (form.kind,) * 2)


@row("min max")
def _extreme(form: Form) -> Meaning | None:
    def pick(a: Array, b: Array) -> Array:
        is_less = (a < b) | ((a == b) & np.signbit(a))  # -0 is below +0
        chosen = np.where((is_less == (form.opcode == "min")) & ~np.isnan(a) | np.isnan(b), a, b)
        return np.where(np.isnan(a) | np.isnan(b), np.nan, chosen) if "NaN" in form.words else chosen

    return _lifted(form, pick, 2) if _is_float(form.kind) and form.only("ftz", "NaN") else None


@row("setp")
def _compare(form: Form) -> Meaning | None:
    if form.kind not in FORMATS or not form.words or not form.only(name := form.words[0], "ftz", *LOGIC):
        return None

    def test(*bits: Array) -> Array:
        a, b = (floats.decode(one, form.kind, "ftz" in form.words) for one in bits)
        is_unordered = np.isnan(a) | np.isnan(b)
        ordered = COMPARISONS[name[:2]](a, b) if name[:2] in COMPARISONS else name == "num"
        return np.where(is_unordered, name.endswith("u") or name == "nan", ordered)

    return compared(form, test) if name[:2] in COMPARISONS or name in ("num", "nan") else None


@row("testp")
def _classify(form: Form) -> Meaning | None:
    tests: dict[str, Function] = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
    test = tests.get(form.words[0]) if form.words else None
    return Meaning(lambda a: test(floats.decode(a, form.kind)), (form.kind,)) if test else None


@row("cvt")
def _convert(form: Form) -> Meaning | None:
    if len(form.types) != 2 or not form.only(*ROUNDINGS, *(f"{mode}i" for mode in ROUNDINGS), *_FINISHES):
        return None
    (to, source), mode = form.types, _mode(form)
    whole: Callable[[Array], Array] = ROUNDINGS[mode] if f"{mode}i" in form.words else lambda values: values

    def read(bits: Array) -> Array:
        return whole(floats.decode(bits, source, "ftz" in form.words and source == "f32" and to != "f16"))

    if is_integer(source) and to in FORMATS:
        return Meaning(lambda a: _finished(form, _from_integer(a, to, mode), to), (source,))
    if source not in FORMATS:
        return None
    if is_integer(to):
        return Meaning(lambda a: _to_integer(read(a), to, source), (source,))
    if to in FORMATS:
        return Meaning(lambda a: _finished(form, read(a), to), (source,))

    def paired(*pair: Array) -> Array:
        high, low = (_finished(form, read(one), to.removesuffix("x2")).astype(np.uint32) for one in pair)
        return np.asarray(high << 16 | low)

    return Meaning(paired, (source,) * 2)


def _from_integer(a: Array, to: str, mode: str) -> Array:
    if a.dtype.itemsize < 8:
        return a.astype(np.float64)
    high, low = (a >> a.dtype.type(32)).astype(np.float64) * 2**32, (a & a.dtype.type(2**32 - 1)).astype(np.float64)
    if to != "f64":
        return floats.odd_sum(high, low)
    return np.asarray(high + low) if mode == "rn" else floats.exactly("add", mode, high, low)


def _to_integer(values: Array, to: str, source: str) -> Array:
    """It saturates. NaN is 0, or only the top bit where either side has 64 bits."""
    limits = np.iinfo(dtype(to))
    for_nan = np.array(("64" in to + source) << limits.bits - 1, np.uint64).astype(limits.dtype)
    inside = np.where((values > limits.min) & (values < limits.max), values, 0).astype(limits.dtype)
    ends = [values <= limits.min, values >= limits.max, np.isnan(values)]
    return np.asarray(np.select(ends, [limits.dtype.type(limits.min), limits.dtype.type(limits.max), for_nan], inside))
