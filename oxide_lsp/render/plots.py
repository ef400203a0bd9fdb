"""An output made small enough for an editor to draw, as JSON. No extreme, NaN or unwritten element is lost in that."""

import math
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import LaunchDescription

# The bits of a cell's marks.
HAS_NAN = 1
HAS_UNWRITTEN = 2

_MAX_LINE_POINTS = 1024
_MAX_HEAT_MAP_SIDE = 128
_TABLE_ROWS = 32
_MAX_TABLE_COLUMNS = 32
_FLAT_TABLE_COLUMNS = 8


def plot_of(description: LaunchDescription, outcome: RunOutcome, name: str) -> dict[str, Any]:
    """A flat output is drawn as a line, and a matrix as a heat map. A struct is shown by its first field.

    Each cell stands for `step` rows and columns, and has the lowest and the highest of their written values.
    """
    output = outcome.outputs[name]
    unwritten = outcome.unwritten.get(name)
    shape = description.shape_of(name, output)
    is_matrix = len(shape) > 1
    matrix = arrays.field_views(output)[0].reshape(-1, shape[-1]) if output.size else np.zeros((0, 0))
    max_cells = _MAX_HEAT_MAP_SIDE if is_matrix else _MAX_LINE_POINTS
    steps = [max(1, math.ceil(extent / max_cells)) for extent in matrix.shape]

    is_nan = np.isnan(matrix)
    marks = _reduce_cells(np.logical_or, is_nan, steps) * HAS_NAN
    if unwritten is not None and unwritten.any():
        is_unwritten = unwritten.reshape(matrix.shape)
        marks |= _reduce_cells(np.logical_or, is_unwritten, steps) * HAS_UNWRITTEN
        matrix = np.where(is_unwritten, np.nan, matrix)  # `fmin` and `fmax` skip NaN

    return {
        "shape": list(marks.shape),
        "step": steps,
        "low": _finite_or_none(_reduce_cells(np.fmin, matrix, steps)),
        "high": _finite_or_none(_reduce_cells(np.fmax, matrix, steps)),
        "marks": marks.ravel().tolist(),
        "table": _table(output, unwritten, shape[-1] if is_matrix else _FLAT_TABLE_COLUMNS),
    }


def _reduce_cells(function: np.ufunc, matrix: Array, steps: list[int]) -> Array:
    """Folds each group of `steps` rows and columns into one value."""
    for axis in (1, 0):
        if steps[axis] > 1:
            starts = np.arange(0, matrix.shape[axis], steps[axis])
            matrix = function.reduceat(matrix, starts, axis)
    return matrix


def _finite_or_none(cells: Array) -> list[float | None]:
    numbers = cells.astype(float).ravel()
    listed = numbers.astype(object)
    listed[~np.isfinite(numbers)] = None
    return list(listed)


def _table(output: Array, unwritten: Array | None, width: int) -> dict[str, Any]:
    """The first columns of the first rows, as text. An unwritten element is null."""
    elements = output.ravel()

    def cell(index: int) -> str | None:
        is_unwritten = unwritten is not None and unwritten[index]
        return None if is_unwritten else str(elements[index])

    rows = []
    row_starts = range(0, elements.size, width or 1)
    for start in row_starts[:_TABLE_ROWS]:
        end = min(start + width, start + _MAX_TABLE_COLUMNS, elements.size)
        rows.append([cell(index) for index in range(start, end)])
    return {"width": width, "rows": rows}
