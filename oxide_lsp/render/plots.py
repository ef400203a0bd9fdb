"""An output made small enough to draw. No extreme, NaN or unwritten element is lost in that."""

from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import values
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.render import report

_POINTS, _CELLS = 1024, 128
_ROWS, _COLUMNS, _MOST_COLUMNS = 32, 8, 32
NAN, UNWRITTEN = 1, 2


def reduced(about: LaunchDescription, outcome: RunOutcome, name: str) -> dict[str, Any]:
    """Each cell stands for `step` rows and columns. A struct is shown by its first field."""
    value = outcome.outputs[name]
    *rows, width = report.shape_of(about, name, value)
    grid = values.columns(value)[0].reshape(-1, width) if value.size else np.zeros((0, 0))
    steps = [max(1, -(-extent // (_CELLS if rows else _POINTS))) for extent in grid.shape]

    def gathered(function: np.ufunc, cells: Array) -> Array:
        for axis in (1, 0):
            if steps[axis] > 1:
                cells = function.reduceat(cells, np.arange(0, grid.shape[axis], steps[axis]), axis)
        return cells

    marks, written = gathered(np.logical_or, grid != grid) * NAN, grid
    if (unwritten := outcome.unwritten.get(name)) is not None and unwritten.any():
        marks |= gathered(np.logical_or, unwritten.reshape(grid.shape)) * UNWRITTEN
        written = np.where(unwritten.reshape(grid.shape), np.nan, grid)
    low, high = (gathered(function, written).astype(float) for function in (np.fmin, np.fmax))
    lows, highs = (np.where(np.isfinite(ends), ends, None).ravel().tolist() for ends in (low, high))  # type: ignore[call-overload,unused-ignore]
    return {
        "shape": list(low.shape),
        "step": steps,
        "low": lows,
        "high": highs,
        "marks": marks.ravel().tolist(),
        "table": _table(value, unwritten, width if rows else _COLUMNS),
    }


def _table(value: Array, unwritten: Array | None, width: int) -> dict[str, Any]:
    """The first columns of the first rows, as text. An unwritten element is null."""
    flat, starts = value.ravel(), range(0, value.size, width or 1)[:_ROWS]
    rows = (range(start, min(start + min(width, _MOST_COLUMNS), value.size)) for start in starts)
    cells = [[None if unwritten is not None and unwritten[at] else str(flat[at]) for at in row] for row in rows]
    return {"width": width, "rows": cells}
