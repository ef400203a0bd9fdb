"""Choose the blocks that stand for a whole grid."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.datatypes import Array

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
"""The fractions of its multiples are spread more evenly than random numbers are."""
_SAMPLES_WITH_FIRST_ALONE = 4
_SHARP_CHANGE = 0.2
_TOLERATED_DOUBT = 0.01
_FINER_STRATA = 8


@dataclass(frozen=True, slots=True)
class Strata:
    """Each axis of a grid of clusters is cut into ranges. One cluster stands for each box that these make."""

    grid: Dim3
    cluster: Dim3
    by_axis: tuple[list[range], ...]

    @property
    def block_count(self) -> int:
        return math.prod(map(len, self.by_axis)) * math.prod(self.cluster)

    def weights(self) -> dict[int, int]:
        """The blocks to run by their numbers, each with how many it stands for."""
        return dict(sorted((block, math.prod(map(len, box))) for box, blocks in self._boxes() for block in blocks))

    def refined(self, work_of_block: Mapping[int, float]) -> "Strata":
        """With finer strata where the work changes sharply along an axis."""
        work = np.array([sum(work_of_block[block] for block in blocks) for _, blocks in self._boxes()])
        work = work.reshape([len(strata) for strata in self.by_axis])
        by_axis = []
        for axis, strata in enumerate(self.by_axis):
            profile = np.moveaxis(work, axis, 0).reshape(len(strata), -1).max(axis=1)
            by_axis.append(_split_at_sharpest_change(strata, profile))
        return replace(self, by_axis=tuple(by_axis))

    def _boxes(self) -> Iterator[tuple[tuple[range, ...], list[int]]]:
        """Each with the blocks that stand for it."""
        width, height, _ = self.grid
        for index, box in enumerate(itertools.product(*self.by_axis)):
            chosen = [stratum[int(_place(index, axis) * len(stratum))] for axis, stratum in enumerate(box)]
            members = (range(at * size, (at + 1) * size) for at, size in zip(chosen, self.cluster, strict=True))
            yield box, [(z * height + y) * width + x for x, y, z in itertools.product(*members)]


def even_strata(grid: Dim3, cluster: Dim3, wanted: int) -> Strata:
    """For about `wanted` blocks. Those at the edges often do less than the rest, so they stand only for each other."""
    clusters = [extent // per_cluster for extent, per_cluster in zip(grid, cluster, strict=True)]
    counts = _counts_by_axis(clusters, wanted / math.prod(cluster))
    return Strata(grid, cluster, tuple(map(_strata, clusters, counts)))


def _split_at_sharpest_change(strata: list[range], work: Array) -> list[range]:
    """A change at the last block is no surprise, and it is known where that lies."""
    changes = np.abs(np.diff(work[:-1]))
    if len(changes) == 0:
        return strata
    at = int(changes.argmax())
    before, after = strata[at : at + 2]
    doubtful_work = changes[at] * (len(before) + len(after) - 2)
    is_sharp = changes[at] > _SHARP_CHANGE * work.max()
    work_beyond_idling = (work - work.min()) @ [len(stratum) for stratum in strata]
    if not is_sharp or doubtful_work <= _TOLERATED_DOUBT * work_beyond_idling:
        return strata
    return [*strata[:at], *_cut(before, _FINER_STRATA), *_cut(after, _FINER_STRATA), *strata[at + 2 :]]


def _cut(whole: range, count: int) -> list[range]:
    bounds = [len(whole) * part // count for part in range(count + 1)]
    return [whole[start:end] for start, end in itertools.pairwise(bounds) if start < end]


def _place(index: int, axis: int) -> float:
    """From 0 to 1. Neighbours mirror each other, so that work which grows steadily along an axis comes out right."""
    place = (0.4 + (index // 2 + 1) * GOLDEN_RATIO ** (axis + 1)) % 1
    return 1 - place if index % 2 else place


def _counts_by_axis(grid: list[int], wanted: float) -> list[int]:
    counts = [1, 1, 1]
    left = wanted
    shortest_first = sorted(range(3), key=grid.__getitem__)
    for done, axis in enumerate(shortest_first):
        fair_share = round(left ** (1 / (3 - done)))
        counts[axis] = min(grid[axis], max(2, fair_share))
        left /= counts[axis]
    return counts


def _strata(extent: int, count: int) -> list[range]:
    if count >= extent:
        return [range(index, index + 1) for index in range(extent)]
    first = [range(1)] if count >= _SAMPLES_WITH_FIRST_ALONE else []
    inner = range(len(first), extent - 1)
    return [*first, *_cut(inner, count - len(first) - 1), range(extent - 1, extent)]
