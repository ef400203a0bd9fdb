"""Float functions that PTX has no instruction for come from NVIDIA's libdevice."""

import re

from oxide_analyzers.ptx.symbols import demangle
from oxide_lsp.compile.embedded import ir

_FUNCTIONS = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 fdim fmod hypot "
    "ldexp lgamma log log10 log1p log2 pow powi sin sinh tan tanh tgamma"
).split()
_ONLY_FROM_LIBM = "ceil copysign fabs floor fma fmax fmin rint round sqrt trunc".split()
_INTRINSIC = re.compile(r"llvm\.(\w+)\.f(32|64)(?:\.i32)?")
_REMAINDER = re.compile(r"= frem (?:\w+ )*?(float|double) ([^,]+), ([^,\n]+)")
_ATTACHMENT = re.compile(r",? ![\w.]+ !\d+| #\d+")
PREFIX = "__nv_"


def replacement(name: str) -> str | None:
    """The libdevice function for an LLVM intrinsic or a function of C's or Rust's `libm`."""
    if name.startswith(PREFIX):
        return name
    if (path := demangle(name).path).startswith("libm::math::"):  # cuda-oxide does not compile that crate either
        name = path.rpartition("::")[2]
        return PREFIX + name if name.removesuffix("f") in _ONLY_FROM_LIBM else replacement(name)
    if match := _INTRINSIC.fullmatch(name):
        return f"{PREFIX}{match[1]}{'f' * (match[2] == '32')}" if match[1] in _FUNCTIONS else None
    return f"{PREFIX}{name}" if name in _FUNCTIONS or name.removesuffix("f") in _FUNCTIONS else None


def exact_remainders(body: str) -> str:
    """LLVM expands `frem` to `x - trunc(x / y) * y`, which is wrong for a large quotient."""
    return _REMAINDER.sub(lambda m: f"= call {m[1]} @fmod{'f' * (m[1] == 'float')}({m[1]} {m[2]}, {m[1]} {m[3]})", body)


def definitions(libdevice: ir.Module, wanted: list[str]) -> str:
    """The text of some of libdevice's functions, with all that they use."""
    pieces, waiting, seen = list(libdevice.types), list(wanted), set(wanted)
    while waiting:
        name = waiting.pop()
        function = libdevice.functions.get(name)
        if function is None:
            text = f"@{name} = {libdevice.variables[name]}"
        elif function.body is None:
            text = "" if name.startswith("llvm.") else f"declare {function.prefix}@{name}({function.rest}"
        else:
            inlining = "noinline" if "noinline" in function.attributes else "alwaysinline"
            head = f"define internal {function.result} @{name}({', '.join(function.parameters)}) {inlining}"
            text = f"{head} {{\n{function.body}}}"
        pieces.append(_ATTACHMENT.sub("", text))
        fresh = [used for used in ir.uses(text) if used not in seen]
        seen.update(fresh)
        waiting += fresh
    return "\n".join(pieces)
