"""Report data races: two threads access one address, one of them changes it, and nothing orders them."""

from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import (
    AccessEvent,
    BarrierEvent,
    BlockBarrierEvent,
    ExecutionStep,
    MbarrierWaitEvent,
    Observer,
    RegionAccess,
    RegionWrite,
    SplitBarrierEvent,
    WarpSyncEvent,
)
from oxide_analyzers.emulator.findings import BufferLocation, DataRace, FindingLog
from oxide_analyzers.emulator.geometry import Batch, LaunchGeometry
from oxide_analyzers.emulator.observers.granules import granules_of
from oxide_analyzers.emulator.observers.happens_before import Conflicts, HappensBefore
from oxide_analyzers.emulator.observers.shadow_memory import (
    STRENGTH_MASK,
    THREAD_MASK,
    TIME_SHIFT,
    ShadowMemory,
    Strength,
    are_of_other_threads,
    stamp,
)
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.effects import Fence, MbarrierOperation, MemoryOperand, WarpBarrier
from oxide_analyzers.ptx.modifiers import StateSpace, ThreadScope
from oxide_analyzers.ptx.syntax import Instruction


class _StampedAccess(NamedTuple):
    event: AccessEvent
    part: RegionAccess
    strength: Strength
    first_stamp: int


class RaceDetector(Observer):
    def __init__(self, log: FindingLog, geometry: LaunchGeometry, granule: int) -> None:
        self._log = log
        self._geometry = geometry
        self.granule = granule
        self.order = HappensBefore(geometry)
        self._shadows: dict[MemoryRegion, ShadowMemory] = {}
        self._instructions: list[Instruction] = []
        """That of each access so far. The first has the time 1."""

    def on_batch(self, batch: Batch) -> None:
        self._shadows = {region: shadow for region, shadow in self._shadows.items() if not region.has_copies}
        self.order.start_batch(batch)

    def on_arrival(self, event: ExecutionStep) -> None:
        if isinstance(event, SplitBarrierEvent):
            self.order.use_split_barrier(event, is_arrival=True)

    def on_barrier(self, event: BarrierEvent) -> None:
        effect = event.instruction.effect
        if isinstance(event, BlockBarrierEvent):
            self.order.pass_block_barrier(event)
        elif isinstance(event, WarpSyncEvent) and isinstance(effect, WarpBarrier):
            self.order.pass_warp_barrier(event)
        elif isinstance(event, SplitBarrierEvent):
            self.order.use_split_barrier(event, is_arrival=False)
        elif isinstance(event, MbarrierWaitEvent):
            self.order.access_flag(event, effect.accesses[0], event.addresses)

    def on_fence(self, event: ExecutionStep) -> None:
        assert isinstance(event.instruction.effect, Fence)
        self.order.pass_fence(event, event.instruction.effect)

    def on_access(self, event: AccessEvent) -> None:
        is_visible = False
        for part in event.in_bounds:
            if event.operand.is_async and part.region.space is StateSpace.SHARED:
                continue  # `async_hazards` judges these
            if part.region.space in (StateSpace.GLOBAL, StateSpace.SHARED):
                is_visible = True
                self._check(event, part)
        if is_visible and event.operand.is_strong and not event.operand.is_async:
            # A wait on an mbarrier acquires only if it succeeds, and that is a barrier event.
            is_wait = isinstance(event.instruction.effect, MbarrierOperation) and not event.operand.writes
            if not is_wait:
                self.order.access_flag(event, event.operand, event.addresses)

    def count_access(self, instruction: Instruction) -> None:
        """Moves the time on."""
        self._instructions.append(instruction)
        self.order.now = len(self._instructions)

    def shadow_of(self, region: MemoryRegion) -> ShadowMemory:
        if region not in self._shadows:
            self._shadows[region] = ShadowMemory(len(region.data) // self.granule)
        return self._shadows[region]

    def _strength(self, operand: MemoryOperand, region: MemoryRegion) -> Strength:
        if not operand.is_strong:
            return Strength.WEAK
        if not operand.is_atomic:
            raises_flag = operand.writes and self.order.has_fenced
            return Strength.ATOMIC if raises_flag else Strength.VOLATILE
        is_too_narrow = operand.scope is ThreadScope.BLOCK and region.space is StateSpace.GLOBAL
        return Strength.BLOCK_ATOMIC if is_too_narrow else Strength.ATOMIC

    def _check(self, event: AccessEvent, part: RegionAccess) -> None:
        self.count_access(event.site)
        strength = self._strength(event.operand, part.region)
        access = _StampedAccess(event, part, strength, stamp(self.order.now, strength, event.batch.first_thread))
        shadow = self.shadow_of(part.region)
        for granules in granules_of(part, self.granule):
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
        self._check_within_step(access, write, last_writes, granules, changes)

    def _check_within_step(
        self, access: _StampedAccess, write: RegionWrite, last_writes: Array, granules: Array, changes: Array
    ) -> None:
        """Lanes that write one address together race with each other, unless they agree on the value or are atomic."""
        if access.strength is Strength.ATOMIC:
            return
        has_lost = write.final_values != write.stored_values
        if access.strength is Strength.BLOCK_ATOMIC:
            are_apart = self._are_in_different_blocks(last_writes[granules], write.lanes + access.first_stamp)
            has_lost = are_apart & (has_lost | changes)
        if has_lost.any():
            position = int(has_lost.argmax())
            self._report(access, position, int(last_writes[granules[position]]), other_writes=True)

    def _check_against(
        self, access: _StampedAccess, earlier: Array, other_writes: bool, among: Array | bool = True
    ) -> None:
        """Reports the first lane whose access is not ordered after the earlier one, given by its stamp."""
        stamps = access.part.lanes + access.first_stamp
        conflicts = are_of_other_threads(earlier, stamps) & among
        if access.strength is Strength.ATOMIC:  # the common case of the next test, and quicker
            conflicts &= earlier & STRENGTH_MASK != Strength.ATOMIC.value
        (positions,) = np.nonzero(conflicts)
        if len(positions) and access.strength is not Strength.WEAK:
            positions = positions[~self._are_morally_strong(earlier[positions], stamps[positions], access.strength)]
        if len(positions) == 0:
            return
        rivals = earlier[positions]
        later_threads = stamps[positions] & THREAD_MASK
        is_ordered = self.order.is_ordered_by_barrier(rivals & THREAD_MASK, rivals >> TIME_SHIFT, later_threads)
        if is_ordered.all():
            return

        positions = positions[~is_ordered]
        rivals = earlier[positions]
        later_threads = stamps[positions] & THREAD_MASK
        is_strong_write = (rivals & STRENGTH_MASK != Strength.WEAK.value) & other_writes
        flags = (access.part.offsets[positions] + access.part.region.generic_address) * is_strong_write
        open_conflicts = Conflicts(rivals >> TIME_SHIFT, rivals & THREAD_MASK, later_threads, flags)
        first = self.order.first_race(access.event, open_conflicts)
        if first is not None:
            self._report(access, int(positions[first]), int(rivals[first]), other_writes)

    def _are_morally_strong(self, earlier: Array, later: Array, strength: Strength) -> Array:
        """PTX's term for two accesses that need no order: both are strong, and each is in the other's scope."""
        earlier_strengths = earlier & STRENGTH_MASK
        are_strong: Array = earlier_strengths != Strength.WEAK.value
        if strength is Strength.VOLATILE:
            are_strong &= earlier_strengths != Strength.VOLATILE.value
        is_narrow = earlier_strengths == Strength.BLOCK_ATOMIC.value
        if strength is Strength.BLOCK_ATOMIC:
            is_narrow = are_strong
        if is_narrow.any():
            are_strong = are_strong & ~(is_narrow & self._are_in_different_blocks(earlier, later))
        return are_strong

    def _are_in_different_blocks(self, first_stamps: Array, second_stamps: Array) -> Array:
        block_of = self._geometry.block_of
        return np.asarray(block_of(first_stamps & THREAD_MASK) != block_of(second_stamps & THREAD_MASK))

    def _report(self, access: _StampedAccess, position: int, other_stamp: int, other_writes: bool) -> None:
        event, part = access.event, access.part
        other_instruction = self._instructions[(other_stamp >> TIME_SHIFT) - 1]
        finding = DataRace(
            instructions=(event.site, other_instruction),
            threads=(event.thread(part.lanes[position]), self._geometry.thread(other_stamp & THREAD_MASK)),
            location=BufferLocation.of(part.region, part.offsets[position]),
            writes=event.operand.writes,
            other_writes=other_writes,
        )
        self._log.add(finding)
