"""Report accesses that conflict with an asynchronous operation, and that no wait or barrier orders against it.

It remembers the last write of each granule, and every read since. It also finds the races between ordinary accesses
to shared memory, since with mbarriers and named barriers its clocks see more of those than the race detector does.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.async_findings import AccessInFlight, EarlyIssue, MissingProxyFence
from oxide_analyzers.emulator.events import AccessEvent, BarrierEvent, BlockBarrierEvent, Observer, RegionWrite
from oxide_analyzers.emulator.findings import BufferLocation, DataRace, FindingLog, RuntimeFinding
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers.async_order import AsyncOrder, is_on_mbarrier
from oxide_analyzers.emulator.observers.clocks import COLUMN_SHIFT, Plane
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_LANE_BITS = 24
_LANE_MASK = 2**_LANE_BITS - 1
_MAX_READS = 2**10
_MAX_READ_GRANULES = 2**23
"""Beyond either limit, a region's oldest reads are forgotten."""
_IN_ASYNC_PROXY = (async_effects.BulkCopy, async_effects.WarpgroupProduct)


class _Access(NamedTuple):
    instruction: Instruction
    operand: MemoryOperand

    @property
    def is_flag(self) -> bool:
        """Whether it is meant to meet other strong accesses. The initialisation of an mbarrier is not."""
        return self.operand.is_strong and self.instruction.mnemonic.opcode != "mbarrier"


@dataclass(slots=True)
class _Touches:
    """The granules that one access touches in one region. Each array has an item for each."""

    number: int
    """Of the access."""
    granules: Array
    lanes: Array
    marks: Array
    span: range
    """The offsets that they lie among, in any copy of the region."""


class _History:
    def __init__(self, granule_count: int) -> None:
        self.write_marks = np.zeros(granule_count, np.int64)
        self.writers = np.zeros(granule_count, np.int64)
        """The number of the access, above its lane."""
        self.is_written = False
        self.reads: deque[_Touches] = deque(maxlen=_MAX_READS)
        self._read_granules = 0

    def note_read(self, touches: _Touches) -> None:
        self.reads.append(touches)
        self._read_granules += len(touches.granules)
        if self._read_granules > _MAX_READ_GRANULES:
            self._read_granules = sum(len(read.granules) for read in self.reads)
            while self._read_granules > _MAX_READ_GRANULES // 2:
                self._read_granules -= len(self.reads.popleft().granules)

    def keep_reads(self, reads: list[_Touches]) -> None:
        self.reads = deque(reads, _MAX_READS)


class _Conflicts(NamedTuple):
    """Pairs of accesses to one granule, of which the later is being made now. Each array has an item for each pair."""

    granules: Array
    lanes: Array
    earlier_marks: Array
    earlier: Array
    """The number of the access, above its lane."""


class AsyncHazardChecker(Observer):
    def __init__(self, log: FindingLog, order: AsyncOrder, granule: int) -> None:
        self._log = log
        self._order = order
        self._granule = granule
        self._histories: dict[MemoryRegion, _History] = {}
        self._accesses: list[_Access] = []

    def on_batch(self, batch: Batch) -> None:
        self._histories.clear()
        self._accesses.clear()

    def on_barrier(self, event: BarrierEvent) -> None:
        """Once every block has passed its barrier, no ordinary read can conflict any more."""
        if not isinstance(event, BlockBarrierEvent) or event.batch.geometry.blocks_per_cluster > 1:
            return
        if len(event.lanes) + event.has_exited.sum() == len(event.batch.lanes):
            for history in self._histories.values():
                history.keep_reads([read for read in history.reads if self._accesses[read.number].operand.is_async])

    def on_access(self, event: AccessEvent) -> None:
        for region in dict.fromkeys(part.region for part in event.in_bounds):
            is_watched = region.space is StateSpace.SHARED or event.operand.is_async
            if region not in self._histories and is_watched:
                self._histories[region] = _History(len(region.data) // self._granule)
            if region in self._histories:
                self._check(event, region, self._histories[region])

    def _check(self, event: AccessEvent, region: MemoryRegion, history: _History) -> None:
        """Ordinary accesses to global memory are only checked. Their own order is the race detector's business."""
        is_remembered = region.space is StateSpace.SHARED or event.operand.is_async
        effect = event.instruction.effect
        is_initialisation = isinstance(effect, effects.MbarrierOperation) and effect.action == "init"
        only_uses_mbarrier = is_on_mbarrier(event) and not is_initialisation
        self._accesses.append(_Access(event.site, event.operand))
        touches = self._touches(event, region)

        if history.is_written:
            granules = touches.granules
            writes = _Conflicts(granules, touches.lanes, history.write_marks[granules], history.writers[granules])
            is_reported = self._report_unordered(event, region, writes)
            if not is_reported and isinstance(effect, _IN_ASYNC_PROXY) and event.operand.is_async:
                self._check_proxy_fence(event, region, writes)
        if only_uses_mbarrier:
            return
        if event.operand.writes:
            history.is_written = True
            history.write_marks[touches.granules] = touches.marks if is_remembered else 0
            history.writers[touches.granules] = touches.number << _LANE_BITS | touches.lanes
            self._check_overwritten_reads(event, region, history, touches)
        elif is_remembered:
            history.note_read(touches)

    def _touches(self, event: AccessEvent, region: MemoryRegion) -> _Touches:
        parts = [part for part in event.in_bounds if part.region is region]
        size = parts[0].size
        per_element = max(1, size // self._granule)
        firsts = np.concatenate([part.indices for part in parts]) * size // self._granule
        lanes = np.concatenate([part.lanes for part in parts])
        if per_element > 1:
            firsts = np.add.outer(firsts, np.arange(per_element)).ravel()
            lanes = np.repeat(lanes, per_element)
        span = range(
            min(int(part.offsets.min()) for part in parts), max(int(part.offsets.max()) for part in parts) + size
        )
        return _Touches(len(self._accesses) - 1, firsts, lanes, self._order.marks(event, lanes), span)

    def _check_overwritten_reads(
        self, event: AccessEvent, region: MemoryRegion, history: _History, write: _Touches
    ) -> None:
        """The reads that it overwrites are forgotten, since what is ordered after the write is after them too."""
        for read in history.reads:
            if read.span.start >= write.span.stop or write.span.start >= read.span.stop:
                continue
            writers = history.writers[read.granules]
            is_hit = writers >> _LANE_BITS == write.number
            if not is_hit.any():
                continue
            readers = read.number << _LANE_BITS | read.lanes[is_hit]
            conflicts = _Conflicts(read.granules[is_hit], writers[is_hit] & _LANE_MASK, read.marks[is_hit], readers)
            self._report_unordered(event, region, conflicts)
            read.granules, read.lanes, read.marks = (
                column[~is_hit] for column in (read.granules, read.lanes, read.marks)
            )
        history.keep_reads([read for read in history.reads if len(read.granules)])

    def _report_unordered(self, event: AccessEvent, region: MemoryRegion, conflicts: _Conflicts) -> bool:
        """Whether any pair is unordered. It reports one for each earlier access."""
        clocks = self._order.clocks
        positions = clocks.unknown(conflicts.lanes, conflicts.earlier_marks)
        if len(positions) == 0:
            return False
        earlier_lanes = conflicts.earlier[positions] & _LANE_MASK
        positions = positions[
            earlier_lanes // clocks.cluster_threads == conflicts.lanes[positions] // clocks.cluster_threads
        ]
        numbers = conflicts.earlier[positions] >> _LANE_BITS
        for number in np.unique(numbers).tolist():
            pairs = _Conflicts(*(column[positions[numbers == number]] for column in conflicts))
            for position in np.flatnonzero(self._are_harmful(event, region, pairs, self._accesses[number]))[:1]:
                self._log.add(self._finding(event, region, pairs, int(position)))
        return True

    def _are_harmful(self, event: AccessEvent, region: MemoryRegion, pairs: _Conflicts, earlier: _Access) -> Array:
        """For each unordered pair with one earlier access, whether its order could matter."""
        later = self._accesses[-1]
        is_ordinary = not (earlier.operand.is_async or later.operand.is_async)
        flag_count = earlier.is_flag + later.is_flag
        if flag_count == 2 or (flag_count == 1 and is_ordinary):
            return np.zeros(len(pairs.lanes), bool)
        if later.operand.writes and not later.operand.reads and (is_ordinary or earlier.operand.writes):
            return np.isin(pairs.granules, self._changed_granules(event, region))
        if later.operand.is_async and not (earlier.operand.is_async or earlier.operand.writes):
            return ~self._order.has_converged(pairs.lanes, pairs.earlier & _LANE_MASK, pairs.earlier_marks)
        return np.ones(len(pairs.lanes), bool)

    def _changed_granules(self, event: AccessEvent, region: MemoryRegion) -> Array:
        """The first of each element. A write that changes nothing can only lose to one of the same value."""
        parts = [part for part in event.in_bounds if part.region is region and isinstance(part, RegionWrite)]
        changed = [part.indices[part.old_values != part.stored_values] * part.size // self._granule for part in parts]
        return np.concatenate(changed)

    def _finding(
        self, event: AccessEvent, region: MemoryRegion, conflicts: _Conflicts, position: int
    ) -> RuntimeFinding:
        granule, lane, mark, packed = (int(column[position]) for column in conflicts)
        earlier = self._accesses[packed >> _LANE_BITS]
        instructions = (event.site, earlier.instruction)
        threads = (event.thread(lane), event.thread(packed & _LANE_MASK))
        location = BufferLocation.of(region, granule * self._granule % region.stride)
        writes, other_writes = event.operand.writes, earlier.operand.writes
        if earlier.operand.is_async:
            missing = self._order.what_is_missing(lane, mark, packed & _LANE_MASK)
            return AccessInFlight(
                instructions=instructions,
                threads=threads,
                location=location,
                writes=writes,
                other_writes=other_writes,
                missing=missing,
            )
        kind = EarlyIssue if event.operand.is_async else DataRace
        return kind(
            instructions=instructions, threads=threads, location=location, writes=writes, other_writes=other_writes
        )

    def _check_proxy_fence(self, event: AccessEvent, region: MemoryRegion, writes: _Conflicts) -> None:
        if event.operand.writes:
            return
        clocks = self._order.clocks
        marks = writes.earlier_marks
        (ordinary,) = np.nonzero((marks != 0) & (marks >> COLUMN_SHIFT < clocks.cluster_threads))
        fenced_marks = marks[ordinary] + (Plane.FENCED * clocks.cluster_threads << COLUMN_SHIFT)
        for position in ordinary[clocks.unknown(writes.lanes[ordinary], fenced_marks)][:1].tolist():
            granule, lane, _, writer = (int(column[position]) for column in writes)
            finding = MissingProxyFence(
                instructions=(event.site, self._accesses[writer >> _LANE_BITS].instruction),
                threads=(event.thread(lane), event.thread(writer & _LANE_MASK)),
                location=BufferLocation.of(region, granule * self._granule % region.stride),
            )
            self._log.add(finding)
