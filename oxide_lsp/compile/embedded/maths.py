"""Float functions that PTX has no instruction for come from NVIDIA's libdevice."""

import re

from oxide_analyzers.ptx.symbols import demangle
from oxide_lsp.compile.embedded import ir
from oxide_lsp.compile.embedded.ir import IrModule

PREFIX = "__nv_"

_FUNCTIONS = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 fdim fmod hypot "
    "ldexp lgamma log log10 log1p log2 pow powi sin sinh tan tanh tgamma"
).split()
# LLVM makes instructions of these, except where they are calls into the `libm` crate.
_ONLY_FROM_LIBM = "ceil copysign fabs floor fma fmax fmin rint round sqrt trunc".split()
_INTRINSIC = re.compile(r"llvm\.(\w+)\.f(32|64)(?:\.i32)?")
_REMAINDER = re.compile(r"= frem (?:\w+ )*?(float|double) ([^,]+), ([^,\n]+)")
_ANY_REMAINDER = re.compile(r"= frem .*\b(?:float|double) .*")
_ATTACHMENT = re.compile(r",? ![\w.]+ !\d+| #\d+")


def replacement(symbol: str) -> str | None:
    """The libdevice function for an LLVM intrinsic or a function of C's or Rust's `libm`."""
    if symbol.startswith(PREFIX):
        return symbol
    name = demangle(symbol)
    if name.path.startswith("libm::math::"):  # cuda-oxide does not compile that crate either
        if name.last.removesuffix("f") in _ONLY_FROM_LIBM:
            return PREFIX + name.last
        return replacement(name.last)
    if intrinsic := _INTRINSIC.fullmatch(symbol):
        function, bits = intrinsic.groups()
        suffix = "f" if bits == "32" else ""
        return PREFIX + function + suffix if function in _FUNCTIONS else None
    if symbol in _FUNCTIONS or symbol.removesuffix("f") in _FUNCTIONS:
        return PREFIX + symbol
    return None


def exact_remainders(body: str) -> str:
    """Turns `frem` into `fmod`. LLVM expands it to `x - trunc(x / y) * y`, which is wrong for a large quotient."""
    if " frem " not in body:
        return body

    def call(remainder: re.Match[str]) -> str:
        kind, dividend, divisor = remainder.groups()
        function = "fmodf" if kind == "float" else "fmod"
        return f"= call {kind} @{function}({kind} {dividend}, {kind} {divisor})"

    body = _REMAINDER.sub(call, body)
    if left_over := _ANY_REMAINDER.search(body):
        raise ir.not_found("the operands of a remainder", left_over[0])
    return body


def definitions(libdevice: IrModule, wanted: list[str]) -> str:
    """The text of some of libdevice's functions, with all that they use."""
    sections = list(libdevice.types)
    waiting = list(wanted)
    seen = set(wanted)
    while waiting:
        text = _definition(libdevice, waiting.pop())
        sections.append(_ATTACHMENT.sub("", text))
        unseen = [used for used in ir.uses(text) if used not in seen]
        seen.update(unseen)
        waiting += unseen
    return "\n".join(sections)


def _definition(libdevice: IrModule, name: str) -> str:
    function = libdevice.functions.get(name)
    if function is None:
        return f"@{name} = {libdevice.variables[name]}"
    if name.startswith("llvm."):  # LLVM declares its intrinsics where they are used
        return ""
    if function.body is None:
        return f"declare {function.prefix}@{name}({function.rest}"
    inlining = "noinline" if "noinline" in function.attributes else "alwaysinline"
    header = f"define internal {function.result} @{name}({', '.join(function.parameters)}) {inlining}"
    return f"{header} {{\n{function.body}}}"
