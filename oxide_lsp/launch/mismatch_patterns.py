"""What the wrong elements of an output have in common: where they are, and how they relate to the expected ones.

A pattern is claimed only if it covers every wrong element. It may cover a few right ones, which can be so by chance.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.launch import arrays

_MIN_SHARE_WRONG = 0.75
"""Of the elements that a place covers."""
_MIN_REPEATS = 3
_MAX_LISTED = 4
_MIN_EVIDENCE = 4
"""Any fewer wrong elements would fit some factor or shift by chance."""
_SHIFTS = (1, -1, 2, -2)
_FACTOR_TOLERANCE = 1e-4


# Where they are


@dataclass(frozen=True, slots=True)
class Consecutive:
    indices: range
    extent: int
    """Of the axis."""


@dataclass(frozen=True, slots=True)
class Periodic:
    """`length` consecutive indices from `first`, again after each `period`."""

    first: int
    length: int
    period: int


@dataclass(frozen=True, slots=True)
class Listed:
    indices: tuple[int, ...]


IndexSet = Consecutive | Periodic | Listed


@dataclass(frozen=True, slots=True)
class InElements:
    """By their flat indices."""

    elements: IndexSet


@dataclass(frozen=True, slots=True)
class InRowsAndColumns:
    """Where these rows cross these columns. None stands for all."""

    rows: IndexSet | None
    columns: IndexSet | None


@dataclass(frozen=True, slots=True)
class OutsideRectangle:
    """Along some edges, as when partial tiles or a border are mishandled."""

    rows: range
    columns: range


class Diagonal(Enum):
    ON = auto()
    ABOVE = auto()
    BELOW = auto()
    ON_OR_ABOVE = auto()
    ON_OR_BELOW = auto()


Place = InElements | InRowsAndColumns | OutsideRectangle | Diagonal


def place_of(is_wrong: Array) -> Place | None:
    """`is_wrong` has the output's shape. All axes but the last count as rows."""
    if np.count_nonzero(is_wrong) < 2:
        return None
    if is_wrong.ndim > 1 and 1 < is_wrong.shape[-1] < is_wrong.size:
        matrix = is_wrong.reshape(-1, is_wrong.shape[-1])
        if place := _rows_and_columns(matrix) or _outside_rectangle(matrix) or _by_diagonal(matrix):
            return place
    elements = _index_set(is_wrong.ravel())
    return InElements(elements) if isinstance(elements, Consecutive | Periodic) else None


def _is_mostly(wrong: int | np.intp, covered: int | np.intp) -> bool:
    return bool(wrong >= _MIN_SHARE_WRONG * covered)


def _index_set(is_wrong: Array) -> IndexSet | None:
    """None if they are everywhere, or scattered."""
    indices = np.flatnonzero(is_wrong)
    if periodic := _periodic(indices, len(is_wrong)):
        return periodic
    span = range(int(indices[0]), int(indices[-1]) + 1)
    is_whole_axis = len(span) == len(is_wrong)
    # Among scattered errors the few right elements at an end mean nothing, so a span with holes must be a short one.
    is_telling = len(indices) == len(span) or not _is_mostly(len(span), len(is_wrong))
    if not is_whole_axis and is_telling and _is_mostly(len(indices), len(span)):
        return Consecutive(span, len(is_wrong))
    if len(indices) <= _MAX_LISTED and len(indices) < len(is_wrong):
        return Listed(tuple(indices.tolist()))
    return None


def _periodic(indices: Array, extent: int) -> Periodic | None:
    """The period is the commonest distance from one run of wrong elements to the next."""
    run_starts = indices[np.diff(indices, prepend=-2) > 1]
    if len(run_starts) < _MIN_REPEATS:
        return None
    distances, counts = np.unique(np.diff(run_starts), return_counts=True)
    period = int(distances[counts.argmax()])
    is_hit = np.bincount(indices % period, minlength=period) > 0
    (firsts,) = np.nonzero(is_hit & ~np.roll(is_hit, 1))
    length = int(np.count_nonzero(is_hit))
    if len(firsts) != 1 or not _is_mostly(len(indices), math.floor(extent * length / period)):
        return None
    return Periodic(int(firsts[0]), length, period)


def _rows_and_columns(matrix: Array) -> InRowsAndColumns | None:
    in_rows = np.asarray(matrix.any(axis=1))
    in_columns = np.asarray(matrix.any(axis=0))
    if not _is_mostly(np.count_nonzero(matrix), np.count_nonzero(in_rows) * np.count_nonzero(in_columns)):
        return None
    rows = _index_set(in_rows)
    columns = _index_set(in_columns)
    return InRowsAndColumns(rows, columns) if rows or columns else None


def _outside_rectangle(matrix: Array) -> OutsideRectangle | None:
    """A row or a column that misses the rectangle is wrong nearly throughout, which one that crosses it is not."""
    rows = _span_of_least_wrong(matrix.mean(axis=1))
    columns = _span_of_least_wrong(matrix.mean(axis=0))
    inside = matrix[rows.start : rows.stop, columns.start : columns.stop]
    if inside.size < _MIN_EVIDENCE or inside.any():
        return None
    return OutsideRectangle(rows, columns) if _is_mostly(np.count_nonzero(matrix), matrix.size - inside.size) else None


def _span_of_least_wrong(share_wrong: Array) -> range:
    (indices,) = np.nonzero(share_wrong <= (share_wrong.min() + share_wrong.max()) / 2)
    return range(int(indices[0]), int(indices[-1]) + 1)


def _by_diagonal(matrix: Array) -> Diagonal | None:
    rows, columns = np.ogrid[: matrix.shape[0], : matrix.shape[1]]
    wrong = np.count_nonzero(matrix)
    if wrong < _MIN_EVIDENCE:
        return None
    comparisons = (np.equal, np.less, np.greater, np.less_equal, np.greater_equal)
    for diagonal, compare in zip(Diagonal, comparisons, strict=True):
        is_covered = compare(rows, columns)
        if not (matrix & ~is_covered).any() and _is_mostly(wrong, np.count_nonzero(is_covered)):
            return diagonal
    return None


# What they hold


@dataclass(frozen=True, slots=True)
class NeverWritten:
    pass


@dataclass(frozen=True, slots=True)
class Transposed:
    pass


@dataclass(frozen=True, slots=True)
class Shifted:
    distance: int
    """Each holds what is expected this many elements before it."""


@dataclass(frozen=True, slots=True)
class AllEqual:
    value: np.generic


@dataclass(frozen=True, slots=True)
class Scaled:
    factor: float


@dataclass(frozen=True, slots=True)
class Offset:
    excess: float


Relation = NeverWritten | Transposed | Shifted | AllEqual | Scaled | Offset


@dataclass(frozen=True, slots=True)
class Comparison:
    """The three arrays have one shape."""

    actual: Array
    expected: Array
    is_wrong: Array
    rtol: float
    atol: float

    def agree(self, actual: Array, expected: Array) -> bool:
        return not arrays.differing(actual, expected, self.rtol, self.atol).any()


def relation_of(comparison: Comparison, is_unwritten: Array | None) -> Relation | None:
    wrong = comparison.actual[comparison.is_wrong]
    if is_unwritten is not None and is_unwritten[comparison.is_wrong.ravel()].all():
        return NeverWritten()
    if len(wrong) >= 2 and _is_transposed(comparison):
        return Transposed()
    if len(wrong) < _MIN_EVIDENCE or wrong.dtype.names:
        return None
    if not arrays.differing(wrong, np.broadcast_to(wrong[0], wrong.shape)).any():
        return AllEqual(wrong[0])
    return _shift(comparison) or _factor_or_offset(comparison)


def _is_transposed(comparison: Comparison) -> bool:
    """Either of the two may be the one with the right shape. A flat output may be a square."""
    shape = comparison.actual.shape
    if len(shape) < 2:
        side = math.isqrt(comparison.actual.size)
        shape = (side, side)
    if math.prod(shape) != comparison.actual.size:
        return False
    actual = comparison.actual.reshape(shape)
    expected = comparison.expected.reshape(shape)
    return comparison.agree(actual, expected.swapaxes(-1, -2)) or comparison.agree(actual.swapaxes(-1, -2), expected)


def _shift(comparison: Comparison) -> Shifted | None:
    """By a few elements, or by a row. The elements that are shifted in, at the end of a row too, may be anything."""
    actual, expected = np.atleast_2d(comparison.actual, comparison.expected)
    for distance in _SHIFTS:
        if _is_shifted(comparison, actual, expected, distance):
            return Shifted(distance)
    for distance in (1, -1):
        if _is_shifted(comparison, actual.swapaxes(-1, -2), expected.swapaxes(-1, -2), distance):
            return Shifted(distance * actual.shape[-1])
    return None


def _is_shifted(comparison: Comparison, actual: Array, expected: Array, distance: int) -> bool:
    """Along the last axis."""
    later = slice(abs(distance), None)
    earlier = slice(None, -abs(distance))
    if distance < 0:
        later, earlier = earlier, later
    moved = actual[..., later]
    return moved.size >= _MIN_EVIDENCE and comparison.agree(moved, expected[..., earlier])


def _factor_or_offset(comparison: Comparison) -> Scaled | Offset | None:
    actual = comparison.actual[comparison.is_wrong].astype(float)
    expected = comparison.expected[comparison.is_wrong].astype(float)
    with np.errstate(all="ignore"):
        factors = actual / expected
        excesses = actual - expected
    if _are_alike(excesses, scale=abs(excesses[0])):
        return Offset(float(np.median(excesses)))
    # Factors near 1 are alike whatever the errors are, so it is their distance from 1 that must be.
    if _are_alike(factors, scale=min(abs(factors[0] - 1) * 100, abs(factors[0]))):
        return Scaled(float(np.median(factors)))
    return None


def _are_alike(numbers: Array, scale: float) -> bool:
    return bool(np.isfinite(numbers).all() and np.ptp(numbers) <= _FACTOR_TOLERANCE * scale)
