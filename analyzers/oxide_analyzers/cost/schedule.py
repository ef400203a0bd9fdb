"""What ptxas makes of a function as a whole, and how long one warp waits in it when it runs alone.

Within a basic block, instructions are taken to start as soon as their sources are ready. A load is waited for only
where its value is used, so loads that do not depend on each other share one round trip to memory.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from oxide_analyzers.cost.counters import Waits, Work
from oxide_analyzers.cost.machine_code import MachineCode, machine_code_of
from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import Instruction

_BRANCH_CYCLES = 12
_ISSUE_CYCLES = 1.5
_LONGEST_UNROLLED_LOOP = 48
_UNROLLING = 8


@dataclass(frozen=True, slots=True)
class Scheduled:
    code: MachineCode
    waits: Waits
    """In one pass through its basic block."""
    round_trip: int | None
    """The loads with the same number are in flight together."""
    is_unrolled: bool


class _Moment(NamedTuple):
    """Since the function's start. A round trip is longer than any arithmetic, so these sort in the order of time."""

    round_trips: int = 0
    cycles: float = 0


def scheduled(outline: Outline, global_loads: Set[int], absorbed: Set[int]) -> dict[int, Scheduled]:
    """By the index of each instruction. The `absorbed` ones are accesses that others make for them."""
    codes = {index: machine_code_of(instruction) for index, instruction in enumerate(outline.instructions)}
    for index in absorbed | _fused_products(outline):
        codes[index] = replace(codes[index], work=Work())
    for index in _dead_code(outline):
        codes[index] = MachineCode(Work(), cycles=0)
    unrolled = [block for block in outline.basic_blocks if _is_unrolled(outline, block, codes)]
    for basic_block in unrolled:
        for index in _loop_control(outline, basic_block):
            work = codes[index].work
            codes[index] = MachineCode(Work(work.issued / _UNROLLING, work.integer / _UNROLLING), cycles=0)
    timeline = _Timeline(outline, codes, global_loads)
    waits = timeline.waits(unrolled)
    in_unrolled = {index for basic_block in unrolled for index in basic_block}
    return {
        index: Scheduled(code, waits[index], timeline.trip_of_load.get(index), index in in_unrolled)
        for index, code in codes.items()
    }


def _dead_code(outline: Outline) -> set[int]:
    """Arithmetic whose results are never used. A `for` over a range may leave some in every iteration."""
    arithmetic = {
        index for index, each in enumerate(outline.instructions) if isinstance(each.effect, effects.Arithmetic)
    }
    used = [register for index, reads in enumerate(outline.reads) if index not in arithmetic for register in reads]
    return arithmetic - outline.computing(used)


def _is_unrolled(outline: Outline, basic_block: range, codes: Mapping[int, MachineCode]) -> bool:
    """ptxas unrolls a short loop that has no branch inside."""
    loop = outline.innermost_loop.get(basic_block.start)
    if loop is None or len(loop.body) != len(basic_block) or len(basic_block) > _LONGEST_UNROLLED_LOOP:
        return False
    return not any(codes[index].has_slow_path for index in basic_block)


def _loop_control(outline: Outline, basic_block: range) -> set[int]:
    """The branch, and the counting that decides it. Nothing, where more than counting does."""
    branch = basic_block[-1]
    deciding = outline.computing(outline.reads[branch], basic_block)
    only_counts = all(outline.instructions[index].mnemonic.opcode in ("add", "setp", "cvt") for index in deciding)
    return {branch, *deciding} if only_counts else set()


def _fused_products(outline: Outline) -> set[int]:
    """A product with no rounding mode becomes part of the sum that uses it."""
    fused = set()
    for index, instruction in enumerate(outline.instructions):
        if _may_fuse(instruction, "add") or _may_fuse(instruction, "sub"):
            sources = (source for register in outline.reads[index] for source in outline.definitions.get(register, ()))
            products = [source for source in sources if _may_fuse(outline.instructions[source], "mul")]
            fused.update(products[:1])
    return fused


def _may_fuse(instruction: Instruction, opcode: str) -> bool:
    mnemonic = instruction.mnemonic
    return mnemonic.opcode == opcode and mnemonic.type.is_float and mnemonic.has_only("ftz")


class _Timeline:
    """Goes through the basic blocks in the order of the text."""

    def __init__(self, outline: Outline, codes: Mapping[int, MachineCode], global_loads: Set[int]) -> None:
        self._outline = outline
        self._codes = codes
        self._global_loads = global_loads
        self._ready: dict[Register, _Moment] = defaultdict(_Moment)
        self.trip_of_load: dict[int, int] = {}
        self._now = _Moment()

    def waits(self, unrolled: Collection[range]) -> dict[int, Waits]:
        waits = {}
        for basic_block in self._outline.basic_blocks:
            start = self._now
            self._run(basic_block)
            issued = [self._codes[index].work.issued for index in basic_block]
            cycles = max(self._now.cycles - start.cycles, sum(issued) * _ISSUE_CYCLES)
            cycles += _BRANCH_CYCLES / _UNROLLING if basic_block in unrolled else _BRANCH_CYCLES
            self._now = _Moment(self._now.round_trips, start.cycles + cycles)
            for index, part in zip(basic_block, issued, strict=True):
                is_barrier = isinstance(self._outline.instructions[index].effect, effects.BlockBarrier)
                waits[index] = Waits(
                    cycles * part / (sum(issued) or 1), int(is_barrier), int(index in self.trip_of_load)
                )
        return waits

    def _run(self, basic_block: range) -> None:
        earliest = self._now
        earliest_load = earliest
        for index in basic_block:
            instruction = self._outline.instructions[index]
            effect = instruction.effect
            sources = [self._ready[register] for register in self._outline.reads[index]]
            start = _latest([earliest, *sources])
            if isinstance(effect, (effects.BlockBarrier, effects.WarpBarrier)):
                start = earliest = _latest([start, self._now])
            if index in self._global_loads:
                start = start if "nc" in instruction.mnemonic.flags else _latest([start, earliest_load])
                end = _Moment(start.round_trips + 1, start.cycles)
                self.trip_of_load[index] = end.round_trips
            else:
                end = _Moment(start.round_trips, start.cycles + self._codes[index].cycles)
            if any(access.writes and access.space in (None, "global") for access in effect.accesses):
                earliest_load = start  # for all that ptxas knows, a later load may read what is stored here
            self._now = _latest([self._now, start])
            if self._codes[index].has_slow_path:
                earliest = self._now = _latest([self._now, end])
            for register in instruction.registers_written:
                self._ready[register] = end


def _latest(moments: list[_Moment]) -> _Moment:
    return _Moment(max(moment.round_trips for moment in moments), max(moment.cycles for moment in moments))
