"""The barriers at which a thread may arrive without waiting: those with a count of threads, and a cluster's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from oxide_analyzers.emulator.async_findings import NamedBarrierStall, PlainStall, Stall
from oxide_analyzers.emulator.events import EventListeners, SplitBarrierEvent, notify
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.thread_groups import ThreadGroups, grouped
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array, DataType

_BARRIERS_PER_BLOCK = 16
_Group = tuple[ProgramPoint, Array]


def barrier_at(point: ProgramPoint) -> effects.BlockBarrier:
    effect = point.instruction.effect
    assert isinstance(effect, effects.BlockBarrier)
    return effect


def reduce_predicates(groups: list[_Group], batch: Batch) -> None:
    """Gives its result to each thread that passes a `bar.red`. Those of one block have met each other."""
    groups = [(point, lanes) for point, lanes in groups if barrier_at(point).reduction]
    present = np.zeros(batch.block_count)
    votes = np.zeros(batch.block_count)
    for point, lanes in groups:
        blocks = batch.geometry.block_of(lanes)
        present += np.bincount(blocks, minlength=batch.block_count)
        predicates = point.frame.read_each(barrier_at(point).sources[-1], DataType.PRED, lanes)
        votes += np.bincount(blocks, predicates, batch.block_count)
    results = {"popc": votes.astype(np.uint32), "and": votes == present, "or": votes > 0}
    for point, lanes in groups:
        barrier = barrier_at(point)
        point.frame.write(barrier.results[0], lanes, results[str(barrier.reduction)][batch.geometry.block_of(lanes)])


@dataclass
class _Meeting:
    expected_threads: int
    arrived_threads: int = 0
    """As on a GPU, a warp counts as 32 however many of its threads are left."""
    waiting: list[_Group] = field(default_factory=list)


class NamedBarriers:
    def __init__(self, batch: Batch, ready: ThreadGroups, listeners: EventListeners) -> None:
        self._batch = batch
        self._ready = ready
        self._listeners = listeners
        self.gathering = ThreadGroups()
        """The threads that have not been counted yet. A warp is counted when all of it has come."""
        self._meetings: dict[int, _Meeting] = {}
        """By the number of a barrier among those of all the grid's blocks."""
        self._barrier_of = np.zeros(len(batch.lanes), np.int64)

    def release(self, has_exited: Array) -> None:
        arrived = defaultdict[ProgramPoint, list[Array]](list)
        completed: dict[int, _Meeting] = {}
        for groups in self._whole_warps(has_exited):
            number, expected_threads = self._barrier_of_warp(*groups[0], has_exited)
            if number in completed:  # the warp is one too many, and belongs to the next meeting
                for point, lanes in groups:
                    self.gathering.add(point, lanes)
                continue
            meeting = self._meetings.setdefault(number, _Meeting(expected_threads))
            meeting.arrived_threads += WARP
            for point, lanes in groups:
                self._barrier_of[lanes] = number
                arrived[point].append(lanes)
                if barrier_at(point).waits:
                    meeting.waiting.append((point, lanes))
            if meeting.arrived_threads >= meeting.expected_threads:
                completed[number] = self._meetings.pop(number)

        for point, lanes in _merged(arrived):
            notify(self._listeners.arrival, self._event(point, lanes))
            if not barrier_at(point).waits:
                self._ready.add(point.next, lanes)
        self._let_pass(list(completed.values()))

    def stalls(self) -> Iterator[tuple[ProgramPoint, Array, Stall]]:
        for number, meeting in self._meetings.items():
            stall = NamedBarrierStall(number % _BARRIERS_PER_BLOCK, meeting.expected_threads, meeting.arrived_threads)
            yield from ((point, lanes, stall) for point, lanes in meeting.waiting)
        yield from ((point, lanes, PlainStall.WARP) for point, lanes in self.gathering.items())

    def _whole_warps(self, has_exited: Array) -> list[list[_Group]]:
        """Takes the warps that have all come out of those that gather."""
        is_absent = ~has_exited
        for lanes in self.gathering.values():
            is_absent[lanes] = False
        warps = self._batch.warps
        is_whole = np.bincount(warps, is_absent, self._batch.warp_count) == 0
        by_warp = defaultdict[int, list[_Group]](list)
        for point, lanes in self.gathering.take_all():
            goes = is_whole[warps[lanes]]
            self.gathering.add(point, lanes[~goes])
            going = lanes[goes]
            for warp, positions in grouped(warps[going]):
                by_warp[warp].append((point, going[positions]))
        return list(by_warp.values())

    def _barrier_of_warp(self, point: ProgramPoint, lanes: Array, has_exited: Array) -> tuple[int, int]:
        """Its number, and how many threads it expects."""
        barrier = barrier_at(point)
        geometry = self._batch.geometry
        block = int(geometry.block_of(lanes[0]))
        barrier_id = int(point.frame.read(barrier.id, DataType.U32, lanes[:1])[0]) % _BARRIERS_PER_BLOCK
        number = (self._batch.first_block + block) * _BARRIERS_PER_BLOCK + barrier_id
        if barrier.thread_count is not None:
            return number, int(point.frame.read(barrier.thread_count, DataType.U32, lanes[:1])[0])
        live = np.flatnonzero(~has_exited.reshape(self._batch.block_count, -1)[block])
        return number, WARP * len(np.unique(live // WARP))

    def _let_pass(self, meetings: list[_Meeting]) -> None:
        passing = defaultdict[ProgramPoint, list[Array]](list)
        for meeting in meetings:
            if any(barrier_at(point).reduction for point, _ in meeting.waiting):
                reduce_predicates(meeting.waiting, self._batch)
            for point, lanes in meeting.waiting:
                passing[point].append(lanes)
        for point, lanes in _merged(passing):
            notify(self._listeners.barrier, self._event(point, lanes))
            self._ready.add(point.next, lanes)

    def _event(self, point: ProgramPoint, lanes: Array) -> SplitBarrierEvent:
        return SplitBarrierEvent(point.instruction, point.frame, lanes, self._barrier_of[lanes])


def _merged(groups: dict[ProgramPoint, list[Array]]) -> list[_Group]:
    return [(point, np.sort(np.concatenate(parts))) for point, parts in groups.items()]


class ClusterBarriers:
    def __init__(self, batch: Batch, ready: ThreadGroups, listeners: EventListeners) -> None:
        self._batch = batch
        self._ready = ready
        self._listeners = listeners
        self._cluster_threads = batch.geometry.blocks_per_cluster * batch.geometry.threads_per_block
        self.waiting = ThreadGroups()
        # For each lane, how often it has done so.
        self._arrivals = np.zeros(len(batch.lanes), np.int32)
        self._waits = np.zeros(len(batch.lanes), np.int32)

    def arrive(self, point: ProgramPoint, lanes: Array) -> None:
        notify(self._listeners.arrival, self._event(point, lanes, self._arrivals))
        self._arrivals[lanes] += 1

    def release(self, has_exited: Array) -> None:
        """A thread that has exited counts as having arrived."""
        for point, lanes in self.waiting.take_all():
            of_live = np.where(has_exited, np.iinfo(np.int32).max, self._arrivals).reshape(-1, self._cluster_threads)
            completed = np.repeat(of_live.min(axis=1), self._cluster_threads)
            excused = np.flatnonzero((self._arrivals < completed) & (completed < np.iinfo(np.int32).max))
            if len(excused):
                self._arrivals[excused] = completed[excused] - 1
                self.arrive(point, excused)
            goes = self._waits[lanes] < completed[lanes]
            self.waiting.add(point, lanes[~goes])
            if goes.any():
                notify(self._listeners.barrier, self._event(point, lanes[goes], self._waits))
                self._waits[lanes[goes]] += 1
                self._ready.add(point.next, lanes[goes])

    def _event(self, point: ProgramPoint, lanes: Array, rounds: Array) -> SplitBarrierEvent:
        """A thread may arrive for the next round while others wait for this one, so the two get different numbers."""
        clusters = (lanes + self._batch.first_thread) // self._cluster_threads
        return SplitBarrierEvent(point.instruction, point.frame, lanes, ~(2 * clusters + rounds[lanes] % 2))
