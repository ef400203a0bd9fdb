"""Arithmetic and conversions, whose names spell their instructions."""

from oxide_lsp.compile.embedded.intrinsics.assembly import arguments, assemble, dotted, forms
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_OPERATIONS = "abs neg add sub mul div fma min max rcp sqrt rsqrt sin cos ex2 lg2 tanh".split()
_ROUNDED = ("add", "sub", "mul", "fma")
_MODIFIERS = "(?:_(?:r[nzmp]|rna|approx|full|ftz|sat|satfinite|relu|nan|xorsign|abs))*"
_TYPES = "f32(?:x2)?|f64|tf32|b?f16(?:x2)?|u?e\\dm\\dx2"

forms(
    {
        "dp4a_([su]32)": r"dp4a.\1.\1 $r, $0, $1, $2;",
        "dp2a_([su]32)": r"dp2a.lo.\1.\1 $r, $0, $1, $2;",
        "prmt(_f4e|_b4e|)": r"prmt.b32\1 $r, $0, $1, $2;",
        "prmt(_rc8|_rc16|_ecl|_ecr)": r"prmt.b32\1 $r, $0, 0, $1;",
        "(min|max)(_relu|)_(s32|[su]16x2)": r"\1\2.\3 $r, $0, $1;",
        "cvt_f32x2_bf16x2": "cvt.rn.bf16x2.f32 $r, $1, $0;",
    },
    pure=True,
)


@row(f"({'|'.join(_OPERATIONS)})({_MODIFIERS})_({_TYPES})")
def _operation(stub: Stub, operation: str, modifiers: str, kind: str) -> str:
    opcode = operation
    if operation in _ROUNDED and ("f16" in kind or kind == "f32x2") and "_rn" not in modifiers:
        opcode += ".rn"
    opcode += dotted(modifiers).replace(".nan", ".NaN")
    return assemble(stub, f"{opcode}.{kind} $r, {arguments(0, len(stub.parameters))};", pure=True)


@row(f"cvt({_MODIFIERS})_({_TYPES})_({_TYPES})")
def _conversion(stub: Stub, modifiers: str, to: str, source: str) -> str:
    """Rust names the low half of a pair first, and PTX the high one."""
    operands = "$1, $0" if stub.parameters[1:] else "$0"
    return assemble(stub, f"cvt{dotted(modifiers) or '.rn'}.{to}.{source} $r, {operands};", pure=True)
