"""Hand a group of lanes to the driver, and take back the groups that it has made of them."""

import ctypes
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import EventListeners, Observer
from oxide_analyzers.emulator.frames import CallFrame, ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.native import driver, jit, pinning, program
from oxide_analyzers.emulator.native.checks import CompiledChecks
from oxide_analyzers.emulator.native.program import Program
from oxide_analyzers.emulator.native.state import (
    CHUNK,
    FULL_MASK,
    MAX_OPERANDS,
    NO_RANK,
    Access,
    Bank,
    Group,
    Kind,
    Machine,
    Region,
    Status,
)
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

_WORK_OF_A_STRETCH = 2**22
"""In chunks. It takes some tens of milliseconds."""
_DRIVER_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


Ranks = tuple[int, ...]
"""Those of a chain of calls, and perhaps of an instruction in the last."""


class Stretch(NamedTuple):
    """Where the lanes are, when machine code has run some instructions."""

    running: tuple[ProgramPoint, Array] | None
    parked: list[tuple[ProgramPoint, Array]]
    needs_interpreter: bool
    """For the next instruction of the running group."""


def compiled_kinds(observers: Sequence[Observer]) -> set[Kind]:
    """The kinds of instruction that none of these observers needs to hear of."""
    listeners = EventListeners(observers)
    if listeners.line:
        return set()
    kinds = {Kind.ARITHMETIC}
    if not listeners.branch:
        kinds.add(Kind.BRANCH)
    if not listeners.access:
        kinds.add(Kind.ACCESS)
    if not (listeners.arrival or listeners.barrier):
        kinds |= {Kind.BARRIER, Kind.SHUFFLE}
    return kinds


def _counts_barriers(instruction: Instruction) -> bool:
    """Whether waiting here depends on the plain barriers that threads have come to."""
    effect = instruction.effect
    is_counted = isinstance(effect, effects.BlockBarrier) and effect.thread_count is not None
    return is_counted or isinstance(effect, effects.MbarrierOperation)


class NativeRunner:
    """It holds no state of the launch between its calls, so a copy of an emulation just makes another."""

    def __init__(self, device: EmulatedDevice, observers: Sequence[Observer], checks: CompiledChecks | None) -> None:
        self._device = device
        covered = checks.observers if checks else ()
        self._kinds = compiled_kinds([observer for observer in observers if observer not in covered])
        if any(map(_counts_barriers, device.launch.module.instructions)):
            self._kinds.discard(Kind.BARRIER)
        self._checks = checks.start() if checks else None
        check_routines = (self._checks.check_access, self._checks.pass_barrier) if self._checks else ()
        jit.compile_all([driver.run, *check_routines])
        self._drive = _DRIVER_TYPE(jit.address_of(driver.run))
        self._programs: dict[PtxFunction, Program] = {}
        self._banks_in_use: list[tuple[PtxFunction, Bank]] = []
        self._spare_banks = defaultdict[PtxFunction, list[Bank]](list)
        """Those of earlier batches. Fresh memory would cost more than a short kernel's work."""
        self._batch: Batch | None = None
        self._machine = Machine()
        self._regions: list[MemoryRegion] = []
        self._frame: CallFrame | None = None
        self._running_lanes: Array | None = None
        """Those of the machine's running group."""

    def can_run(self, point: ProgramPoint) -> bool:
        function = point.frame.function
        if function not in self._programs:
            self._programs[function] = program.translate(point.frame, self._device.flow_of(function), self._kinds)
        return self._programs[function].is_compiled[point.position]

    def run(
        self, point: ProgramPoint, lanes: Array, callers: Ranks, others: Ranks | None, may_shuffle: bool
    ) -> Stretch:
        """`callers` are the ranks of the calls that lead here, and `others` those of the scheduler's first group."""
        frame = point.frame
        if frame is not self._frame:
            self._switch_to(frame)
        machine = self._machine
        machine.position = point.position
        machine.outside_rank = machine.lowest_rank = _rank_within(callers, others)
        machine.regroupings = 0
        machine.work_left = _WORK_OF_A_STRETCH
        machine.jumps_left = jumps_left = int(min(self._device.jumps_left, _WORK_OF_A_STRETCH))
        machine.may_shuffle = may_shuffle and (self._checks is None or self._checks.allows_shuffles)

        if self._checks:
            self._checks.enter()
        status = self._drive_from(lanes)
        if self._checks:
            self._checks.leave(frame)
        self._device.count_jump(jumps_left - machine.jumps_left)

        parked = [(ProgramPoint(frame, position), lanes) for position, lanes in self._take_parked()]
        if status == Status.NEEDS_SCHEDULER:
            self._running_lanes = None
            return Stretch(None, parked, needs_interpreter=False)
        self._running_lanes = self._lanes_of(machine.running) if machine.regroupings else lanes
        running = (ProgramPoint(frame, machine.position), self._running_lanes)
        return Stretch(running, parked, needs_interpreter=status != Status.PAUSED or jumps_left == 0)

    def _drive_from(self, lanes: Array) -> int:
        machine = self._machine
        masks = None if lanes is self._running_lanes else self._masks_of(lanes)
        status: int = self._drive(machine.address, 0 if masks is None else masks.ctypes.data)
        while True:
            if status == Status.NEEDS_PREPARATION and self._checks:
                self._checks.prepare(
                    machine.access.region_number, bool(machine.function.steps[machine.position].writes)
                )
            elif status != Status.NEEDS_REGION or not self._add_region(machine.access.first_address % 2**64):
                return status
            status = self._drive(machine.address, 0)

    # Batches, calls and regions

    def _switch_to(self, frame: CallFrame) -> None:
        if frame.batch is not self._batch:
            self._start_batch(frame.batch)
        code = self._programs[frame.function]
        if not isinstance(frame.registers, pinning.PinnedRegisters):
            pinning.pin(frame, code, self._take_bank(frame))
        assert isinstance(frame.registers, pinning.PinnedRegisters)
        machine = self._machine
        machine.bank = frame.registers.bank
        machine.function = code.function
        if len(machine.parked_positions) < len(code.is_compiled):
            machine.parked_positions = np.zeros(len(code.is_compiled), np.int64)
            machine.parked_masks = np.zeros((len(code.is_compiled), machine.chunk_count), np.uint8)
        self._frame = frame

    def _take_bank(self, frame: CallFrame) -> Bank:
        """No batch is larger than the one before it."""
        spare = self._spare_banks[frame.function]
        bank = spare.pop() if spare else pinning.new_bank(self._programs[frame.function], len(frame.batch.lanes))
        self._banks_in_use.append((frame.function, bank))
        return bank

    def _start_batch(self, batch: Batch) -> None:
        for function, bank in self._banks_in_use:
            self._spare_banks[function].append(bank)
        self._banks_in_use = []
        if self._machine.lane_count != len(batch.lanes):
            self._machine = _new_machine(batch)
        self._batch = batch
        self._running_lanes = None
        self._regions = []
        self._machine.regions = []
        self._machine.region_count = 0
        if self._checks:
            self._checks.start_batch(batch)
            self._machine.checks = self._checks.state.address
            self._machine.check_access = jit.address_of(self._checks.check_access)
            self._machine.pass_barrier = jit.address_of(self._checks.pass_barrier)

    def _add_region(self, generic_address: int) -> bool:
        """False if the address is one for the interpreter."""
        region = self._device.memory.region_at(generic_address)
        if region is None or region.remote is not None or region in self._regions:
            return False
        machine = self._machine
        record = Region(
            number=len(self._regions),
            generic_address=region.generic_address,
            size=region.size,
            data=region.data,
            copies=machine.lane_numbers if region.space is StateSpace.LOCAL else machine.block_numbers,
            stride=region.stride if region.has_copies else 0,
        )
        self._regions.append(region)
        machine.regions = [*machine.regions, record]
        machine.region_count = len(self._regions)
        if self._checks:
            self._checks.add_region(region)
        return True

    # Groups as arrays of lanes, and as masks

    def _masks_of(self, lanes: Array) -> Array:
        is_in_group = np.zeros(self._machine.lane_count, bool)
        is_in_group[slice(None) if len(lanes) == len(is_in_group) else lanes] = True
        return np.packbits(is_in_group, bitorder="little")

    def _lanes_of(self, group: Group) -> Array:
        assert self._batch is not None
        if group.lane_count == self._machine.lane_count:
            return self._batch.lanes
        masks = np.zeros(self._machine.chunk_count, np.uint8)
        masks[group.chunks[: group.chunk_count]] = group.masks[: group.chunk_count]
        return _lanes_in(masks)

    def _take_parked(self) -> list[tuple[int, Array]]:
        machine = self._machine
        parked = []
        for position in machine.parked_positions[: machine.parked_count].tolist():
            parked.append((position, _lanes_in(machine.parked_masks[position])))
            machine.parked_masks[position] = 0
        machine.parked_count = 0
        return parked


def _rank_within(callers: Ranks, others: Ranks | None) -> int:
    """The rank, in the call that `callers` lead to, from which on its lanes give way to a group with other ranks."""
    if others is None:
        return NO_RANK
    if others[: len(callers)] == callers and len(others) > len(callers):
        return others[len(callers)]
    return NO_RANK - 1 if others[: len(callers)] > callers else 0


def _lanes_in(masks: Array) -> Array:
    return np.flatnonzero(np.unpackbits(masks, bitorder="little").view(bool))


def _new_machine(batch: Batch) -> Machine:
    chunk_count = -(-len(batch.lanes) // CHUNK)
    lane_numbers = np.arange(chunk_count * CHUNK)

    def new_group() -> Group:
        return Group(chunks=np.zeros(chunk_count + 1, np.int64), masks=np.full(chunk_count + 1, FULL_MASK, np.uint8))

    first_chunk = new_group()
    first_chunk.chunk_count = 1
    return Machine(
        lane_count=len(batch.lanes),
        chunk_count=chunk_count,
        threads_per_block=batch.geometry.threads_per_block,
        lane_numbers=lane_numbers,
        block_numbers=batch.geometry.block_of(lane_numbers),
        running=new_group(),
        guarded=new_group(),
        first_chunk=first_chunk,
        parked_positions=np.zeros(0, np.int64),
        sources=np.zeros(MAX_OPERANDS, np.int64),
        source_masks=np.zeros(MAX_OPERANDS, np.int64),
        results=np.zeros(MAX_OPERANDS, np.int64),
        access=Access(positions=pinning.aligned(len(lane_numbers), np.int64), patterns=np.zeros(chunk_count, np.uint8)),
        scratch=pinning.aligned(len(lane_numbers), np.int64),
    )
