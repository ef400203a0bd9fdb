"""The recent operations of a launch that may order the accesses of different threads.

A *flag* is any address that is accessed strongly: atomically, as volatile, or as an mbarrier. An operation is
*wide* if its scope goes beyond its thread's block. Threads and blocks go by their numbers in the grid.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from oxide_analyzers.ptx.datatypes import Array

_CAPACITY = 2**17
"""The most that the history may cost. What is older is forgotten."""
_FIXED_COST = 8


@dataclass(slots=True)
class SyncRecord:
    time: int
    """That of the latest access so far, which for a flag is its own."""
    participants: Array
    """Threads, in the order in which they took effect. For a block's barrier, blocks."""

    @property
    def cost(self) -> int:
        """Of keeping it, and of searching it, in threads."""
        return _FIXED_COST + len(self.participants)


@dataclass(slots=True)
class BlockBarrierRecord(SyncRecord):
    pass


@dataclass(slots=True)
class WarpBarrierRecord(SyncRecord):
    masks: Array
    """For each thread, the lanes that it has met."""


@dataclass(slots=True)
class SplitBarrierRecord(SyncRecord):
    barriers: Array
    """For each thread, the number of a named barrier or of a cluster's."""
    is_arrival: bool
    """Otherwise the threads pass it."""


@dataclass(slots=True)
class FenceRecord(SyncRecord):
    is_wide: bool
    acquires: bool
    releases: bool


@dataclass(slots=True)
class FlagRecord(SyncRecord):
    addresses: Array
    """Generic ones, for each thread."""
    is_wide: bool
    acquires: bool
    releases: bool
    reads: bool
    """Whether the thread gets the value. A `red` does not."""
    writes: bool
    overwrites: bool
    """Unlike an update, a store hides the writes before it from later readers."""


class SyncHistory:
    def __init__(self) -> None:
        self._records: deque[SyncRecord] = deque()
        self._cost = 0
        self.forgotten_until = 0
        """What orders an access of this time, or an earlier one, may be gone."""

    def add(self, record: SyncRecord) -> None:
        self._records.append(record)
        self._cost += record.cost
        while self._cost > _CAPACITY:
            oldest = self._records.popleft()
            self._cost -= oldest.cost
            self.forgotten_until = oldest.time

    def newest_first(self) -> Iterator[SyncRecord]:
        return reversed(self._records)
