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
_SEQUENTIALLY_CONSISTENT = 4
# PTX cannot exchange 16 bits, but it can compare and swap them.
_SHORT_SWAP = (
    "{ .reg .b16 seen, found; .reg .pred again; ld.volatile.b16 found, [$0]; retry: mov.b16 seen, found; "
    "atom.#.cas.b16 found, [$0], seen, $1; setp.ne.b16 again, found, seen; @again bra retry; mov.b16 $r, found; }"
)

forms({"(?:atom|packed_atomic)_add_(b?f16x2)": r"atom.global.add.noftz.\1 $r, [$0:g], $1;"})


@row(f"({'|'.join(_SCOPES)})Atomic([UIF])(16|32|64)::(\\w+)")
def _atomic(stub: Stub, scope_name: str, letter: str, width: str, method: str) -> str:
    """A `switch` on the ordering, with a block for each. LLVM keeps the one that a call asks for."""
    scope = _SCOPES[scope_name]
    form = _form(method, letter.replace("I", "s").lower(), width)
    instruction = {"load": "ld", "store": "st"}.get(method, "atom")
    # A compare and exchange ends in two orderings, and the one for success comes first.
    ordering = len(stub.parameters) - (2 if method == "compare_exchange_raw" else 1)
    cases = " ".join(f"i8 {number}, label %order{number}" for number in range(_SEQUENTIALLY_CONSISTENT))
    blocks = [f"switch i8 %a{ordering}, label %order{_SEQUENTIALLY_CONSISTENT} [ {cases} ]"]
    for number, semantics in enumerate(_ORDERS[instruction]):
        ordered = form.replace("#", f"{semantics}.{scope}")
        if number == _SEQUENTIALLY_CONSISTENT:
            ordered = f"fence.sc.{scope}; {ordered}"
        with_unique_names = re.sub(r"%v(?=\d)", f"%v{number}.", assemble(stub, ordered))
        blocks.append(f"order{number}:\n{with_unique_names}")
    return "\n".join(blocks)


def _form(method: str, letter: str, width: str) -> str:
    """The form of a method, with `#` where its semantics and scope go. `letter` is `u`, `s` or `f`."""
    bits = f"b{width}"
    kind = letter + width
    summed = "noftz.f16" if kind == "f16" else kind.replace("s", "u")
    negated = f"{{ .reg .{bits} minus; neg.{kind.replace('u', 's')} minus, $1; "
    return {
        "load": f"ld.#.{bits} $r, [$0];",
        "store": f"st.#.{bits} [$0], $1;",
        "swap": _SHORT_SWAP if width == "16" else f"atom.#.exch.{bits} $r, [$0], $1;",
        "compare_exchange_raw": f"atom.#.cas.{bits} $r, [$0], $1, $2;",
        "fetch_add": f"atom.#.add.{summed} $r, [$0], $1;",
        "fetch_sub": f"{negated}atom.#.add.{summed} $r, [$0], minus; }}",
        "fetch_and": f"atom.#.and.{bits} $r, [$0], $1;",
        "fetch_or": f"atom.#.or.{bits} $r, [$0], $1;",
        "fetch_xor": f"atom.#.xor.{bits} $r, [$0], $1;",
        "fetch_min": f"atom.#.min.{kind} $r, [$0], $1;",
        "fetch_max": f"atom.#.max.{kind} $r, [$0], $1;",
    }[method]
