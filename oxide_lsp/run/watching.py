"""A copy of a kernel that also marks each place in its buffers that it writes. Values alone cannot tell that."""

import re
from dataclasses import dataclass

from oxide_analyzers.ptx import meanings, parser

SETTINGS = "oxide_watch"
"""Three u64s: where the buffers start, their size together, and where the marks are."""

_WRITE = re.compile(r"(?<![\w.$%])(@!?[%\w$]+\s+)?((?:st|atom|red)\.[\w.:]+)\s[^;]*;")
_OTHER_WRITERS = re.compile(
    r"\b(?:cp\.(?:reduce\.)?async\.bulk|wmma\.store|multimem\.|tensormap\.|s(?:t|ust)\.b(?:ulk)?\.)"
)
_ELSEWHERE = re.compile(r"\.(?:shared|local|param)")
_ADDRESS = re.compile(r"\[([^\]+-]+)(?:\+?(-?\w+))?\]")


@dataclass(frozen=True, slots=True)
class Watched:
    ptx: str
    grain: int
    """The bytes that one mark stands for."""


def _size(name: str) -> int:
    one, lanes = parser.instruction(name), re.search(r"\.v(\d)", name)
    types = meanings.form_of(one).types if one else ()
    return (parser.type_bytes(types[-1]) if types else 16) * (int(lanes[1]) if lanes else 1)


def watched(ptx: str, module: parser.Module) -> Watched | None:
    """None if it writes in ways that are not followed."""
    if _OTHER_WRITERS.search(ptx):
        return None
    grain = min([16, *(_size(name) for _, name in _WRITE.findall(ptx) if not _ELSEWHERE.search(name))])
    variables = {*module.variables, *(name for function in module.functions.values() for name in function.variables)}

    def marking(write: re.Match[str]) -> str:
        address = _ADDRESS.search(write[0].replace(" ", ""))
        if _ELSEWHERE.search(write[2]) or address is None or address[1] in variables:
            return write[0]
        guard = (write[1] or "").replace("@", ", ")
        steps = [
            ".reg .b64 %oxide_at, %oxide_held",
            ".reg .pred %oxide_in",
            f"add.s64 %oxide_at, {address[1]}, {address[2] or 0}",
            f"ld.const.u64 %oxide_held, [{SETTINGS}]",
            "sub.s64 %oxide_at, %oxide_at, %oxide_held",
            f"ld.const.u64 %oxide_held, [{SETTINGS}+8]",
            f"setp.lt{'.and' * bool(guard)}.u64 %oxide_in, %oxide_at, %oxide_held{guard}",
            f"shr.u64 %oxide_at, %oxide_at, {grain.bit_length() - 1}",
            f"ld.const.u64 %oxide_held, [{SETTINGS}+16]",
            "add.s64 %oxide_at, %oxide_at, %oxide_held",
            *(f"@%oxide_in st.global.u8 [%oxide_at+{mark}], 1" for mark in range(_size(write[2]) // grain)),
        ]
        return f"{{ {'; '.join(steps)}; }} {write[0]}"

    declared = rf"\g<0>\n.visible .const .align 8 .b64 {SETTINGS}[3];"
    return Watched(re.sub(r"(?m)^\.address_size.*", declared, _WRITE.sub(marking, ptx), count=1), grain)
