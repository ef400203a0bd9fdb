"""Remember who last accessed each granule of a region.

A record of an access is a *stamp*: one integer with its time, its strength, and its thread's number.
A granule that was never accessed has the stamp 0.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.geometry import MAX_THREADS
from oxide_analyzers.ptx.datatypes import Array

THREAD_MASK = MAX_THREADS - 1
STRENGTH_MASK = 3 * MAX_THREADS
TIME_SHIFT = STRENGTH_MASK.bit_length()

_MAX_DEFERRED_READS = 2**22
_OVERHEAD_OF_A_DEFERRAL = 64
"""Counted as this many reads, so that many small ones cannot take more memory than a few large ones."""


class Strength(IntEnum):
    """Which accesses of other threads an access may meet without a race. Each value is its bits in a stamp."""

    WEAK = 0
    """None."""
    VOLATILE = 1 * MAX_THREADS
    """Atomic ones."""
    BLOCK_ATOMIC = 2 * MAX_THREADS
    """Atomic and volatile ones of its own block."""
    ATOMIC = 3 * MAX_THREADS
    """Atomic and volatile ones."""


def stamp(time: int, strength: Strength, thread: int) -> int:
    """Adding a lane to the stamp of a batch's first thread gives that lane's."""
    return time << TIME_SHIFT | strength | thread


def are_of_other_threads(earlier: Array, later: Array) -> Array:
    """For each pair of stamps, whether there was an earlier access, and another thread made it."""
    are_apart: Array = (earlier != 0) & ((earlier ^ later) & THREAD_MASK != 0)
    return are_apart


class _DeferredRead(NamedTuple):
    granules: Array
    lanes: Array
    first_stamp: int


class ShadowMemory:
    """The last write of each granule, and its last reads by two different threads.

    Reads matter only to a later write, and most buffers never get one. So a read is merely noted, and the
    notes are entered when a write asks for them, or when they would take too much memory.
    """

    def __init__(self, granule_count: int) -> None:
        self._granule_count = granule_count
        self._index_type = np.min_scalar_type(granule_count)
        self.last_writes: Array | None = None
        """None until the region is written."""
        self._reads: tuple[Array, ...] = ()
        self._deferred: list[_DeferredRead] = []
        self._deferred_count = 0

    def note_read(self, granules: Array, lanes: Array, first_stamp: int) -> None:
        self._deferred.append(_DeferredRead(granules.astype(self._index_type), lanes, first_stamp))
        self._deferred_count += len(lanes) + _OVERHEAD_OF_A_DEFERRAL
        if self._deferred_count > _MAX_DEFERRED_READS:
            self._enter_deferred_reads()

    def writes(self) -> Array:
        """The stamp of each granule's last write. A writer updates it in place."""
        if self.last_writes is None:
            self.last_writes = self._blank()
        return self.last_writes

    def reads(self, is_for_reader: bool = False) -> tuple[Array, ...]:
        """The stamps of each granule's last read, and of its last by another thread.

        Nothing if there was none, unless they are for a reader that updates them in place.
        """
        if is_for_reader and not self._reads:
            self._reads = (self._blank(), self._blank())
        self._enter_deferred_reads()
        return self._reads

    def _blank(self) -> Array:
        return np.zeros(self._granule_count, np.int64)

    def _enter_deferred_reads(self) -> None:
        if self._deferred and not self._reads:
            self._reads = (self._blank(), self._blank())
        for read in self._deferred:
            self._enter_read(read.granules.astype(np.intp), read.lanes + read.first_stamp)
        self._deferred = []
        self._deferred_count = 0

    def _enter_read(self, granules: Array, stamps: Array) -> None:
        """Two readers are enough: whichever thread writes later, one of them is another."""
        last, other = self._reads
        previous = last[granules]
        last[granules] = stamps
        # Where lanes read one granule together only one has stayed in `last`, and the others are the newer rivals.
        was_overwritten = last[granules] != stamps
        is_displaced = are_of_other_threads(previous, stamps)
        other[granules[is_displaced]] = previous[is_displaced]
        other[granules[was_overwritten]] = stamps[was_overwritten]
