"""Read memory as some threads see it, without any observer hearing of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.run_state import RunState
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace


class ThreadGroup:
    """The threads that an expression is evaluated for, all at once. It may fail in some and have a value in others."""

    def __init__(self, state: RunState, lanes: Array) -> None:
        self.state = state
        self.lanes = lanes
        self.has_failed = np.zeros(len(lanes), bool)
        self._is_evaluated = np.ones(len(lanes), bool)

    def __len__(self) -> int:
        return len(self.lanes)

    def fail(self, where: Array, message: str) -> None:
        """It raises `DebugError` if no thread is left."""
        has_failed = self.has_failed | (where & self._is_evaluated)
        if has_failed.all():
            raise DebugError(message)
        self.has_failed = has_failed

    @contextmanager
    def only(self, where: Array) -> Iterator[None]:
        """Meanwhile nothing fails in the other threads, as they skip the second operand of `&&`."""
        outer = self._is_evaluated
        self._is_evaluated = outer & where
        try:
            yield
        finally:
            self._is_evaluated = outer

    def each(self, value: int) -> Array:
        """The same address or length for all."""
        return np.full(len(self), value, np.uint64)

    def region_at(self, address: int) -> MemoryRegion | None:
        """The buffer or variable that a generic address is in, or near."""
        return next((region for region in self._regions if address in region.span), None)

    def region_called(self, symbol: str) -> MemoryRegion | None:
        """That of a static variable."""
        return next((region for name, region in self.state.tracker.regions() if name == symbol), None)

    def read(self, addresses: Array, size: int) -> Array:
        """A row of bytes for each thread."""
        data = np.zeros((len(self), size), np.uint8)
        if size == 0:
            return data
        for address, region, is_here in self._by_region(addresses):
            if region is None:
                self.fail(is_here, f"the address {address:#x} is in no buffer or variable")
                continue
            offsets = addresses.view(np.int64) - region.generic_address
            is_inside = is_here & (offsets >= 0) & (offsets + size <= region.size)
            name = f"`{region.name}`" if region.name else "its memory"
            self.fail(is_here & ~is_inside, f"that is outside {name}")
            starts = (offsets + self._copies(region) * region.stride)[is_inside]
            data[is_inside] = region.data[starts[:, np.newaxis] + np.arange(size)]
        return data

    def bytes_left(self, addresses: Array) -> Array:
        """From each address to the end of its buffer."""
        left = self.each(0)
        for _, region, is_here in self._by_region(addresses):
            if region is not None:
                offsets = addresses.view(np.int64) - region.generic_address
                is_inside = is_here & (offsets >= 0) & (offsets <= region.size)
                left[is_inside] = region.size - offsets[is_inside]
        return left

    def _by_region(self, addresses: Array) -> Iterator[tuple[int, MemoryRegion | None, Array]]:
        """Each region that some threads address, with the first of their addresses, and which threads those are."""
        remaining = self._is_evaluated & ~self.has_failed
        while remaining.any():
            address = int(addresses[remaining.argmax()])
            region = self.region_at(address)
            span = region.span if region else range(address, address + 1)
            is_here = remaining & (addresses >= np.uint64(span.start)) & (addresses <= np.uint64(span.stop - 1))
            yield address, region, is_here
            remaining = remaining & ~is_here

    def _copies(self, region: MemoryRegion) -> Array:
        """Which copy of a region each thread sees."""
        if region.space is StateSpace.LOCAL:
            return self.lanes
        if region.space is StateSpace.SHARED:
            return self.state.launch.geometry.block_of(self.lanes)
        return np.zeros_like(self.lanes)

    @cached_property
    def _regions(self) -> list[MemoryRegion]:
        variables = (region for _, region in self.state.tracker.regions())
        return list(dict.fromkeys([*self.state.buffers.values(), *variables]))
