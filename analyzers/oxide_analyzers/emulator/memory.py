"""Loads, stores and atomic updates, by many threads at once.

An address that is misaligned, or in no region, ends the launch as it does on a GPU. One that is only out of
bounds does not: the store is dropped, the load gives zero, and it is for an observer to report.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oxide_analyzers.emulator.address_space import AddressSpace, MemoryRegion
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import (
    AccessEvent,
    EventListeners,
    ExecutionStep,
    RegionAccess,
    RegionWrite,
    notify,
)
from oxide_analyzers.emulator.findings import BufferLocation, InvalidAddress, MisalignedAccess
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.modifiers import StateSpace

Positions = Array | slice
"""Picks some of a step's lanes out of an array that has an item for each."""

Update = Callable[[RegionAccess, Array, Positions], Array]
"""Given one part of an access, its region's elements and its lanes' positions. It returns each lane's result."""

_ALL = slice(None)


class DeviceMemory:
    """Each method takes generic `addresses` in place of the operand's. A lane may then be in the step many times."""

    def __init__(self, address_space: AddressSpace, listeners: EventListeners) -> None:
        self._address_space = address_space
        self._listeners = listeners

    def region_at(self, generic_address: int) -> MemoryRegion | None:
        return self._address_space.region_at(generic_address)

    def load(self, step: ExecutionStep, operand: MemoryOperand, addresses: Array | None = None) -> list[Array]:
        """An array for each element. It has a single value if all lanes read one byte of one copy."""
        with self._access(step, operand, addresses) as access:
            return [access.load(element) for element in range(operand.count)]

    def store(
        self, step: ExecutionStep, operand: MemoryOperand, elements: Sequence[Array], addresses: Array | None = None
    ) -> None:
        with self._access(step, operand, addresses) as access:
            for element, values in enumerate(elements):
                access.store(element, np.broadcast_to(values, step.lanes.shape))

    def update(
        self, step: ExecutionStep, operand: MemoryOperand, update: Update, addresses: Array | None = None
    ) -> Array:
        """Reads and writes in one indivisible step. It returns each lane's result."""
        with self._access(step, operand, addresses) as access:
            return access.update(update)

    def _access(self, step: ExecutionStep, operand: MemoryOperand, addresses: Array | None) -> "_AccessInProgress":
        if addresses is None:
            addresses = step.frame.generic_address(operand, step.lanes)
        return _AccessInProgress(self._address_space, self._listeners, step, operand, addresses)


class _AccessInProgress:
    """A context manager, so that observers hear of what was done even if the launch ends half-way through."""

    def __init__(
        self,
        address_space: AddressSpace,
        listeners: EventListeners,
        step: ExecutionStep,
        operand: MemoryOperand,
        addresses: Array,
    ) -> None:
        self._address_space = address_space
        self._listeners = listeners.access
        self._step = step
        self._operand = operand
        self._dtype = operand.type.dtype
        self._addresses = addresses
        self._in_bounds: list[RegionAccess] = []
        self._out_of_bounds: list[RegionAccess] = []

    def __enter__(self) -> "_AccessInProgress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._listeners:
            step = self._step
            addresses = _for_each_lane(self._addresses, step.lanes)
            parts = (self._in_bounds, self._out_of_bounds)
            notify(
                self._listeners, AccessEvent(step.instruction, step.frame, step.lanes, self._operand, addresses, *parts)
            )

    def load(self, element: int) -> Array:
        parts = []
        for part, positions in self._parts(element):
            self._in_bounds.append(part)
            is_uniform = len(self._addresses) == 1 and not part.region.has_copies
            indices = part.indices[:1] if is_uniform else part.indices
            parts.append((positions, part.region.data.view(self._dtype)[indices]))
        return self._assembled(parts)

    def store(self, element: int, values: Array) -> None:
        for part, positions in self._parts(element):
            memory = part.region.data.view(self._dtype)
            old_values = memory[part.indices] if self._listeners else None
            memory[part.indices] = values[positions]
            if old_values is not None:
                self._note_write(part, old_values, values[positions], memory[part.indices])

    def update(self, update: Update) -> Array:
        results = []
        for part, positions in self._parts(0):
            memory = part.region.data.view(self._dtype)
            old_values = memory[part.indices] if self._listeners else None
            results.append((positions, update(part, memory, positions)))
            if old_values is not None:
                final_values = memory[part.indices]
                self._note_write(part, old_values, final_values, final_values)
        return self._assembled(results)

    def _note_write(self, part: RegionAccess, old: Array, stored: Array, final: Array) -> None:
        self._in_bounds.append(
            RegionWrite(part.region, part.lanes, part.offsets, part.size, part.indices, old, stored, final)
        )

    def _assembled(self, parts: list[tuple[Positions, Array]]) -> Array:
        """The values of all the lanes. Those that are in no part get zero."""
        if len(parts) == 1 and parts[0][0] is _ALL:
            return parts[0][1]
        values = np.zeros(len(self._step.lanes), self._dtype)
        for positions, part_values in parts:
            values[positions] = part_values
        return values

    def _parts(self, element: int) -> Iterator[tuple[RegionAccess, Positions]]:
        """What is in bounds of the access to one element, region by region."""
        size = self._dtype.itemsize
        addresses = self._addresses + np.uint64(element * size) if element else self._addresses
        for region, positions in self._regions(addresses):
            lanes = self._step.lanes[positions] if positions is not _ALL else self._step.lanes
            offsets = addresses[positions].view(np.int64) - region.generic_address
            if element == 0:
                self._check_alignment(region, lanes, offsets)
            # As an unsigned number, a negative offset is too large as well.
            if int(offsets.view(np.uint64).max()) + size <= region.size:
                yield self._part(region, lanes, offsets), positions
                continue
            offsets = _for_each_lane(offsets, lanes)
            is_inside = (offsets >= 0) & (offsets + size <= region.size)
            self._out_of_bounds.append(self._part(region, lanes[~is_inside], offsets[~is_inside]))
            if is_inside.any():
                inside_positions = np.arange(len(self._step.lanes))[positions][is_inside]
                yield self._part(region, lanes[is_inside], offsets[is_inside]), inside_positions

    def _regions(self, addresses: Array) -> Iterator[tuple[MemoryRegion, Positions]]:
        """The region of each address, with the lowest first. Nearly always they are all in one."""
        region = self._region_of_lowest(addresses, _ALL)
        if int(addresses.max()) in region.span:
            yield region, _ALL
            return
        remaining = np.arange(len(addresses))
        while len(remaining):
            region = self._region_of_lowest(addresses, remaining)
            is_here = addresses[remaining] < np.uint64(region.span.stop)
            yield region, remaining[is_here]
            remaining = remaining[~is_here]

    def _region_of_lowest(self, addresses: Array, positions: Positions) -> MemoryRegion:
        candidates = addresses[positions]
        lowest = int(candidates.min())
        region = self._address_space.region_at(lowest)
        if region is None:
            thread = self._step.thread(self._step.lanes[positions][candidates.argmin()])
            raise LaunchAbortedError(
                InvalidAddress(
                    instructions=(self._step.site,), threads=(thread,), address=lowest, writes=self._operand.writes
                )
            )
        return region

    def _check_alignment(self, region: MemoryRegion, lanes: Array, offsets: Array) -> None:
        """A vector must be aligned to its whole size."""
        size = self._dtype.itemsize * self._operand.count
        if np.bitwise_or.reduce(offsets) % size == 0:
            return
        first = (offsets % size != 0).argmax()
        raise LaunchAbortedError(
            MisalignedAccess(
                instructions=(self._step.site,),
                threads=(self._step.thread(lanes[first]),),
                location=BufferLocation.of(region, offsets[first]),
                size=size,
                writes=self._operand.writes,
            )
        )

    def _part(self, region: MemoryRegion, lanes: Array, offsets: Array) -> RegionAccess:
        size = self._dtype.itemsize
        byte_indices = offsets
        if region.space is StateSpace.LOCAL:
            byte_indices = offsets + lanes * region.stride
        elif region.remote is not None:
            blocks = self._step.batch.geometry.block_with_rank(lanes, region.remote.rank)
            region = region.remote.region
            byte_indices = offsets + blocks * region.stride
        elif region.space is StateSpace.SHARED:
            byte_indices = offsets + self._step.batch.geometry.block_of(lanes) * region.stride
        indices = byte_indices >> size.bit_length() - 1
        return RegionAccess(region, lanes, _for_each_lane(offsets, lanes), size, _for_each_lane(indices, lanes))


def _for_each_lane(values: Array, lanes: Array) -> Array:
    return values if len(values) == len(lanes) else np.broadcast_to(values, lanes.shape)
