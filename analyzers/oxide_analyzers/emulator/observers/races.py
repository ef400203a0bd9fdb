"""Report data races: two threads access one address, one of them changes it, and nothing orders them."""

from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import (
    AccessEvent,
    BarrierEvent,
    BlockBarrierEvent,
    ExecutionStep,
    Observer,
    RegionAccess,
    RegionWrite,
    WarpSyncEvent,
)
from oxide_analyzers.emulator.findings import BufferLocation, DataRace, FindingLog
from oxide_analyzers.emulator.geometry import Batch, LaunchGeometry
from oxide_analyzers.emulator.observers.granules import granules_of
from oxide_analyzers.emulator.observers.happens_before import HappensBefore
from oxide_analyzers.emulator.observers.shadow_memory import (
    STRONG_BIT,
    THREAD_MASK,
    TIME_SHIFT,
    ShadowMemory,
    are_of_other_threads,
    stamp,
)
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.effects import MbarrierOperation
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction


class _StampedAccess(NamedTuple):
    event: AccessEvent
    part: RegionAccess
    first_stamp: int


class RaceDetector(Observer):
    def __init__(self, log: FindingLog, geometry: LaunchGeometry, granule: int) -> None:
        self._log = log
        self._geometry = geometry
        self._granule = granule
        self._order = HappensBefore(geometry)
        self._shadows: dict[MemoryRegion, ShadowMemory] = {}
        self._instructions: list[Instruction] = []
        """That of each access so far. The first has the time 1."""

    def on_batch(self, batch: Batch) -> None:
        self._shadows = {region: shadow for region, shadow in self._shadows.items() if not region.has_copies}

    def on_barrier(self, event: BarrierEvent) -> None:
        if isinstance(event, BlockBarrierEvent):
            self._order.pass_block_barrier(event.thread_numbers)
        elif isinstance(event, WarpSyncEvent):
            self._order.synchronize_warps(event.thread_numbers)
        else:
            self._order.acquire(event.thread_numbers)

    def on_fence(self, event: ExecutionStep) -> None:
        self._order.release(event.thread_numbers)

    def on_access(self, event: AccessEvent) -> None:
        for part in event.in_bounds:
            if part.region.space in (StateSpace.GLOBAL, StateSpace.SHARED):
                self._check(event, part)
        # A wait on an mbarrier acquires only if it succeeds, and that is a barrier event.
        operand = event.operand
        is_mbarrier = isinstance(event.instruction.effect, MbarrierOperation)
        if operand.reads and operand.is_strong and not is_mbarrier:
            self._order.acquire(event.thread_numbers)
        if operand.writes and (operand.order.releases or is_mbarrier):
            self._order.release(event.thread_numbers)

    def _check(self, event: AccessEvent, part: RegionAccess) -> None:
        self._instructions.append(event.instruction)
        self._order.now = len(self._instructions)
        access = _StampedAccess(event, part, stamp(self._order.now, event.operand.is_strong, event.batch.first_thread))
        if part.region not in self._shadows:
            self._shadows[part.region] = ShadowMemory(len(part.region.data) // self._granule)
        shadow = self._shadows[part.region]
        for granules in granules_of(part, self._granule):
            if isinstance(part, RegionWrite):
                self._check_write(access, part, shadow, granules)
            else:
                self._check_read(access, shadow, granules)

    def _check_read(self, access: _StampedAccess, shadow: ShadowMemory, granules: Array) -> None:
        if shadow.last_writes is not None:
            self._check_against(access, shadow.last_writes[granules], other_writes=True)
        shadow.note_read(granules, access.part.lanes, access.first_stamp)

    def _check_write(self, access: _StampedAccess, write: RegionWrite, shadow: ShadowMemory, granules: Array) -> None:
        """A write that changes nothing can only lose to one of the same value, which is harmless."""
        last_writes = shadow.writes()
        earlier_writes = last_writes[granules]
        changes = write.old_values != write.stored_values
        if write.region.space is StateSpace.SHARED:
            changes |= earlier_writes == 0  # shared memory starts with no known value
        self._check_against(access, earlier_writes, other_writes=True, among=changes)
        for last_reads in shadow.reads():
            self._check_against(access, last_reads[granules], other_writes=False, among=changes)
        last_writes[granules] = write.lanes + access.first_stamp
        # Lanes that write one address together race with each other, unless they agree on the value.
        has_lost = write.final_values != write.stored_values
        if has_lost.any() and not access.event.operand.is_strong:
            position = int(has_lost.argmax())
            self._report(access, position, int(last_writes[granules[position]]), other_writes=True)

    def _check_against(
        self, access: _StampedAccess, earlier: Array, other_writes: bool, among: Array | bool = True
    ) -> None:
        """Reports the first lane whose access is not ordered after the earlier one, given by its stamp."""
        stamps = access.part.lanes + access.first_stamp
        conflicts = are_of_other_threads(earlier, stamps) & among
        if access.event.operand.is_strong:
            conflicts &= earlier & STRONG_BIT == 0
        (positions,) = np.nonzero(conflicts)
        if len(positions) == 0:
            return
        rivals = earlier[positions]
        is_ordered = self._order.is_ordered(rivals & THREAD_MASK, rivals >> TIME_SHIFT, stamps[positions] & THREAD_MASK)
        if not is_ordered.all():
            first = is_ordered.argmin()
            self._report(access, int(positions[first]), int(rivals[first]), other_writes)

    def _report(self, access: _StampedAccess, position: int, other_stamp: int, other_writes: bool) -> None:
        event, part, _ = access
        other_instruction = self._instructions[(other_stamp >> TIME_SHIFT) - 1]
        finding = DataRace(
            instructions=(event.instruction, other_instruction),
            threads=(event.thread(part.lanes[position]), self._geometry.thread(other_stamp & THREAD_MASK)),
            location=BufferLocation.of(part.region, part.offsets[position]),
            writes=event.operand.writes,
            other_writes=other_writes,
        )
        self._log.add(finding)
