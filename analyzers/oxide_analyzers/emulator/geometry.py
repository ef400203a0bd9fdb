"""How the emulator numbers threads.

A thread's *number* counts through all the blocks that run, block by block. They run a *batch* at a time, and
a thread's *lane* is its index in the batch's arrays. Its position in its warp is its *lane id*.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import Array

MAX_THREADS = 2**28


@dataclass(frozen=True)
class LaunchGeometry:
    grid: Dim3
    block: Dim3
    only_blocks: tuple[int, ...] | None = None
    """Where in the grid each block that runs is, if not all do. The others get no numbers."""
    cluster: Dim3 = (1, 1, 1)
    """In blocks. Those of one cluster have consecutive numbers, in the order of their ranks."""

    @cached_property
    def blocks_per_cluster(self) -> int:
        return math.prod(self.cluster)

    @cached_property
    def block_count(self) -> int:
        """Of those that run."""
        return math.prod(self.grid) if self.only_blocks is None else len(self.only_blocks)

    def index_in_grid(self, blocks: Array) -> Array:
        return blocks if self.only_blocks is None else np.array(self.only_blocks)[blocks]

    @cached_property
    def threads_per_block(self) -> int:
        return math.prod(self.block)

    @cached_property
    def warps_per_block(self) -> int:
        return -(-self.threads_per_block // WARP)

    def block_of(self, numbers: Array) -> Array:
        return numbers // self.threads_per_block

    def block_with_rank(self, numbers: Array, ranks: Array | int) -> Array:
        """In the cluster of each of these threads."""
        blocks = self.block_of(numbers)
        return np.asarray(blocks - blocks % self.blocks_per_cluster + ranks)

    def warp_of(self, numbers: Array) -> Array:
        """Warps are counted through the whole grid too."""
        blocks = self.block_of(numbers)
        in_block = numbers - blocks * self.threads_per_block
        return np.asarray(blocks * self.warps_per_block + in_block // WARP)

    def thread(self, number: int) -> Thread:
        block, in_block = divmod(int(number), self.threads_per_block)
        index = block if self.only_blocks is None else self.only_blocks[block]
        return Thread(_coordinates(index, self.grid), _coordinates(in_block, self.block))


def whole_clusters(grid: Dim3, cluster: Dim3, blocks: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """The places in the grid of all the blocks that share a cluster with these, cluster by cluster."""
    if cluster == (1, 1, 1):
        return blocks
    shape = grid[::-1]
    coordinates = np.array(np.unravel_index(np.arange(math.prod(grid)) if blocks is None else blocks, shape))
    corners = np.ravel_multi_index(tuple(coordinates - coordinates % np.array(cluster[::-1])[:, None]), shape)
    within = np.ravel_multi_index(tuple(np.indices(cluster[::-1])), shape)
    return tuple(np.add.outer(np.unique(corners), within).ravel().tolist())


def _coordinates(index: int, shape: Dim3) -> Dim3:
    rest, x = divmod(index, shape[0])
    z, y = divmod(rest, shape[1])
    return x, y, z


@dataclass(frozen=True)
class Batch:
    """Consecutive blocks that run together, with a lane for each of their threads."""

    geometry: LaunchGeometry
    first_block: int
    block_count: int

    @cached_property
    def first_thread(self) -> int:
        """Added to a lane, it gives the thread's number."""
        return self.first_block * self.geometry.threads_per_block

    @cached_property
    def lanes(self) -> Array:
        return np.arange(self.block_count * self.geometry.threads_per_block)

    @cached_property
    def index_in_block(self) -> Array:
        """For each lane."""
        return np.tile(np.arange(self.geometry.threads_per_block), self.block_count)

    @cached_property
    def lane_ids(self) -> Array:
        """For each lane."""
        return self.index_in_block % WARP

    @cached_property
    def warps(self) -> Array:
        """For each lane, its warp, counted from the batch's first."""
        return self.geometry.warp_of(self.lanes)

    @property
    def warp_count(self) -> int:
        return self.block_count * self.geometry.warps_per_block

    def thread(self, lane: int) -> Thread:
        return self.geometry.thread(self.first_thread + int(lane))
