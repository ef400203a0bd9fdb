"""What a rule about compiled code is given, and what it gives back."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from oxide_analyzers.cost.counters import AccessPattern, InstructionCost
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.operands import Symbol, flattened
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction, PtxModule
from oxide_analyzers.rules.cures import Cure
from oxide_analyzers.rules.rule import Rule

SourceLine = tuple[str, int]
"""A path, and a line of it from 0."""

_INDEXING = re.compile(r"[\w)\]]\s*\[")
# libdevice's slow path for large angles works in local memory and in f64, and so does printing.
_LIBRARY_SYMBOL = re.compile(r"__cudart|__internal_|vprintf|__assertfail")


@dataclass(frozen=True, slots=True)
class SwapAxes:
    pass


@dataclass(frozen=True, slots=True)
class PadRows:
    array: str
    width: int
    """The elements in a row."""


Rewrite = SwapAxes | PadRows
"""A cure that is mechanical enough to be tried as a quick fix."""


class CostHint(NamedTuple):
    instruction: Instruction | None
    """None if it is about the whole kernel."""
    message: str
    cure: Cure
    """What following it would change. The time that this saves decides whether the hint is shown."""
    advice: str = ""
    rewrite: Rewrite | None = None


class CountedAccess(NamedTuple):
    instruction: Instruction
    pattern: AccessPattern


@dataclass(frozen=True)
class CountedLaunch:
    """What the cost model has counted in one launch of a kernel."""

    grid: Dim3 = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    by_ptx_line: Mapping[int, InstructionCost] = field(default_factory=dict)
    named_strides: Mapping[tuple[SourceLine, str], str] = field(default_factory=dict)
    """For a buffer on a line, the elements between neighbouring threads, where a parameter decides that."""
    made_up_layouts: frozenset[str] = frozenset()
    """The buffers whose every stride is an argument that the source does not give. At run time one may be 1."""

    @property
    def warps(self) -> int:
        return math.prod(self.grid) * math.ceil(math.prod(self.block) / WARP)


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
    spill_bytes: int = 0
    launch: CountedLaunch = field(default_factory=CountedLaunch)
    """It is empty if the kernel could not be emulated."""

    @cached_property
    def accesses(self) -> list[CountedAccess]:
        """Those of the user's lines."""
        accesses = []
        for instruction in self.user_instructions():
            if counted := self.launch.by_ptx_line.get(instruction.line):
                accesses += [CountedAccess(instruction, pattern) for pattern in counted.accesses]
        return accesses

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


def cost(name: str, needs: SourceDetail = SourceDetail.WHOLE_BODY) -> Callable[[CostCheck], Rule[CostCheck]]:
    """Makes a rule about the PTX of a function. It takes effect once it is listed in `rules/__init__.py`."""
    return lambda check: Rule(name, check, needs=needs)
