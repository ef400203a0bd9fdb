"""Report reads of shared memory that no thread has written."""

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import AccessEvent, Observer, RegionAccess
from oxide_analyzers.emulator.findings import BufferLocation, FindingLog, UninitializedRead
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers.granules import granules_of
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace


class UninitializedReadChecker(Observer):
    def __init__(self, log: FindingLog, granule: int) -> None:
        self._log = log
        self._granule = granule
        self._is_written: dict[MemoryRegion, Array] = {}

    def on_batch(self, batch: Batch) -> None:
        self._is_written.clear()

    def on_access(self, event: AccessEvent) -> None:
        for part in event.in_bounds:
            if part.region.space is StateSpace.SHARED:
                self._check(event, part)

    def marks_of(self, region: MemoryRegion) -> Array:
        """Whether each granule has been written."""
        if region not in self._is_written:
            self._is_written[region] = np.zeros(len(region.data) // self._granule, bool)
        return self._is_written[region]

    def _check(self, event: AccessEvent, part: RegionAccess) -> None:
        is_written = self.marks_of(part.region)
        for granules in granules_of(part, self._granule):
            if event.operand.reads and not is_written[granules].all():
                first = is_written[granules].argmin()
                finding = UninitializedRead(
                    instructions=(event.site,),
                    threads=(event.thread(part.lanes[first]),),
                    location=BufferLocation.of(part.region, part.offsets[first]),
                )
                self._log.add(finding)
            if event.operand.writes:
                is_written[granules] = True
