"""Keep each thread's vector clock, through barriers, mbarriers and the waits for asynchronous operations.

Where PTX's rules are finer than this follows, it takes accesses as ordered: every arrival releases, whatever its
scope, and every atomic or volatile access synchronises with the earlier ones of its cluster.
"""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.async_findings import EarlyRelease, MissingStep, PendingPhase
from oxide_analyzers.emulator.events import (
    AccessEvent,
    BarrierEvent,
    BlockBarrierEvent,
    ExecutionStep,
    MbarrierEvent,
    MbarrierWaitEvent,
    Observer,
    SplitBarrierEvent,
    TransferEvent,
    WarpSyncEvent,
)
from oxide_analyzers.emulator.findings import FindingLog
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.groups import GroupQueues
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.emulator.observers.clocks import COLUMN_SHIFT, VALUE_MASK, Plane, VectorClocks
from oxide_analyzers.emulator.thread_groups import grouped
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.async_effects import GroupKind
from oxide_analyzers.ptx.datatypes import Array, DataType

_PLANES = {
    GroupKind.COPY: (Plane.COPY,),
    GroupKind.BULK: (Plane.BULK_READ, Plane.BULK_WRITE),
    GroupKind.WGMMA: (Plane.WGMMA,),
}
_KINDS = {plane: kind for kind, planes in _PLANES.items() for plane in planes}
_SIGNALLERS = (
    effects.MbarrierOperation,
    async_effects.AsyncCopyArrival,
    async_effects.BulkCopy,
    async_effects.AsyncStore,
)


@dataclass(slots=True)
class _MbarrierClocks:
    column: int
    """Its value counts completed phases. 0 if the clocks have no column left, and then nothing is checked."""
    released: Array
    """What all the arrivals so far knew."""
    completed: Array
    """The same, when its last phase completed."""


@dataclass(slots=True)
class _BarrierClock:
    released: Array
    was_passed: bool = False


def is_on_mbarrier(event: AccessEvent) -> bool:
    """Whether an access is to an mbarrier, by one of its own instructions or by a copy that completes on it."""
    return event.operand.is_strong and not event.operand.is_async and isinstance(event.instruction.effect, _SIGNALLERS)


def _only_arrives(event: MbarrierEvent) -> bool:
    effect = event.instruction.effect
    return isinstance(effect, effects.MbarrierOperation) and effect.action in ("arrive", "arrive_drop")


class AsyncOrder(Observer):
    """The checks that ask it are attached after it. Time counts accesses."""

    def __init__(self, log: FindingLog) -> None:
        self._log = log
        self.now = 1

    def on_batch(self, batch: Batch) -> None:
        self._batch = batch
        self.clocks = VectorClocks(batch)
        self.queues = {kind: GroupQueues(len(batch.lanes)) for kind in GroupKind}
        self._mbarriers: dict[Mbarrier, _MbarrierClocks] = {}
        self._mbarriers_of_cluster: dict[int, list[Mbarrier]] = {}
        """In the order of their columns."""
        self._barriers: dict[int, _BarrierClock] = {}
        self._flags: dict[int, Array] = {}
        """By cluster."""
        self._transfer_marks = np.zeros(len(batch.lanes), np.int64)
        """For each lane, that of its latest copy on an mbarrier."""
        self._handed_over = np.zeros(len(batch.lanes), np.int32)
        """For each lane, when it last gave its `cp.async` to an mbarrier."""

    # What the checks ask

    def tick(self) -> int:
        """A time that is later than every commit and every release so far."""
        self.now += 1
        return self.now

    def marks(self, event: AccessEvent, lanes: Array) -> Array:
        """For some lanes of an access, what another thread must know before it may conflict with theirs."""
        match effect := event.instruction.effect:
            case _ if not event.operand.is_async:
                plane = Plane.ORDINARY
            case effects.AsyncCopy():
                plane = Plane.COPY
            case async_effects.WarpgroupProduct():
                plane = Plane.WGMMA
            case async_effects.BulkCopy(mbarrier=None):
                plane = Plane.BULK_WRITE if event.operand.writes else Plane.BULK_READ
            case async_effects.BulkCopy() if effect.block_mask is not None and not event.operand.writes:
                return np.zeros(len(lanes), np.int64)  # any of its mbarriers would do
            case _:
                return np.asarray(self._transfer_marks[lanes])
        return np.asarray(self.clocks.columns[plane][lanes] << COLUMN_SHIFT | self.now)

    def has_converged(self, lanes: Array, readers: Array, marks: Array) -> Array:
        """Whether each lane knows that the reader's warp has since run an instruction together.

        PTX promises nothing then, but the read is done on a GPU, and kernels count on that: one lane frees a stage
        after its warp's `ldmatrix`, or one thread after its warpgroup's `wgmma`.
        """
        of_warp = self.clocks.known(lanes, self.clocks.columns[Plane.WARP_READ, readers])
        of_warpgroup = self.clocks.known(lanes, self.clocks.columns[Plane.WGMMA, readers])
        return np.asarray(np.maximum(of_warp, of_warpgroup) >= marks & VALUE_MASK)

    def what_is_missing(self, lane: int, mark: int, issuer: int) -> MissingStep | PendingPhase:
        """Why a lane does not know that an asynchronous operation is done."""
        clocks = self.clocks
        column = mark >> COLUMN_SHIFT
        value = mark & VALUE_MASK
        if column >= clocks.first_mbarrier_column:
            mbarrier = self._mbarriers_of_cluster[lane // clocks.cluster_threads][column - clocks.first_mbarrier_column]
            known = clocks.known(np.array([lane]), np.array([column]))
            return PendingPhase(mbarrier.location, value - 1, int(known[0]))
        plane = Plane(column // clocks.cluster_threads)
        if clocks.own[plane, issuer] >= value:
            return MissingStep.BARRIER
        if plane is Plane.BULK_WRITE and clocks.own[Plane.BULK_READ, issuer] >= value:
            return MissingStep.FULL_WAIT
        if plane is Plane.COPY and self._handed_over[issuer] >= value:
            return MissingStep.MBARRIER_WAIT
        is_committed = self.queues[_KINDS[plane]].committed_until(np.array([issuer]))[0] >= value
        return MissingStep.WAIT if is_committed else MissingStep.COMMIT

    # Groups, fences and flags

    def on_group(self, event: ExecutionStep) -> None:
        action = async_effects.group_action(event.instruction.effect)
        assert action is not None
        covered_until = self.queues[action.kind].apply(action, event.lanes, self.now)
        for plane in (Plane.BULK_READ,) if action.only_reads else _PLANES[action.kind]:
            times = self.clocks.own[plane]
            times[event.lanes] = np.maximum(times[event.lanes], covered_until)

    def on_fence(self, event: ExecutionStep) -> None:
        effect = event.instruction.effect
        if isinstance(effect, effects.Fence) and effect.orders_async_proxy:
            self.clocks.fence_proxy(event.lanes, self.now)

    def on_access(self, event: AccessEvent) -> None:
        self.tick()
        if not event.operand.is_strong or event.operand.is_async or is_on_mbarrier(event):
            return
        for cluster, positions in grouped(event.lanes // self.clocks.cluster_threads):
            flags = self._flags.setdefault(cluster, self.clocks.blank())
            if event.operand.writes:
                self.clocks.release(event.lanes[positions], flags, self.now)
            if event.instruction.effect.results:
                self.clocks.acquire(event.lanes[positions], flags)

    # Barriers

    def on_whole_warp(self, event: ExecutionStep) -> None:
        self.clocks.own[Plane.WARP_READ, event.lanes] = self.now

    def on_arrival(self, event: ExecutionStep) -> None:
        if not isinstance(event, SplitBarrierEvent):
            return
        for number, positions in grouped(event.barriers):
            if number not in self._barriers or self._barriers[number].was_passed:
                self._barriers[number] = _BarrierClock(self.clocks.blank())
            self.clocks.release(event.lanes[positions], self._barriers[number].released, self.now)

    def on_barrier(self, event: BarrierEvent) -> None:
        batch = event.batch
        match event:
            case BlockBarrierEvent():
                by_block = batch.lanes.reshape(batch.block_count, -1)
                for block, _ in grouped(batch.geometry.block_of(event.lanes)):
                    self.clocks.meet(by_block[block], self.now)
            case WarpSyncEvent() if isinstance(event.instruction.effect, effects.WarpBarrier):
                self._pass_warp_barrier(event)
            case WarpSyncEvent():
                self.on_whole_warp(event)
            case SplitBarrierEvent():
                for number, positions in grouped(event.barriers):
                    self._barriers[number].was_passed = True
                    self.clocks.acquire(event.lanes[positions], self._barriers[number].released)
            case MbarrierWaitEvent():
                for mbarrier, positions in event.shares:
                    self._check_release(event, mbarrier, event.lanes[positions])
                    self.clocks.acquire(event.lanes[positions], self._clocks_of(mbarrier).completed)

    def _pass_warp_barrier(self, event: WarpSyncEvent) -> None:
        """A lane's partners may be at another instruction, so the mask says who has met."""
        batch = event.batch
        masks = (event.masks & ~event.missing).astype(np.int64)
        for key, _ in grouped((event.lanes - batch.lane_ids[event.lanes]) << WARP | masks):
            first = key >> WARP
            lane_ids = np.arange(min(WARP, batch.geometry.threads_per_block - batch.index_in_block[first]))
            self.clocks.meet(first + lane_ids[key >> lane_ids & 1 == 1], self.now)

    # Mbarriers

    def on_transfer(self, event: TransferEvent) -> None:
        for mbarrier, positions in event.shares:
            column = self._clocks_of(mbarrier).column
            self._transfer_marks[event.lanes[positions]] = column << COLUMN_SHIFT | mbarrier.phase + 1 if column else 0

    def on_mbarrier(self, event: MbarrierEvent) -> None:
        for mbarrier, positions in event.shares:
            clocks = self._clocks_of(mbarrier)
            lanes = event.lanes[positions]
            has_completed = event.phases[positions] < mbarrier.phase
            if has_completed.any():
                self._arrive(event, lanes[has_completed], clocks.released)
                if clocks.column:
                    clocks.released[clocks.column] = mbarrier.phase
                clocks.completed = clocks.released.copy()
                if mbarrier.expected_arrivals == len(lanes) == 1 and _only_arrives(event):
                    self._learn_phase(lanes, clocks.column, mbarrier.phase)
            if not has_completed.all():
                self._arrive(event, lanes[~has_completed], clocks.released)

    def _arrive(self, event: MbarrierEvent, lanes: Array, released: Array) -> None:
        self.clocks.release(lanes, released, self.now)
        if isinstance(event.instruction.effect, async_effects.AsyncCopyArrival):
            released[self.clocks.columns[Plane.COPY, lanes]] = self.now
            self._handed_over[lanes] = self.now

    def _learn_phase(self, lanes: Array, column: int, phase: int) -> None:
        """A thread that completes a phase all by itself need not wait to know that."""
        clock = self.clocks.blank()
        clock[column] = phase if column else 0
        self.clocks.acquire(lanes, clock)

    def _check_release(self, event: MbarrierWaitEvent, mbarrier: Mbarrier, lanes: Array) -> None:
        """A wait tells only parities apart, so its thread must know of every phase before the one that it awaits."""
        column = self._clocks_of(mbarrier).column
        if not column or mbarrier.phase < 2:
            return
        known = self.clocks.known(lanes, np.full(len(lanes), column))
        if "parity" not in event.instruction.mnemonic.flags:  # the thread has arrived in that phase itself
            known = np.maximum(known, event.frame.read(event.instruction.effect.sources[0], DataType.U32, lanes))
        first = known.argmin()
        if known[first] < mbarrier.phase - 1:
            finding = EarlyRelease(
                instructions=(event.site,),
                threads=(event.thread(lanes[first]),),
                mbarrier=mbarrier.location,
                completed_phases=mbarrier.phase,
                sufficient_phases=int(known[first] + (mbarrier.phase - known[first]) % 2),
                expected_arrivals=mbarrier.expected_arrivals,
            )
            self._log.add(finding)

    def _clocks_of(self, mbarrier: Mbarrier) -> _MbarrierClocks:
        if mbarrier not in self._mbarriers:
            cluster = mbarrier.block // self._batch.geometry.blocks_per_cluster
            neighbours = self._mbarriers_of_cluster.setdefault(cluster, [])
            column = self.clocks.first_mbarrier_column + len(neighbours)
            neighbours.append(mbarrier)
            usable = column if column < self.clocks.width else 0
            self._mbarriers[mbarrier] = _MbarrierClocks(usable, self.clocks.blank(), self.clocks.blank())
        return self._mbarriers[mbarrier]
