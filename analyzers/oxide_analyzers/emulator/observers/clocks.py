"""Vector clocks: what each thread knows to have happened in its cluster.

A clock has a *column* for each thread in each `Plane`, and one for each mbarrier. A *mark* is a column and a value,
packed in one integer. It stands for an access, which has happened for any thread whose clock has reached that value
there. The mark 0 is known to all.

Threads that have met know the same, so they share one row of a table. What only a thread itself knows is kept apart.
"""

from enum import IntEnum, auto

import numpy as np

from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.fragments import WARPGROUP

COLUMN_SHIFT = 32
VALUE_MASK = 2**COLUMN_SHIFT - 1
_MBARRIERS_PER_BLOCK = 64
_ALWAYS = np.iinfo(np.int32).max


class Plane(IntEnum):
    """A column holds the time up to which its thread's operations of one kind are known to be done."""

    ORDINARY = 0
    FENCED = auto()
    """Ordinary writes that a proxy fence has shown to the async proxy."""
    COPY = auto()
    BULK_READ = auto()
    BULK_WRITE = auto()
    WGMMA = auto()
    """The threads of a warpgroup share one column."""
    WARP_READ = auto()
    """Ordinary reads before an instruction that a warp runs together. Its threads share one column."""


class VectorClocks:
    def __init__(self, batch: Batch) -> None:
        self.cluster_threads = batch.geometry.blocks_per_cluster * batch.geometry.threads_per_block
        self.first_mbarrier_column = len(Plane) * self.cluster_threads
        self.width = self.first_mbarrier_column + _MBARRIERS_PER_BLOCK * batch.geometry.blocks_per_cluster
        self.own = np.zeros((len(Plane), len(batch.lanes)), np.int32)
        """By plane and lane: how far its own operations are done."""
        self.own[Plane.ORDINARY] = _ALWAYS
        self.columns = np.add.outer(np.arange(len(Plane)) * self.cluster_threads, batch.lanes % self.cluster_threads)
        """By plane and lane."""
        self.columns[Plane.WGMMA] -= batch.index_in_block % WARPGROUP
        self.columns[Plane.WARP_READ] -= batch.lane_ids
        self._rows = np.zeros((2 * batch.block_count + 8, self.width), np.int32)
        self._row_count = 1
        self._row_of = np.zeros(len(batch.lanes), np.int64)

    def blank(self) -> Array:
        return np.zeros(self.width, np.int32)

    def known(self, lanes: Array, columns: Array) -> Array:
        """For each of these lanes, what its clock has in one column."""
        planes = np.minimum(columns // self.cluster_threads, len(Plane) - 1)
        of_itself = np.where(self.columns[planes, lanes] == columns, self.own[planes, lanes], 0)
        return np.asarray(np.maximum(self._rows[self._row_of[lanes], columns], of_itself))

    def unknown(self, lanes: Array, marks: Array) -> Array:
        """The positions at which a lane does not know its mark to have happened."""
        columns = marks >> COLUMN_SHIFT
        values = marks & VALUE_MASK
        positions = np.flatnonzero(self._rows.ravel()[self._row_of[lanes] * self.width + columns] < values)
        if len(positions) == 0:
            return positions
        return np.asarray(positions[self.known(lanes[positions], columns[positions]) < values[positions]])

    def has_heard_from(self, lanes: Array, threads: slice) -> Array:
        """For each of these lanes, whether it knows of anything that some threads of its cluster did."""
        rows, row_of_each = np.unique(self._row_of[lanes], return_inverse=True)
        return np.asarray(self._rows[rows, threads].any(axis=1))[row_of_each]

    def release(self, lanes: Array, clock: Array, now: int) -> None:
        """Adds to a clock all that these lanes, of one cluster, know."""
        for row in self._distinct_rows(lanes):
            np.maximum(clock, self._rows[row], out=clock)
        np.maximum.at(clock, self.columns[:, lanes].ravel(), np.minimum(self.own[:, lanes], now).ravel())

    def acquire(self, lanes: Array, clock: Array) -> None:
        """These lanes learn all that a clock has."""
        for row, own_lanes in self._by_row(lanes):
            self._give_row(own_lanes, np.maximum(row, clock))

    def meet(self, lanes: Array, now: int) -> None:
        """These lanes learn all that each other knows."""
        clock = self.blank()
        self.release(lanes, clock, now)
        self._give_row(lanes, clock)

    def fence_proxy(self, lanes: Array, now: int) -> None:
        """The fence covers the lanes' own writes, and those that they know of."""
        self.own[Plane.FENCED, lanes] = now
        for row, own_lanes in self._by_row(lanes):
            planes = row[: self.first_mbarrier_column].reshape(len(Plane), -1)
            planes[Plane.FENCED] = np.maximum(planes[Plane.FENCED], planes[Plane.ORDINARY])
            self._give_row(own_lanes, row)

    def _distinct_rows(self, lanes: Array) -> set[int]:
        return set(self._row_of[lanes].tolist())

    def _by_row(self, lanes: Array) -> list[tuple[Array, Array]]:
        """A copy of each row that these lanes have, with its lanes."""
        rows = self._row_of[lanes]
        return [(self._rows[row].copy(), lanes[rows == row]) for row in sorted(self._distinct_rows(lanes))]

    def _give_row(self, lanes: Array, clock: Array) -> None:
        if self._row_count == len(self._rows):
            self._drop_unused_rows()
        self._rows[self._row_count] = clock
        self._row_of[lanes] = self._row_count
        self._row_count += 1

    def _drop_unused_rows(self) -> None:
        used, self._row_of = np.unique(self._row_of, return_inverse=True)
        kept = self._rows[used]
        if 3 * len(used) > len(self._rows):
            self._rows = np.zeros((4 * len(used), self.width), np.int32)
        self._rows[: len(used)] = kept
        self._row_count = len(used)
