"""Follow where each thread of the running batch is."""

from collections.abc import Iterator

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import AccessEvent, BranchEvent, LineEvent, Observer
from oxide_analyzers.emulator.frames import CallFrame, ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.syntax import Instruction, PtxModule

# A thread that has run one of these still counts as being at it, until it runs again.
_WAITS = (effects.BlockBarrier, effects.ClusterBarrier, effects.WarpSync, effects.FunctionCall)


class InstructionPositions:
    """The index of each instruction in its function. It never changes, so all checkpoints share one."""

    def __init__(self, module: PtxModule) -> None:
        functions = module.functions.values()
        self._by_start = {
            each.start: index for function in functions for index, each in enumerate(function.instructions)
        }

    def point(self, frame: CallFrame, instruction: Instruction) -> ProgramPoint:
        return ProgramPoint(frame, self._by_start[instruction.start])

    def __deepcopy__(self, memo: object) -> "InstructionPositions":
        return self


class ThreadTracker(Observer):
    def __init__(self, positions: InstructionPositions) -> None:
        self.positions = positions
        self.last_step: LineEvent | None = None
        self.last_accesses: list[AccessEvent] = []
        """Those of the last step."""
        self.frames: dict[CallFrame, None] = {}
        """Every call that the batch has made."""
        self._branch: BranchEvent | None = None
        self._numbers: dict[ProgramPoint | None, int] = {}
        self._number_of_lane: Array = np.zeros(0, np.int32)
        """Where each was when it last gave way to others. None stands for a thread that has exited."""

    @property
    def batch(self) -> Batch | None:
        return self.last_step.batch if self.last_step else None

    def on_line(self, event: LineEvent) -> None:
        last = self.last_step
        if last is None or last.frame is not event.frame:
            if last is None or last.batch is not event.batch:
                self._start_batch(event)
                last = None
            self.frames[event.frame] = None
        if last is not None and last.lanes is not event.lanes:
            for point, lanes in self._destinations(last):
                self._number_of_lane[lanes] = self._numbers.setdefault(point, len(self._numbers))
        self.last_step = event
        self.last_accesses = []

    def on_branch(self, event: BranchEvent) -> None:
        self._branch = event

    def on_access(self, event: AccessEvent) -> None:
        self.last_accesses.append(event)

    def point_of(self, lane: int) -> ProgramPoint | None:
        """The instruction that a thread runs next, or waits at. None if it has exited."""
        assert self.last_step is not None
        for point, lanes in self._destinations(self.last_step):
            if has_lane(lanes, lane):
                return point
        return list(self._numbers)[int(self._number_of_lane[lane])]

    def regions(self) -> Iterator[tuple[str, MemoryRegion]]:
        """The memory of each variable of those calls, with its symbol."""
        for frame in self.frames:
            yield from frame.variables.items()

    def _start_batch(self, first: LineEvent) -> None:
        self.frames = {}
        self._numbers = {self.positions.point(first.frame, first.instruction): 0}
        self._number_of_lane = np.zeros(len(first.batch.lanes), np.int32)

    def _destinations(self, step: LineEvent) -> Iterator[tuple[ProgramPoint | None, Array]]:
        """Where a step has left its lanes, group by group."""
        point = self.positions.point(step.frame, step.instruction)
        effect = step.instruction.effect
        if isinstance(effect, (effects.DirectBranch, effects.IndirectBranch)) and self._branch is not None:
            targets = self._branch.targets
            for target in np.unique(targets).tolist():
                yield _arrival(ProgramPoint(step.frame, target)), self._branch.lanes[targets == target]
            return
        if len(step.active_lanes) < len(step.lanes):
            yield _arrival(point.next), np.setdiff1d(step.lanes, step.active_lanes, assume_unique=True)
        if isinstance(effect, _WAITS):
            yield point, step.active_lanes
        elif isinstance(effect, effects.ThreadExit):
            yield None, step.active_lanes
        elif isinstance(effect, effects.FunctionReturn):
            yield _after_return(step.frame), step.active_lanes
        else:
            yield _arrival(point.next), step.active_lanes


def _arrival(point: ProgramPoint) -> ProgramPoint | None:
    """A thread that comes to the end of a function returns."""
    return point if point.position < len(point.frame.function.instructions) else _after_return(point.frame)


def _after_return(frame: CallFrame) -> ProgramPoint | None:
    return None if frame.caller is None else _arrival(frame.caller.next)


def has_lane(lanes: Array, lane: int) -> bool:
    """`lanes` is in rising order."""
    index = lanes.searchsorted(lane)
    return bool(index < len(lanes) and lanes[index] == lane)
