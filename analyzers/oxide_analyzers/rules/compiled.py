"""What a rule about compiled code is given, and what it gives back."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from oxide_analyzers.ptx.parser import Function, Instruction, Module
from oxide_analyzers.rules.base import Rule

Line = tuple[str, int]
Hint = tuple[Instruction, str]

_INDEXING = re.compile(r"[\w)\]]\s*\[")
# libdevice's slow path for large angles works in local memory and in f64, and so does printing.
_LIBRARY = re.compile(r"__cudart|__internal_|vprintf|__assertfail")


@dataclass(frozen=True)
class Compiled:
    """One entry's PTX, with the source lines behind it."""

    module: Module
    origins: tuple[tuple[Line, ...], ...]
    text_of: Callable[[Line], str]
    types: tuple[str | None, ...]
    """The primitive type in each parameter, where there is one."""
    stack_bytes: int

    def own(self) -> Iterator[tuple[Function, int, Instruction]]:
        """The instructions from the user's lines, without the lines that call for costly library code."""
        for function in self.module.functions.values():
            for index, one in enumerate(function.instructions):
                if self.origins[one.line] and self.origins[one.line][0] not in self._library_lines:
                    yield function, index, one

    def is_indexing(self, instruction: Instruction) -> bool:
        return bool(_INDEXING.search(self.text_of(self.origins[instruction.line][0]).partition("//")[0]))

    @cached_property
    def _library_lines(self) -> set[Line]:
        every = (one for function in self.module.functions.values() for one in function.instructions)
        return {line for one in every if _LIBRARY.search("".join(one.operands)) for line in self.origins[one.line][:1]}


CostCheck = Callable[[Compiled], Iterator[Hint]]
COSTS: dict[str, Rule[CostCheck]] = {}


def cost(name: str) -> Callable[[CostCheck], CostCheck]:
    def register(check: CostCheck) -> CostCheck:
        COSTS[name] = Rule(name, check)
        return check

    return register
