"""Observers with which a replay sees that a thread does what the solver's model says."""

from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.events import AccessEvent, BranchEvent, LineEvent, Observer, RegionAccess, RegionWrite
from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers.races import RaceDetector
from oxide_analyzers.prover.symbolic.events import FailedCheck
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_JUNK_BYTE = 0x4B
"""Repeated, it is a large number both as an integer and as a float."""


@dataclass(frozen=True, slots=True)
class SeenAccess:
    instruction: Instruction
    thread: Thread
    location: BufferLocation
    writes: bool


class AccessWatcher(Observer):
    """Looks for one thread's access at one offset, on one line."""

    def __init__(self, line: int, thread: Thread, offset: int) -> None:
        self._line = line
        self._thread = thread
        self._offset = offset
        self.seen: SeenAccess | None = None

    def on_access(self, event: AccessEvent) -> None:
        if event.instruction.line != self._line:
            return
        for part in (*event.in_bounds, *event.out_of_bounds):
            if any(event.thread(lane) == self._thread for lane in part.lanes[part.offsets == self._offset]):
                location = BufferLocation.of(part.region, self._offset)
                self.seen = SeenAccess(event.instruction, self._thread, location, event.operand.writes)


class InstructionWatcher(Observer):
    """Looks for a thread that runs one instruction."""

    def __init__(self, instruction: Instruction) -> None:
        self._instruction = instruction
        self.thread: Thread | None = None

    def on_line(self, event: LineEvent) -> None:
        if event.instruction is self._instruction and self.thread is None and len(event.active_lanes):
            self.thread = event.thread(event.active_lanes[0])


class CheckWatcher(Observer):
    """Looks for a thread that fails one check."""

    def __init__(self, check: FailedCheck) -> None:
        self._check = check
        self.thread: Thread | None = None

    def on_branch(self, event: BranchEvent) -> None:
        if event.instruction is self._check.branch and self.thread is None:
            failing = event.lanes[np.broadcast_to(event.targets == self._check.target, event.lanes.shape)]
            self.thread = event.thread(failing[0]) if len(failing) else None


class ValueBlindRaceDetector(RaceDetector):
    """It takes every write to change its address, so that writes of one value race too."""

    def on_access(self, event: AccessEvent) -> None:
        super().on_access(replace(event, in_bounds=list(map(_with_distinct_values, event.in_bounds))))


def _with_distinct_values(part: RegionAccess) -> RegionAccess:
    """As if each lane had stored its own number, from 1, over a zero. The last to store to an address wins."""
    if not isinstance(part, RegionWrite):
        return part
    stored = part.lanes + 1
    addresses, address_of_lane = np.unique(part.indices, return_inverse=True)
    final = np.zeros(len(addresses), stored.dtype)
    final[address_of_lane] = stored
    return replace(part, old_values=np.zeros_like(stored), stored_values=stored, final_values=final[address_of_lane])


class LeftoverFiller(Observer):
    """Puts leftovers in the kernel's shared or local memory before a block starts, where the emulator has zeros."""

    def __init__(self, space: StateSpace) -> None:
        self._space = space
        self._is_filled = False

    def on_batch(self, batch: Batch) -> None:
        self._is_filled = False

    def on_line(self, event: LineEvent) -> None:
        if self._is_filled:
            return
        self._is_filled = True
        for region in event.frame.variables.values():
            if region.space is self._space and region.stride:
                copies = region.data.reshape(-1, region.stride)
                copies[:] = (_JUNK_BYTE + np.arange(len(copies)) % 2)[:, None]  # neighbouring threads' differ
