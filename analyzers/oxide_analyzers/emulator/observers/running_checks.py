"""Lend the observers' records to machine code, and tell the observers afterwards what it has done."""

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers import native_checks
from oxide_analyzers.emulator.observers.buffer_usage import BufferUsage
from oxide_analyzers.emulator.observers.divergence import DivergenceChecker
from oxide_analyzers.emulator.observers.native_checks import LOG_LENGTH, CheckState, RegionRecords
from oxide_analyzers.emulator.observers.races import RaceDetector
from oxide_analyzers.emulator.observers.uninitialized import UninitializedReadChecker
from oxide_analyzers.ptx.modifiers import StateSpace


class RunningStandardChecks:
    """A `native.checks.RunningChecks`. The check of bounds has no part: machine code makes no access outside them."""

    check_access = native_checks.check_access
    pass_barrier = native_checks.pass_barrier

    def __init__(
        self,
        races: RaceDetector,
        uninitialized: UninitializedReadChecker,
        divergence: DivergenceChecker,
        usage: BufferUsage,
    ) -> None:
        self._races = races
        self._uninitialized = uninitialized
        self._divergence = divergence
        self._usage = usage
        self._regions: list[MemoryRegion] = []
        granule_shift = races.granule.bit_length() - 1
        self.state = CheckState(epoch=1, granule_shift=granule_shift, log=np.empty(LOG_LENGTH, np.int64))

    @property
    def allows_shuffles(self) -> bool:
        return not self._divergence.has_strayed_lanes

    def start_batch(self, batch: Batch) -> None:
        self._regions = []
        self.state.regions = []
        self.state.first_thread = batch.first_thread
        self.state.block_barriers = self._races.order.block_barriers[batch.first_block :]
        self.state.batch_barrier = 0
        self.state.has_clusters = batch.geometry.blocks_per_cluster > 1

    def add_region(self, region: MemoryRegion) -> None:
        is_shared = region.space is StateSpace.SHARED
        records = RegionRecords(is_watched=is_shared or region.space is StateSpace.GLOBAL, is_shared=is_shared)
        self._regions.append(region)
        self.state.regions = [*self.state.regions, records]

    def prepare(self, region_number: int, writes: bool) -> None:
        region = self._regions[region_number]
        records = self.state.regions[region_number]
        shadow = self._races.shadow_of(region)
        records.last_write_time = self.state.now
        if writes or records.is_shared or shadow.last_writes is not None:
            records.last_writes = shadow.writes()
        if reads := shadow.reads(is_for_reader=not writes):
            records.last_reads, records.other_reads = reads
            records.readable_in = self.state.epoch
        if records.is_shared:
            records.is_written = self._uninitialized.marks_of(region).view(np.uint8)
            records.mark_size = self._races.granule
        elif writes and region.element_size:
            records.is_written = self._usage.marks_of(region, region.element_size).view(np.uint8)
            records.mark_size = region.element_size
        if writes:
            records.writable_in = self.state.epoch

    def enter(self) -> None:
        if self.state.now != self._races.order.now:
            self.state.now = self._races.order.now
            self.state.epoch += 1

    def leave(self, frame: CallFrame) -> None:
        state = self.state
        if state.log_length == 0:
            return
        instructions = frame.function.instructions
        for position in state.log[: state.log_length].tolist():
            instruction = instructions[position]
            if instruction.effect.accesses:
                self._races.count_access(instruction)
            else:
                self._races.order.pass_block_barrier(ExecutionStep(instruction, frame, frame.batch.lanes))
        state.log_length = 0
        for region, records in zip(self._regions, state.regions, strict=True):
            if region.space is StateSpace.GLOBAL and records.reach:
                self._usage.note_reach(region, records.reach)
