"""The threads of a launch that terms are computed for. A grid may have billions, so only some blocks are taken."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import Term

ThreadValues = NDArray[np.float64] | np.float64
"""A value for each sampled thread, or one that they all have."""

# The block ids that are taken along each axis, besides the last.
_FEW_BLOCKS = (0, 1)
_MANY_BLOCKS = (0, 1, 2, 3, 4, 8, 16, 64, 256)
_SMALL_BLOCK = 256


@dataclass(frozen=True, slots=True)
class SampledThreads:
    """All the threads of some blocks. They are numbered block by block, and an array has an entry for each."""

    ids: Mapping[Term, ThreadValues]
    """The values of `threadIdx`, `blockIdx`, `blockDim` and `gridDim`."""
    blocks: tuple[Dim3, ...]
    block_shape: Dim3
    per_block: int

    @property
    def count(self) -> int:
        return len(self.blocks) * self.per_block

    def thread(self, number: int) -> Thread:
        block, rank = divmod(int(number), self.per_block)
        width, height, _ = self.block_shape
        return Thread(self.blocks[block], (rank % width, rank // width % height, rank // (width * height)))


@lru_cache(maxsize=64)
def sample_threads(grid: Dim3, block: Dim3) -> SampledThreads:
    blocks = _sample_blocks(grid, block)
    per_block = math.prod(block)
    rank = np.tile(np.arange(per_block), len(blocks))
    width, height, _ = block
    thread_ids = (rank % width, rank // width % height, rank // (width * height))
    block_ids = np.repeat(np.array(blocks), per_block, axis=0)

    ids: dict[Term, ThreadValues] = {}
    for axis in range(3):
        # An id that is 0 everywhere is kept as one number, which is faster to compute with.
        ids[terms.THREAD[axis]] = thread_ids[axis].astype(np.float64) if block[axis] > 1 else np.float64(0)
        ids[terms.BLOCK[axis]] = block_ids[:, axis].astype(np.float64) if grid[axis] > 1 else np.float64(0)
        ids[terms.BLOCK_SIZE[axis]] = np.float64(block[axis])
        ids[terms.GRID_SIZE[axis]] = np.float64(grid[axis])
    return SampledThreads(ids, blocks, block, per_block)


def _sample_blocks(grid: Dim3, block: Dim3) -> tuple[Dim3, ...]:
    """The first two and the last along each axis. A 1-D grid of small blocks can afford some in between."""
    is_1d = sum(extent > 1 for extent in grid) <= 1
    wanted = _MANY_BLOCKS if is_1d and math.prod(block) <= _SMALL_BLOCK else _FEW_BLOCKS
    along_x, along_y, along_z = (_ids_along_axis(wanted, extent) for extent in grid)
    return tuple((x, y, z) for z, y, x in itertools.product(along_z, along_y, along_x))


def _ids_along_axis(wanted: tuple[int, ...], extent: int) -> list[int]:
    last = extent - 1
    return [*(block_id for block_id in wanted if block_id < last), last]
