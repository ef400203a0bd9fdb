"""One expression in all the threads of a block, as a table and a heat map: in JSON for an editor, and as text."""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.inspection import ThreadSummary, ThreadView, Whereabouts
from oxide_analyzers.diagnostics import Dim3, Thread, position
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.rules.wording import count
from oxide_lsp.render import async_findings, debug_values
from oxide_lsp.render.debug_stops import describe_place

_SHADES = "▁▂▃▄▅▆▇█"
_NO_VALUE = "-"
_EXITED = "x"
_ELSEWHERE = "·"
_NOT_FINITE = "!"
_NUMBERS_IN_A_CELL = 4
_PATHS = {Whereabouts.SAME_PATH: "here", Whereabouts.OTHER_PATH: "elsewhere", Whereabouts.EXITED: "exited"}


@dataclass(frozen=True, slots=True)
class _Cell:
    summary: ThreadSummary
    text: str | None
    number: float | None
    """What the heat map draws. A thread on another path has none."""


class BlockTable:
    def __init__(self, expression: str, summaries: Sequence[ThreadSummary], focus: Thread, shapes: tuple[Dim3, Dim3]):
        """`shapes` are those of the grid and of a block."""
        self._expression = expression
        self._focus = focus
        self._grid, self._block = shapes
        self._cells = [_cell(summary) for summary in summaries]
        self._is_flat = self._block[1:] == (1, 1)
        self._columns = min(self._block[0], WARP) if self._is_flat else self._block[0]
        """A flat block has a row for each warp."""
        finite = [cell for cell in self._cells if cell.number is not None and math.isfinite(cell.number)]
        self._lowest = min(finite, key=lambda cell: cell.number or 0, default=None)
        self._highest = max(finite, key=lambda cell: cell.number or 0, default=None)

    @property
    def title(self) -> str:
        title = f"{self._expression} in block {position(self._focus.block, self._grid)}"
        if self._lowest is None or self._highest is None:
            return title
        if self._lowest.text == self._highest.text:
            return title
        return f"{title}, from {self._lowest.text} to {self._highest.text}"

    def as_json(self) -> dict[str, Any]:
        cells = [
            {
                "thread": asdict(cell.summary.thread),
                "name": f"thread {position(cell.summary.thread.thread, self._block)}",
                "path": _PATHS[cell.summary.whereabouts],
                "place": describe_place(cell.summary.place) if cell.summary.place else None,
                "value": cell.text,
                "heat": self._heat(cell),
                "is_focus": cell.summary.thread == self._focus,
            }
            for cell in self._cells
        ]
        labels = self._row_labels(self._columns)
        rows = [{"label": label, "cells": cells[start : start + self._columns]} for start, label in labels.items()]
        return {"title": self.title, "rows": rows, "paths": whereabouts_lines([cell.summary for cell in self._cells])}

    def as_lines(self, width: int) -> list[str]:
        return [self.title, *self._table_lines(width), *self._heat_map_lines(), *self._legend()]

    def _table_lines(self, width: int) -> list[str]:
        """If it would be wider than `width`, a flat block gets shorter rows, and any other is cut into several."""
        texts = [_cell_text(cell) for cell in self._cells]
        label_width = max(map(len, self._row_labels(1).values()))
        cell_width = max(len(str(self._columns - 1)), *map(len, texts)) + 1
        fitting = max(1, (width - label_width) // cell_width)
        columns_at_once = 2 ** int(math.log2(fitting)) if fitting < self._columns else self._columns
        row_length = columns_at_once if self._is_flat else self._columns

        lines = []
        for first in range(0, row_length, columns_at_once):
            columns = range(first, min(first + columns_at_once, row_length))
            lines.append(" " * label_width + "".join(f"{column:>{cell_width}}" for column in columns))
            for start, label in self._row_labels(row_length).items():
                row = texts[start + columns.start : start + columns.stop]
                lines.append(f"{label:>{label_width}}" + "".join(f"{text:>{cell_width}}" for text in row))
        return lines

    def _heat_map_lines(self) -> list[str]:
        if all(cell.number is None for cell in self._cells):
            return []
        labels = self._row_labels(self._columns)
        label_width = max(map(len, labels.values()))
        lines = [""]
        for start, label in labels.items():
            shades = "".join(2 * self._shade(cell) for cell in self._cells[start : start + self._columns])
            lines.append(f"{label:>{label_width}} {shades}")
        return lines

    def _legend(self) -> list[str]:
        summaries = [cell.summary for cell in self._cells]
        if all(summary.whereabouts is Whereabouts.SAME_PATH for summary in summaries):
            return []
        marks = f"(value), {_ELSEWHERE}: on another path; {_EXITED}: has exited; {_NO_VALUE}: has no such value"
        return [marks, *whereabouts_lines(summaries)]

    def _row_labels(self, row_length: int) -> dict[int, str]:
        """By the index of each row's first cell."""
        labels = {}
        for start in range(0, len(self._cells), row_length):
            x, y, z = self._cells[start].summary.thread.thread
            if self._block[2] > 1:
                labels[start] = f"y={y} z={z}"
            else:
                labels[start] = f"{x}+" if self._is_flat else f"y={y}"
        return labels

    def _heat(self, cell: _Cell) -> float | None:
        """From 0 for the lowest to 1 for the highest."""
        if cell.number is None or not math.isfinite(cell.number) or self._lowest is None or self._highest is None:
            return None
        # Halved, so that the distance between two finite numbers is finite.
        low = (self._lowest.number or 0) / 2
        high = (self._highest.number or 0) / 2
        return (cell.number / 2 - low) / (high - low) if high > low else 0.0

    def _shade(self, cell: _Cell) -> str:
        if cell.summary.whereabouts is not Whereabouts.SAME_PATH:
            return _EXITED if cell.summary.whereabouts is Whereabouts.EXITED else _ELSEWHERE
        heat = self._heat(cell)
        if heat is None:
            return _NO_VALUE if cell.number is None else _NOT_FINITE
        return _SHADES[round(heat * (len(_SHADES) - 1))]


def in_flight_lines(view: ThreadView) -> list[str]:
    """A thread's asynchronous operations, those that others have issued for it, and its block's mbarriers."""
    lines = []
    for issuer, operation in view.in_flight():
        line = async_findings.describe_operation(operation)
        if issuer != view.thread:
            line += f", issued by thread {position(issuer.thread, view.state.launch.block)}"
        lines.append(line)
    return [*lines, *map(async_findings.describe_mbarrier, view.mbarriers())]


def whereabouts_lines(summaries: Sequence[ThreadSummary]) -> list[str]:
    """How many threads are where."""
    groups = Counter(_where(summary) for summary in summaries)
    return [f"{count(number, 'thread')} {where}" for where, number in groups.items()]


def _where(summary: ThreadSummary) -> str:
    if summary.whereabouts is Whereabouts.EXITED:
        return "exited"
    place = f"at {describe_place(summary.place)}" if summary.place else "about to exit"
    return f"here, {place}" if summary.whereabouts is Whereabouts.SAME_PATH else f"on another path, {place}"


def _cell(summary: ThreadSummary) -> _Cell:
    value = summary.value
    if value is None:
        return _Cell(summary, None, None)
    number = None
    if summary.whereabouts is Whereabouts.SAME_PATH:
        with contextlib.suppress(DebugError):
            number = float(value.as_number().numbers()[0])
    return _Cell(summary, debug_values.describe(value, _NUMBERS_IN_A_CELL), number)


def _cell_text(cell: _Cell) -> str:
    if cell.summary.whereabouts is Whereabouts.EXITED:
        return _EXITED
    if cell.summary.whereabouts is Whereabouts.OTHER_PATH:
        return _ELSEWHERE if cell.text is None else f"({cell.text})"
    return _NO_VALUE if cell.text is None else cell.text
