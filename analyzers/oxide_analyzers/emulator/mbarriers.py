"""Barriers that live in shared memory. PTX leaves their 64 bits opaque, and ours are kept beside that memory."""

from dataclasses import dataclass, field

import numpy as np

from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.ptx.datatypes import Array


@dataclass(eq=False, slots=True)
class Mbarrier:
    """A phase completes when all its arrivals have come, and exactly the bytes that they announced."""

    location: BufferLocation
    block: int
    """Counted from the batch's first."""
    expected_arrivals: int = 0
    """Of each phase. 0 if it is not initialised, and then no phase completes."""
    phase: int = 0
    """The current one, which is also how many have completed."""
    arrivals: int = 0
    expected_bytes: int = 0
    arrived_bytes: int = 0

    def arrive(self, count: int, announced_bytes: int = 0) -> None:
        self.arrivals += count
        self.expected_bytes += announced_bytes
        self._complete_phase_if_due()

    def drop(self, count: int, announced_bytes: int = 0) -> None:
        """An arrival after which the later phases expect that many fewer."""
        self.expected_arrivals -= count
        self.expected_bytes += announced_bytes
        self._complete_phase_if_due(is_dropping=True)

    def receive(self, byte_count: int) -> None:
        self.arrived_bytes += byte_count
        self._complete_phase_if_due()

    def has_completed(self, phases: Array) -> Array:
        """Only the parity of a phase counts, as on a GPU."""
        return np.asarray((self.phase - phases) % 2 == 1)

    def _complete_phase_if_due(self, is_dropping: bool = False) -> None:
        is_valid = self.expected_arrivals > 0 or is_dropping
        if is_valid and self.arrivals == self.expected_arrivals and self.arrived_bytes == self.expected_bytes:
            self.phase += 1
            self.arrivals = self.expected_bytes = self.arrived_bytes = 0


@dataclass(slots=True)
class MbarrierTable:
    """The mbarriers of one batch."""

    by_place: dict[int, Mbarrier] = field(default_factory=dict)
    """By their `clusters.places`."""
    changes: int = 0
    """Rises whenever one of them changes."""
