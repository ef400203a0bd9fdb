"""A function's basic blocks and loops, and the instructions that set each of its registers."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable

from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import PtxFunction


class Outline:
    """Instructions are known by their indices in the function."""

    def __init__(self, function: PtxFunction) -> None:
        self.function = function
        self.instructions = function.instructions
        self.basic_blocks = _basic_blocks(function)
        self.loops = control_flow.loops(function)
        self.innermost_loop: dict[int, Loop] = {index: loop for loop in self.loops for index in loop.body}
        self.reads = [instruction.registers_read for instruction in self.instructions]
        self.definitions: dict[Register, list[int]] = defaultdict(list)
        for index, instruction in enumerate(self.instructions):
            for register in instruction.registers_written:
                self.definitions[register].append(index)

    def computing(self, registers: Iterable[Register], within: Collection[int] | None = None) -> set[int]:
        """The instructions that the values of some registers come from, directly or not."""
        sources: set[int] = set()
        seen = set(registers)
        pending = list(seen)
        while pending:
            for index in self.definitions.get(pending.pop(), ()):
                if index in sources or (within is not None and index not in within):
                    continue
                sources.add(index)
                new = set(self.reads[index]) - seen
                seen |= new
                pending += new
        return sources

    def computed_from(self, starts: Iterable[int]) -> set[Register]:
        """The registers whose values come from some instructions, directly or not."""
        readers = defaultdict(list)
        for index, registers in enumerate(self.reads):
            for register in registers:
                readers[register].append(index)
        reached: set[Register] = set()
        pending = list(starts)
        while pending:
            for register in self.instructions[pending.pop()].registers_written:
                if register not in reached:
                    reached.add(register)
                    pending += readers[register]
        return reached

    def is_doomed(self, index: int) -> bool:
        """Whether a thread that gets here goes straight on to a trap, as the code of a panic does."""
        seen = set()
        while index < len(self.instructions) and index not in seen:
            seen.add(index)
            instruction = self.instructions[index]
            if isinstance(instruction.effect, effects.Trap) and instruction.guard is None:
                return True
            following = control_flow.successors(self.function, index)
            if len(following) != 1 or isinstance(instruction.effect, (effects.FunctionReturn, effects.ThreadExit)):
                return False
            (index,) = following
        return False


def _basic_blocks(function: PtxFunction) -> list[range]:
    starts = {0, len(function.instructions), *function.labels.values()}
    for index, instruction in enumerate(function.instructions):
        if isinstance(instruction.effect, (effects.ControlTransfer, effects.FunctionCall)):
            starts.add(index + 1)
    return [range(start, end) for start, end in itertools.pairwise(sorted(starts))]
