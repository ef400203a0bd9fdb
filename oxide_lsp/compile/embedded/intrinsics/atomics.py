"""Scoped atomics."""

import re

from oxide_lsp.compile.embedded.intrinsics.assembly import assemble, forms
from oxide_lsp.compile.embedded.intrinsics.table import Stub, row

_SCOPES = {"Block": "cta", "Device": "gpu", "System": "sys"}
# The semantics for Relaxed, Acquire, Release, AcqRel and SeqCst, of which the last also needs a fence.
_ORDERS = {
    "ld": ("relaxed", "acquire", "acquire", "acquire", "acquire"),
    "st": ("relaxed", "release", "release", "release", "release"),
    "atom": ("relaxed", "acquire", "release", "acq_rel", "acq_rel"),
}
# PTX cannot exchange 16 bits, but it can compare and swap them.
_SHORT_SWAP = (
    "{ .reg .b16 seen, found; .reg .pred again; ld.volatile.b16 found, [$0]; retry: mov.b16 seen, found; "
    "atom.#.cas.b16 found, [$0], seen, $1; setp.ne.b16 again, found, seen; @again bra retry; mov.b16 $r, found; }"
)

forms({"(?:atom|packed_atomic)_add_(b?f16x2)": r"atom.global.add.noftz.\1 $r, [$0:g], $1;"})


@row(f"({'|'.join(_SCOPES)})Atomic([UIF])(16|32|64)::(\\w+)")
def _atomic(stub: Stub, scope: str, letter: str, width: str, method: str) -> str:
    scope, bits, kind = _SCOPES[scope], f"b{width}", letter.replace("I", "s").lower() + width
    summed = "noftz.f16" if kind == "f16" else kind.replace("s", "u")
    negated = f"{{ .reg .{bits} minus; neg.{kind.replace('u', 's')} minus, $1; "
    form = {
        "load": f"ld.#.{bits} $r, [$0];",
        "store": f"st.#.{bits} [$0], $1;",
        "swap": _SHORT_SWAP if width == "16" else f"atom.#.exch.{bits} $r, [$0], $1;",
        "compare_exchange_raw": f"atom.#.cas.{bits} $r, [$0], $1, $2;",
        "fetch_add": f"atom.#.add.{summed} $r, [$0], $1;",
        "fetch_sub": f"{negated}atom.#.add.{summed} $r, [$0], minus; }}",
        **{f"fetch_{op}": f"atom.#.{op}.{bits} $r, [$0], $1;" for op in ("and", "or", "xor")},
        **{f"fetch_{op}": f"atom.#.{op}.{kind} $r, [$0], $1;" for op in ("min", "max")},
    }[method]
    order = len(stub.parameters) - (2 if method == "compare_exchange_raw" else 1)
    cases = " ".join(f"i8 {number}, label %order{number}" for number in range(4))
    blocks = [f"switch i8 %a{order}, label %order4 [ {cases} ]"]
    for number, semantics in enumerate(_ORDERS[{"load": "ld", "store": "st"}.get(method, "atom")]):
        text = f"fence.sc.{scope}; " * (number == 4) + form.replace("#", f"{semantics}.{scope}")
        blocks.append(f"order{number}:\n" + re.sub(r"%v(?=\d)", f"%v{number}.", assemble(stub, text)))
    return "\n".join(blocks)
