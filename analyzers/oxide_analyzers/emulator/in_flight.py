"""List the asynchronous operations that have been issued, and that no wait has covered yet."""

from dataclasses import dataclass, field

import numpy as np

from oxide_analyzers.emulator.events import (
    AccessEvent,
    BarrierEvent,
    ExecutionStep,
    MbarrierEvent,
    MbarrierWaitEvent,
    Observer,
    RegionAccess,
    TransferEvent,
)
from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.groups import GroupQueues
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.async_effects import GroupKind
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_MAX_ISSUES = 2**10
"""Older ones are forgotten, since a kernel need never wait for some."""


@dataclass(frozen=True, slots=True)
class OperationInFlight:
    instruction: Instruction
    location: BufferLocation
    """The first byte of shared memory that it uses. For a `wgmma`, that of B."""
    writes: bool
    """Whether it writes there."""
    is_committed: bool
    mbarrier: BufferLocation | None
    phase: int | None
    """Of that mbarrier: the one that it belongs to."""


@dataclass
class _Issue:
    """One instruction, as some lanes have run it."""

    instruction: Instruction
    time: int
    part: RegionAccess
    writes: bool
    lanes: Array
    """Those for which it is still in flight."""
    phases: dict[int, tuple[Mbarrier, int]] = field(default_factory=dict)
    """By lane, for those that complete on an mbarrier."""

    @property
    def kind(self) -> GroupKind:
        if isinstance(self.instruction.effect, effects.AsyncCopy):
            return GroupKind.COPY
        return GroupKind.WGMMA if self.instruction.mnemonic.opcode == "wgmma" else GroupKind.BULK


class InFlightOperations(Observer):
    def __init__(self) -> None:
        self._now = 0
        self._issues: list[_Issue] = []
        self._queues: dict[GroupKind, GroupQueues] = {}
        self._next_phases: dict[int, tuple[Mbarrier, int]] = {}
        self._has_read_a = False
        """Whether a `wgmma` is between its two accesses. It is listed by the second."""

    def of_lane(self, lane: int) -> list[OperationInFlight]:
        """Those that a thread of the running batch has issued, with the oldest first."""
        operations = []
        for issue in self._issues:
            if lane not in issue.lanes:
                continue
            position = max(0, int(np.searchsorted(issue.part.lanes, lane, side="right")) - 1)
            offset = issue.part.offsets[issue.part.lanes == issue.part.lanes[position]].min()
            mbarrier, phase = issue.phases.get(lane, (None, None))
            is_committed = bool(self._queues[issue.kind].committed_until(np.array([lane]))[0] > issue.time)
            operation = OperationInFlight(
                instruction=issue.instruction,
                location=BufferLocation.of(issue.part.region, offset),
                writes=issue.writes,
                is_committed=is_committed and mbarrier is None,
                mbarrier=mbarrier.location if mbarrier else None,
                phase=phase,
            )
            operations.append(operation)
        return operations

    def lanes_with_bulk_copies(self) -> list[int]:
        """One thread issues such a copy for many others."""
        return sorted({lane for issue in self._issues if issue.kind is GroupKind.BULK for lane in issue.lanes.tolist()})

    def on_batch(self, batch: Batch) -> None:
        self._issues = []
        self._queues = {kind: GroupQueues(len(batch.lanes)) for kind in GroupKind}

    def on_transfer(self, event: TransferEvent) -> None:
        for mbarrier, positions in event.shares:
            self._next_phases |= dict.fromkeys(event.lanes[positions].tolist(), (mbarrier, mbarrier.phase))

    def on_access(self, event: AccessEvent) -> None:
        effect = event.instruction.effect
        if isinstance(effect, async_effects.WarpgroupProduct) and effect.a_descriptor is not None:
            self._has_read_a = not self._has_read_a
        is_in_shared = bool(event.in_bounds) and event.in_bounds[0].region.space is StateSpace.SHARED
        if self._has_read_a or not (event.operand.is_async and is_in_shared):
            return
        lanes = np.unique(event.lanes)
        if isinstance(effect, async_effects.WarpgroupProduct):
            lanes = np.add.outer(lanes, np.arange(effect.width)).ravel()
        elif isinstance(effect, async_effects.BulkCopy) and effect.mbarrier and event.operand.reads:
            return  # it is listed by its destination
        self._now += 1
        issue = _Issue(event.instruction, self._now, event.in_bounds[0], event.operand.writes, lanes, self._next_phases)
        self._issues = [*self._issues[-_MAX_ISSUES:], issue]
        self._next_phases = {}

    def on_mbarrier(self, event: MbarrierEvent) -> None:
        if not isinstance(event.instruction.effect, async_effects.AsyncCopyArrival):
            return
        for issue in self._issues:
            if issue.kind is GroupKind.COPY:
                for mbarrier, positions in event.shares:
                    for position in positions.tolist():
                        issue.phases.setdefault(int(event.lanes[position]), (mbarrier, int(event.phases[position])))

    def on_group(self, event: ExecutionStep) -> None:
        action = async_effects.group_action(event.instruction.effect)
        assert action is not None
        self._now += 1
        covered_until = self._queues[action.kind].apply(action, event.lanes, self._now)
        for issue in self._issues:
            if issue.kind is action.kind and (action.kind is GroupKind.COPY or not issue.phases):
                issue.lanes = np.setdiff1d(issue.lanes, event.lanes[covered_until > issue.time], assume_unique=True)
        self._forget_finished()

    def on_barrier(self, event: BarrierEvent) -> None:
        if not isinstance(event, MbarrierWaitEvent):
            return
        passed = {mbarrier for mbarrier, _ in event.shares}
        for issue in self._issues:
            phases = issue.phases.items()
            finished = [lane for lane, (mbarrier, phase) in phases if mbarrier in passed and mbarrier.phase > phase]
            issue.lanes = np.setdiff1d(issue.lanes, finished)
        self._forget_finished()

    def _forget_finished(self) -> None:
        self._issues = [issue for issue in self._issues if len(issue.lanes)]
