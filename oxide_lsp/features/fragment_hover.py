"""Hover on a call of `mma`, `ldmatrix` or their like. Its PTX says which form it is, whatever the library calls it."""

import re
from collections.abc import Iterator, Sequence

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import parser
from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Line
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.launch import packing
from oxide_lsp.render import fragments

_OPCODE = re.compile(r"(?<![a-z])(?:wgmma|mma|ldmatrix|stmatrix|movmatrix)", re.IGNORECASE)
_WORD = re.compile(r"\w+")


def drawings(snapshot: Snapshot, kernels: Sequence[Kernel], line: Line, offset: int) -> list[str]:
    """One for each form that the call has. There are none unless the name at the offset has the opcode in it."""
    opcode = _OPCODE.search(_name_at(snapshot.project.program.sources[line[0]], offset))
    if opcode is None:
        return []
    return list(dict.fromkeys(_drawings_of(snapshot, kernels, line, opcode[0].lower())))


def in_ptx(text: str) -> str | None:
    """For a line of PTX."""
    statement, _, _ = text.partition(";")
    instruction = parser.parse_instruction(statement.lstrip("{ \t"))
    return fragments.drawing(instruction.effect) if instruction else None


def _name_at(source: Source, offset: int) -> str:
    column = len(source.before(offset))
    names = _WORD.finditer(source.line(source.line_of(offset)))
    return next((name[0] for name in names if name.start() <= column <= name.end()), "")


def _drawings_of(snapshot: Snapshot, kernels: Sequence[Kernel], line: Line, opcode: str) -> Iterator[str]:
    for kernel in kernels:
        for entry in snapshot.entries(kernel, with_lines=True):
            for instruction in packing.module_of(entry.ptx).instructions:
                is_of_call = instruction.mnemonic.opcode == opcode and line in entry.origins[instruction.line]
                if is_of_call and (drawing := fragments.drawing(instruction.effect)):
                    yield drawing
