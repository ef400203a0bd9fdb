"""Show where the fields of an aligned struct are at a misaligned address.

The optimiser joins neighbouring accesses into one that needs the struct's alignment, and a GPU faults on that. Here
they stay apart. So the joined access is added, to be made only if its address is misaligned.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from oxide_lsp.compile.embedded import ir

# By its width in bytes: the instruction's type, and its operand.
_JOINED = {16: ("v4.b32", "{word, word, word, word}"), 8: ("v2.b32", "{word, word}"), 4: ("b32", "word")}
_BASIC_BLOCK = re.compile(r"(?:^  .*\n)+", re.MULTILINE)
_ACCESS = re.compile(
    rf"^  (?:%{ir.NAME} = )?(?P<opcode>load|store) volatile (?P<type>\w+)[^,]*, ptr (?P<address>%{ir.NAME}), "
    r"align (?P<align>\d+)(?P<location>, !dbg !\d+)?",
    re.MULTILINE,
)


class _Byte(NamedTuple):
    base: str
    offset: int


def with_joined_accesses(body: str) -> str:
    fields = {field: _Byte(base, int(offset)) for field, base, offset in ir.FIELD_ADDRESS.findall(body)}
    return _BASIC_BLOCK.sub(lambda block: _with_joined_accesses(block[0], fields), body)


def _with_joined_accesses(block: str, fields: dict[str, _Byte]) -> str:
    def bytes_at(address: str, count: int) -> set[_Byte]:
        base, offset = fields.get(address, _Byte(address, 0))
        return {_Byte(base, offset + index) for index in range(count)}

    bytes_by_opcode: dict[str, set[_Byte]] = defaultdict(set)
    for access in _ACCESS.finditer(block):
        bytes_by_opcode[access["opcode"]] |= bytes_at(access["address"], ir.size_of(access["type"], {}) or 0)

    def after_joined_access(access: re.Match[str]) -> str:
        size = ir.size_of(access["type"], {}) or 0
        for width in _JOINED:
            is_covered = bytes_at(access["address"], width) <= bytes_by_opcode[access["opcode"]]
            if size < width <= int(access["align"]) and is_covered:
                return f"{_if_misaligned(access, width)}\n{access[0]}"
        return access[0]

    return _ACCESS.sub(after_joined_access, block)


def _if_misaligned(access: re.Match[str], width: int) -> str:
    """Inline PTX that makes the joined access. What it loads or stores means nothing, as the thread faults."""
    ptx_type, words = _JOINED[width]
    joined = f"ld.{ptx_type} {words}, [$0]" if access["opcode"] == "load" else f"st.{ptx_type} [$0], {words}"
    ptx = (
        "{ .reg .b64 low; .reg .b32 word; .reg .pred misaligned; "
        f"and.b64 low, $0, {width - 1}; setp.ne.b64 misaligned, low, 0; @misaligned {joined}; }}"
    )
    return f'  call void asm sideeffect "{ptx}", "l"(ptr {access["address"]}){access["location"] or ""}'
