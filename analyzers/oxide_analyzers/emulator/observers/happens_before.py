"""Which earlier accesses are ordered before a thread's next one, by PTX's memory model.

Barriers of blocks and of warps order accesses, and so do releases and acquires. Shuffles and votes do not.
Nearly every pair of accesses is settled by when its threads last passed a barrier, released or acquired. The rest go
to `causality`, which has a budget. Beyond that a pair counts as ordered, so a race may be missed and none is made up.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.events import AccessEvent, ExecutionStep, SplitBarrierEvent, WarpSyncEvent
from oxide_analyzers.emulator.geometry import Batch, LaunchGeometry
from oxide_analyzers.emulator.observers.causality import CausalitySearch, OrderQuestion
from oxide_analyzers.emulator.observers.sync_history import (
    BlockBarrierRecord,
    FenceRecord,
    FlagRecord,
    SplitBarrierRecord,
    SyncHistory,
    WarpBarrierRecord,
)
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import ThreadScope

_WHOLE_WARP = 2**WARP - 1
_FEW_LANES = 128
"""For so few, to repeat a block's number costs less than to find the distinct ones."""
_COUNTING_OPERATORS = ("add", "inc", "dec")
_BUDGET_OF_AN_INSTRUCTION = 2**12
"""Once the searches for an instruction's accesses have cost this much, no more are started."""
_MAX_QUESTIONS = 2**10
"""Of one search. They are spread evenly over the threads."""


class Conflicts(NamedTuple):
    """Pairs of accesses to one address, of which the later is being made now. Each array has an item for each pair."""

    times: Array
    """Of the earlier accesses."""
    earlier_threads: Array
    later_threads: Array
    flags: Array
    """The address, where the earlier access is a strong write. Otherwise 0."""


class HappensBefore:
    """Threads go by their numbers in the grid. Time counts memory accesses, from 1."""

    def __init__(self, geometry: LaunchGeometry) -> None:
        self._geometry = geometry
        self.now = 0
        """The time of the latest access."""
        self.has_fenced = False
        """Whether a thread of this batch has run a fence."""
        self._last_strong_load = 0
        self._history = SyncHistory()
        self._cost_by_position = Counter[int]()

        # For each block, the time of the latest access before it last did this.
        self.block_barriers = np.zeros(geometry.block_count, np.int64)
        self._release = np.zeros(geometry.block_count, np.int64)
        self._wide_release = np.zeros(geometry.block_count, np.int64)
        self._strong_read = np.zeros(geometry.block_count, np.int64)

        self._batch = Batch(geometry, 0, 0)
        self._whole_warp_barrier = np.zeros(0, np.int64)
        """The same, for each warp of the batch."""
        # For each lane of the batch, the time and the mask of its last barrier for part of a warp.
        self._partial_barrier = np.zeros(0, np.int64)
        self._partial_mask = np.zeros(0, np.uint32)

    # What the threads do

    def start_batch(self, batch: Batch) -> None:
        self.has_fenced = False
        self._batch = batch
        self._whole_warp_barrier = np.zeros(batch.warp_count, np.int64)
        self._partial_barrier = np.zeros(len(batch.lanes), np.int64)
        self._partial_mask = np.zeros(len(batch.lanes), np.uint32)

    def pass_block_barrier(self, step: ExecutionStep) -> None:
        blocks = _blocks_of(step)
        self.block_barriers[blocks] = self.now
        self._history.add(BlockBarrierRecord(self.now, blocks))

    def pass_warp_barrier(self, event: WarpSyncEvent) -> None:
        masks = event.masks & ~event.missing
        if masks.min() == _WHOLE_WARP:
            self._whole_warp_barrier[event.batch.warps[event.lanes]] = self.now
        else:
            self._partial_barrier[event.lanes] = self.now
            self._partial_mask[event.lanes] = masks
        self._history.add(WarpBarrierRecord(self.now, event.thread_numbers, masks))

    def use_split_barrier(self, event: SplitBarrierEvent, is_arrival: bool) -> None:
        """An arrival releases, and passing acquires."""
        if is_arrival:
            self._note_release(_blocks_of(event), is_wide=True)
        else:
            self._strong_read[_blocks_of(event)] = self.now
        self._history.add(SplitBarrierRecord(self.now, event.thread_numbers, event.barriers, is_arrival))

    def pass_fence(self, step: ExecutionStep, fence: effects.Fence) -> None:
        if fence.scope is None:  # it is between proxies, and not between threads
            return
        self.has_fenced = True
        is_wide = fence.scope is not ThreadScope.BLOCK
        if fence.order.releases:
            self._note_release(_blocks_of(step), is_wide)
        self._history.add(
            FenceRecord(self.now, step.thread_numbers, is_wide, fence.order.acquires, fence.order.releases)
        )

    def access_flag(self, step: ExecutionStep, operand: effects.MemoryOperand, addresses: Array) -> None:
        """After a strong access."""
        effect = step.instruction.effect
        # CUDA's programming guide finds the last block by a fence and a counter, with no second fence.
        is_counting = isinstance(effect, effects.AtomicUpdate) and effect.operator in _COUNTING_OPERATORS
        record = FlagRecord(
            time=self.now,
            participants=step.thread_numbers,
            addresses=addresses,
            is_wide=operand.scope is not ThreadScope.BLOCK,
            acquires=operand.order.acquires or (is_counting and self.has_fenced),
            releases=operand.order.releases,
            reads=operand.reads and bool(effect.results),
            writes=operand.writes,
            overwrites=not operand.reads,
        )
        self._history.add(record)

        blocks = _blocks_of(step)
        if record.reads:
            self._strong_read[blocks] = self.now
        if not record.writes:
            self._last_strong_load = self.now
        elif record.releases:
            self._note_release(blocks, record.is_wide)

    def _note_release(self, blocks: Array, is_wide: bool) -> None:
        self._release[blocks] = self.now
        if is_wide:
            self._wide_release[blocks] = self.now

    # What that orders

    def is_ordered_by_barrier(self, earlier_threads: Array, times: Array, later_threads: Array) -> Array:
        """For each pair, whether its threads have met at a barrier since that time, as their last barriers show."""
        geometry = self._geometry
        later_blocks = geometry.block_of(later_threads)
        is_same_block = geometry.block_of(earlier_threads) == later_blocks
        is_ordered: Array = is_same_block & (self.block_barriers[later_blocks] >= times)
        if is_ordered.all() or not is_same_block.any():
            return is_ordered

        lanes = later_threads - self._batch.first_thread
        # This is the earlier thread's lane id, if it is in the later one's warp.
        lane_ids = earlier_threads - later_threads + self._batch.lane_ids[lanes]
        is_same_warp = is_same_block & (lane_ids.view(np.uint64) < WARP)
        has_met = self._whole_warp_barrier[self._batch.warps[lanes]] >= times
        if not has_met.all():
            is_in_mask = self._partial_mask[lanes] >> lane_ids.astype(np.uint32) & 1 == 1
            has_met |= is_in_mask & (self._partial_barrier[lanes] >= times)
        return np.asarray(is_ordered | is_same_warp & has_met)

    def first_race(self, event: AccessEvent, conflicts: Conflicts) -> int | None:
        """Among pairs that `is_ordered_by_barrier` has left open, the position of one that nothing orders."""
        may_be_ordered = self._may_have_chain(conflicts)
        if not may_be_ordered.all():
            return int(may_be_ordered.argmin())
        position = event.instruction.start
        if self._cost_by_position[position] > _BUDGET_OF_AN_INSTRUCTION:
            return None

        spacing = -(-len(conflicts.times) // _MAX_QUESTIONS)
        columns = [column[::spacing].tolist() for column in conflicts]
        questions = [OrderQuestion(*row) for row in zip(*columns, strict=True)]
        search = CausalitySearch(self._geometry, questions, event.operand.is_strong)
        number = search.first_unordered(self._history)
        self._cost_by_position[position] += search.cost
        return None if number is None else number * spacing

    def _may_have_chain(self, conflicts: Conflicts) -> Array:
        """For each pair, whether anything has happened that could be the first and the last link of a chain."""
        geometry = self._geometry
        times, earlier_threads, later_threads, flags = conflicts
        earlier_blocks = geometry.block_of(earlier_threads)
        later_blocks = geometry.block_of(later_threads)
        is_same_block = earlier_blocks == later_blocks

        last_release = np.where(is_same_block, self._release[earlier_blocks], self._wide_release[earlier_blocks])
        by_flag = (last_release >= times) & (self._strong_read[later_blocks] >= times)
        if by_flag.all():
            return np.asarray(by_flag)

        by_observation = (flags != 0) & (self._strong_read[later_blocks] > times) & (self._last_strong_load > times)
        is_same_warp = geometry.warp_of(earlier_threads) == geometry.warp_of(later_threads)
        by_warp = is_same_warp & (self._partial_barrier[later_threads - self._batch.first_thread] >= times)
        return np.asarray(by_flag | by_observation | by_warp)


def _blocks_of(step: ExecutionStep) -> Array:
    """The numbers of the blocks that have a thread in a step."""
    batch = step.batch
    if len(step.lanes) <= _FEW_LANES:
        return batch.geometry.block_of(step.thread_numbers)
    if len(step.lanes) == len(batch.lanes):
        return np.arange(batch.first_block, batch.first_block + batch.block_count)
    first_lanes = np.arange(batch.block_count + 1) * batch.geometry.threads_per_block
    lane_counts = np.diff(np.searchsorted(step.lanes, first_lanes))
    return np.flatnonzero(lane_counts) + batch.first_block
