"""Remember who touched each piece of memory, and find the accesses that nothing orders.

Two accesses are ordered by a barrier of their block, by any synchronising operation of their warp,
or by a fence or release in the first one's block with an atomic read in the second's. The last two
are wider than PTX's rules, so a race may be missed and none is made up.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array

_NOBODY = -1


class Clocks:
    """When each block and each warp last synchronised. Time counts memory accesses."""

    def __init__(self, blocks: int, threads: int) -> None:
        self.now, self.threads, self._warps = 1, threads, -(-threads // WARP)
        self.barrier, self.release, self.acquire = (np.zeros(blocks, np.int32) for _ in range(3))
        self.warp = np.zeros(blocks * self._warps, np.int32)

    def warp_of(self, numbers: Array) -> Array:
        return np.asarray(numbers // self.threads * self._warps + numbers % self.threads // WARP)

    def tick(self) -> int:
        self.now += 1
        return self.now

    def orders(self, earlier: Array, time: Array, later: Array) -> Array:
        first, second = earlier // self.threads, later // self.threads
        in_block = (first == second) & (self.barrier[second] > time)
        in_warp = (self.warp_of(earlier) == self.warp_of(later)) & (self.warp[self.warp_of(later)] > time)
        return np.asarray(in_block | in_warp | ((self.release[first] >= time) & (self.acquire[second] >= time)))


@dataclass(frozen=True, slots=True)
class Access:
    units: Array
    threads: Array
    line: int
    is_atomic: bool


@dataclass(frozen=True, slots=True)
class Race:
    position: int
    """Among the threads of the later access."""
    other: int
    line: int
    wrote: bool


class _Record:
    """One earlier access of each unit."""

    def __init__(self, units: int) -> None:
        self.thread = np.full(units, _NOBODY, np.int32)
        self.time, self.line = np.zeros(units, np.int32), np.zeros(units, np.int32)
        """A line is negative for an atomic access."""

    def put(self, units: Array, threads: Array, time: Array | int, line: Array | int) -> None:
        self.thread[units], self.time[units], self.line[units] = threads, time, line


class Shadow:
    """The last write of each unit, and its last reads by two different threads."""

    def __init__(self, units: int, clocks: Clocks) -> None:
        self._units, self._clocks = units, clocks
        self._write = _Record(units)
        self._reads: list[_Record] = []

    @property
    def written(self) -> Array:
        return np.asarray(self._write.thread != _NOBODY)

    def is_unwritten(self, units: Array) -> Array:
        return np.asarray(self._write.thread[units] == _NOBODY)

    def read(self, access: Access) -> Iterator[Race]:
        yield from self._against(self._write, access, None)
        last, other = self._reads = self._reads or [_Record(self._units), _Record(self._units)]
        units, threads, stamp = access.units, access.threads, self._stamp(access)
        moved = units[(last.thread[units] != threads) & (last.thread[units] != _NOBODY)]
        other.put(moved, last.thread[moved], last.time[moved], last.line[moved])
        last.put(units, threads, *stamp)
        crowded = last.thread[units] != threads
        other.put(units[crowded], threads[crowded], *stamp)

    def write(self, access: Access, changes: Array, is_overwritten: Array) -> Iterator[Race]:
        """A write that changes nothing can only lose to one of the same value, which is harmless."""
        for record in (self._write, *self._reads):
            yield from self._against(record, access, changes)
        self._write.put(access.units, access.threads, *self._stamp(access))
        if not access.is_atomic and is_overwritten.any():
            position = int(is_overwritten.argmax())
            yield Race(position, int(self._write.thread[access.units[position]]), access.line, wrote=True)

    def _stamp(self, access: Access) -> tuple[int, int]:
        return self._clocks.now, ~access.line if access.is_atomic else access.line

    def _against(self, record: _Record, access: Access, matters: Array | None) -> Iterator[Race]:
        others = record.thread[access.units]
        rival = (others != access.threads) & (others != _NOBODY)
        (positions,) = np.nonzero(rival if matters is None else rival & matters)
        units = access.units[positions]
        racing = ~self._clocks.orders(others[positions], record.time[units], access.threads[positions])
        racing &= record.line[units] >= 0 if access.is_atomic else True
        if racing.any():
            position = int(positions[racing.argmax()])
            line = int(record.line[access.units[position]])
            yield Race(position, int(others[position]), max(line, ~line), record is self._write)
