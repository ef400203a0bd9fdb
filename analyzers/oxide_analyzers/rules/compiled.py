"""What a rule about compiled code is given, and what it gives back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from oxide_analyzers.ptx.operands import Symbol, flattened
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule
from oxide_analyzers.rules.rule import Rule

SourceLine = tuple[str, int]
"""A path, and a line of it from 0."""

_INDEXING = re.compile(r"[\w)\]]\s*\[")
# libdevice's slow path for large angles works in local memory and in f64, and so does printing.
_LIBRARY_SYMBOL = re.compile(r"__cudart|__internal_|vprintf|__assertfail")


class CostHint(NamedTuple):
    instruction: Instruction
    message: str


@dataclass(frozen=True)
class CompiledKernel:
    """One entry's PTX, with the source lines behind it."""

    module: PtxModule
    origins: tuple[tuple[SourceLine, ...], ...]
    """For each line of the PTX: where it is from, and then the calls that it was inlined at."""
    text_of: Callable[[SourceLine], str]
    parameter_types: tuple[str | None, ...]
    """The primitive type in each parameter, where there is one."""
    stack_bytes: int

    def user_instructions(self) -> Iterator[Instruction]:
        """The instructions from the user's lines, without the lines that call for costly library code."""
        return filter(self.is_from_user, self.module.instructions)

    @property
    def functions(self) -> list[PtxFunction]:
        return list(self.module.functions.values())

    def is_from_user(self, instruction: Instruction) -> bool:
        origins = self.origins[instruction.line]
        return bool(origins) and origins[0] not in self._library_lines

    def is_indexing(self, instruction: Instruction) -> bool:
        """Whether the source line of one of the user's instructions has an index expression."""
        code, _, _ = self.text_of(self.origins[instruction.line][0]).partition("//")
        return _INDEXING.search(code) is not None

    @cached_property
    def _library_lines(self) -> set[SourceLine]:
        lines: set[SourceLine] = set()
        for instruction in self.module.instructions:
            for operand in flattened(instruction.operands):
                if isinstance(operand, Symbol) and _LIBRARY_SYMBOL.search(operand.name):
                    lines.update(self.origins[instruction.line][:1])
        return lines


CostCheck = Callable[[CompiledKernel], Iterator[CostHint]]


def cost(name: str) -> Callable[[CostCheck], Rule[CostCheck]]:
    """Makes a rule about the PTX of a function. It takes effect once it is listed in `rules/__init__.py`."""
    return lambda check: Rule(name, check)
