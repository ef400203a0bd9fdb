"""Which earlier accesses are ordered before a thread's next one.

Two accesses are ordered by a barrier of their block, by any synchronising operation of their warp,
or by a fence or release in the first one's block with an atomic read in the second's. The last two
are wider than PTX's rules, so a race may be missed and none is made up.
"""

import numpy as np

from oxide_analyzers.emulator.geometry import LaunchGeometry
from oxide_analyzers.ptx.datatypes import Array


class HappensBefore:
    """Threads go by their numbers in the grid. Time counts memory accesses, from 1."""

    def __init__(self, geometry: LaunchGeometry) -> None:
        self._geometry = geometry
        self.now = 0
        """The time of the latest access."""
        # For each block or warp, the time of the latest access before it last did this.
        self._block_barrier = np.zeros(geometry.block_count, np.int64)
        self._release = np.zeros(geometry.block_count, np.int64)
        self._acquire = np.zeros(geometry.block_count, np.int64)
        self._warp_sync = np.zeros(geometry.block_count * geometry.warps_per_block, np.int64)

    def pass_block_barrier(self, threads: Array) -> None:
        self._block_barrier[self._geometry.block_of(threads)] = self.now

    def synchronize_warps(self, threads: Array) -> None:
        self._warp_sync[self._geometry.warp_of(threads)] = self.now

    def release(self, threads: Array) -> None:
        self._release[self._geometry.block_of(threads)] = self.now

    def acquire(self, threads: Array) -> None:
        self._acquire[self._geometry.block_of(threads)] = self.now

    def is_ordered(self, earlier_threads: Array, times: Array, later_threads: Array) -> Array:
        """For each pair, whether the earlier thread's access at that time is before what the later does now."""
        earlier_blocks = self._geometry.block_of(earlier_threads)
        later_blocks = self._geometry.block_of(later_threads)
        by_barrier: Array = (earlier_blocks == later_blocks) & (self._block_barrier[later_blocks] >= times)
        if by_barrier.all():
            return by_barrier
        later_warps = self._geometry.warp_of(later_threads)
        by_warp = (self._geometry.warp_of(earlier_threads) == later_warps) & (self._warp_sync[later_warps] >= times)
        by_flag = (self._release[earlier_blocks] >= times) & (self._acquire[later_blocks] >= times)
        return np.asarray(by_barrier | by_warp | by_flag)
