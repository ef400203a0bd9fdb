"""Choose the blocks that stand for a whole grid."""

import itertools
import math

from oxide_analyzers.diagnostics import Dim3

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
"""The fractions of its multiples are spread more evenly than random numbers are."""
_SAMPLES_WITH_FIRST_ALONE = 4


def sample(grid: Dim3, cluster: Dim3, wanted: int) -> dict[int, int]:
    """About `wanted` blocks by their numbers, in whole clusters, each with how many it stands for.

    The blocks at the edges often do less than the others, so they stand only for each other.
    """
    clusters = [extent // per_cluster for extent, per_cluster in zip(grid, cluster, strict=True)]
    counts = _counts_by_axis(clusters, wanted / math.prod(cluster))
    strata_by_axis = [_strata(extent, count) for extent, count in zip(clusters, counts, strict=True)]
    weights = {}
    for index, cell in enumerate(itertools.product(*strata_by_axis)):
        chosen = [stratum[int(_place(index, axis) * len(stratum))] for axis, stratum in enumerate(cell)]
        members = (range(at * size, (at + 1) * size) for at, size in zip(chosen, cluster, strict=True))
        for x, y, z in itertools.product(*members):
            weights[(z * grid[1] + y) * grid[0] + x] = math.prod(len(stratum) for stratum in cell)
    return dict(sorted(weights.items()))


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
    inner_count = count - len(first) - 1
    bounds = [len(inner) * part // inner_count for part in range(inner_count + 1)]
    return [*first, *(inner[start:end] for start, end in itertools.pairwise(bounds)), range(extent - 1, extent)]
