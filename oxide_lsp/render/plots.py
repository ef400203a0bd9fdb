"""An output made small enough for an editor to draw, as JSON. No extreme, NaN or unwritten element is lost in that.

What a user reads is sent as text, since a client's numbers may not hold a `u64`.
"""

import math
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch import arrays
from oxide_lsp.launch.expectations import ValueMismatch
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.render.run_summary import exact_text

# The bits of a cell's marks.
HAS_NAN = 1
HAS_UNWRITTEN = 2
HAS_INFINITY = 4

_MAX_LINE_POINTS = 1024
_MAX_HEAT_MAP_SIDE = 128
_TABLE_ROWS = 32
_MAX_TABLE_COLUMNS = 32
_FLAT_TABLE_COLUMNS = 8
# Values that differ by less than this share of their size would all get the same label on an axis.
_CLOSE = 0.01


def plots_of(result: RunResult) -> dict[str, Any]:
    """One for each output, by its name. Its `difference` is the plot of its errors, if it is not as expected."""
    description, outcome = result.launch.description, result.outcome
    differences = {mismatch.name: difference_of(mismatch) for mismatch in result.value_mismatches}
    return {
        name: plot_of(description, outcome, name) | {"difference": differences.get(name)} for name in outcome.outputs
    }


def plot_of(description: LaunchDescription, outcome: RunOutcome, name: str) -> dict[str, Any]:
    """A flat output is drawn as a line, and a matrix as a heat map. A struct is shown by its first field."""
    output = outcome.outputs[name]
    shape = description.shape_of(name, output)
    matrix = arrays.field_views(output)[0].reshape(-1, shape[-1]) if output.size else np.zeros((0, 0))
    if matrix.dtype.kind == "b":
        matrix = matrix.astype(np.uint8)
    is_unwritten = outcome.unwritten.get(name, np.zeros(matrix.size, bool)).reshape(matrix.shape)
    cells = _cells(matrix, is_unwritten, len(shape), interest=~np.isfinite(matrix))
    return cells | {"table": table_of(description, outcome, name)}


def difference_of(mismatch: ValueMismatch) -> dict[str, Any]:
    """The absolute error of each wrong element. A right one has zero, and one that should be finite may have NaN."""
    errors = mismatch.errors.reshape(-1, mismatch.shape[-1]).astype(np.float32 if _fits_f32(mismatch) else float)
    interest = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
    return _cells(errors, np.zeros(errors.shape, bool), len(mismatch.shape), interest)


def _fits_f32(mismatch: ValueMismatch) -> bool:
    """Then a label has no more digits than the output itself."""
    largest = mismatch.largest_absolute
    is_in_range = largest is None or largest.error <= float(np.finfo("f4").max)
    return mismatch.first.value.dtype in ("f2", "f4") and is_in_range


def _cells(matrix: Array, is_unwritten: Array, axes: int, interest: Array) -> dict[str, Any]:
    """Each cell stands for `step` rows and columns, and has the lowest and the highest of their written, finite values.

    A click on it goes to the first of its elements that has the most `interest`.
    """
    max_cells = _MAX_HEAT_MAP_SIDE if axes > 1 else _MAX_LINE_POINTS
    steps = [max(1, math.ceil(extent / max_cells)) for extent in matrix.shape]
    marks = _reduce_cells(np.logical_or, np.isnan(matrix), steps) * HAS_NAN
    marks |= _reduce_cells(np.logical_or, is_unwritten, steps) * HAS_UNWRITTEN
    marks |= _reduce_cells(np.logical_or, np.isinf(matrix), steps) * HAS_INFINITY

    is_drawn = np.isfinite(matrix) & ~is_unwritten
    has_value = _reduce_cells(np.logical_or, is_drawn, steps).ravel()
    drawn = matrix[is_drawn]
    least, most = (drawn.min(), drawn.max()) if drawn.size else np.zeros(2, matrix.dtype)
    low = _reduce_cells(np.minimum, np.where(is_drawn, matrix, most), steps).ravel()
    high = _reduce_cells(np.maximum, np.where(is_drawn, matrix, least), steps).ravel()

    above_least = None
    if 0 < most.item() - least.item() < _CLOSE * abs(least.item()):
        above_least = {"low": _numbers(low - least, has_value), "high": _numbers(high - least, has_value)}
    return {
        "shape": list(marks.shape),
        "step": steps,
        "low": _numbers(low, has_value),
        "high": _numbers(high, has_value),
        "marks": marks.ravel().tolist(),
        "labels": [_label(*cell) for cell in zip(low, high, has_value, strict=True)],
        "range": [exact_text(least), exact_text(most)] if drawn.size else [],
        "above_least": above_least,
        "elements": _most_interesting(interest, steps).ravel().tolist(),
    }


def _most_interesting(interest: Array, steps: list[int]) -> Array:
    """The flat index of one element for each cell."""
    rows, columns = interest.shape
    if not interest.any():  # most outputs are all finite
        first_of_rows = np.arange(0, rows, steps[0]) * columns
        return np.asarray(np.add.outer(first_of_rows, np.arange(0, columns, steps[1])))
    most = _reduce_cells(np.maximum, interest, steps)
    has_most = interest == most.repeat(steps[0], axis=0)[:rows].repeat(steps[1], axis=1)[:, :columns]
    indices = np.arange(interest.size).reshape(interest.shape)
    return _reduce_cells(np.minimum, np.where(has_most, indices, interest.size), steps)


def _reduce_cells(function: np.ufunc, matrix: Array, steps: list[int]) -> Array:
    """Folds each group of `steps` rows and columns into one value."""
    for axis in (1, 0):
        if steps[axis] > 1:
            starts = np.arange(0, matrix.shape[axis], steps[axis])
            matrix = function.reduceat(matrix, starts, axis)
    return matrix


def _numbers(cells: Array, has_value: Array) -> list[float | None]:
    listed = cells.astype(float).astype(object)
    listed[~has_value] = None
    return list(listed)


def _label(low: np.generic, high: np.generic, has_value: bool) -> str:
    if not has_value:
        return ""
    return exact_text(low) if low == high else f"{exact_text(low)} to {exact_text(high)}"


def table_of(description: LaunchDescription, outcome: RunOutcome, name: str, start: int = 0) -> dict[str, Any]:
    """The page of an output that has the element with the flat index `start`, as text. An unwritten element is null."""
    output = outcome.outputs[name]
    unwritten = outcome.unwritten.get(name)
    shape = description.shape_of(name, output)
    width = max(1, shape[-1]) if len(shape) > 1 else _FLAT_TABLE_COLUMNS
    elements = output.ravel()

    def cell(index: int) -> str | None:
        is_unwritten = unwritten is not None and unwritten[index]
        return None if is_unwritten else str(elements[index])

    row, column = divmod(max(0, min(start, elements.size - 1)), width)
    first_row = row - row % _TABLE_ROWS
    first_column = column - column % _MAX_TABLE_COLUMNS
    rows = []
    for row_start in range(0, elements.size, width)[first_row : first_row + _TABLE_ROWS]:
        indices = range(row_start, min(row_start + width, elements.size))
        rows.append([cell(index) for index in indices[first_column : first_column + _MAX_TABLE_COLUMNS]])

    def page_at(row: int, column: int) -> int | None:
        index = row * width + column
        return index if row >= 0 and 0 <= column < width and index < elements.size else None

    neighbours = {
        "up": page_at(first_row - _TABLE_ROWS, first_column),
        "down": page_at(first_row + _TABLE_ROWS, first_column),
        "left": page_at(first_row, first_column - _MAX_TABLE_COLUMNS),
        "right": page_at(first_row, first_column + _MAX_TABLE_COLUMNS),
    }
    return {"width": width, "row": first_row, "column": first_column, "rows": rows, "neighbours": neighbours}
