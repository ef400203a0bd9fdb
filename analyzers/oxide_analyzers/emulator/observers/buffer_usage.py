"""Record how much of each global buffer a launch uses, and which of its elements it writes."""

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import AccessEvent, Observer, RegionAccess
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace


class BufferUsage(Observer):
    def __init__(self) -> None:
        self.reach: dict[MemoryRegion, int] = {}
        """One past the last byte that a thread accessed, or tried to."""
        self.written: dict[MemoryRegion, Array] = {}
        """Whether each element was written, for the buffers with known elements that were written at all."""

    def on_access(self, event: AccessEvent) -> None:
        for part in (*event.in_bounds, *event.out_of_bounds):
            if part.region.space is StateSpace.GLOBAL:
                self.note_reach(part.region, int(part.offsets.max()) + part.size)
        if event.operand.writes:
            for part in event.in_bounds:
                if part.region.space is StateSpace.GLOBAL and part.region.element_size:
                    self._mark_written(part, part.region.element_size)

    def note_reach(self, region: MemoryRegion, end: int) -> None:
        self.reach[region] = max(self.reach.get(region, 0), end)

    def marks_of(self, region: MemoryRegion, element_size: int) -> Array:
        """For a buffer that is being written."""
        if region not in self.written:
            self.written[region] = np.zeros(-(-region.size // element_size), bool)
        return self.written[region]

    def _mark_written(self, part: RegionAccess, element_size: int) -> None:
        is_written = self.marks_of(part.region, element_size)
        if element_size == part.size:
            is_written[part.indices] = True
            return
        # An access may cover several elements, or straddle two.
        for byte in (*range(0, part.size, element_size), part.size - 1):
            is_written[(part.offsets + byte) // element_size] = True
