"""The few figures that stand for a run's outputs and times, in its text and in its JSON."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch

_MAX_UNWRITTEN_RANGES = 100
_SHORTEST_MS = 1e-6
_GIGABYTE = 1e9


@dataclass(frozen=True, slots=True)
class OutputSummary:
    shape: tuple[int, ...]
    minimum: np.generic | None
    maximum: np.generic | None
    """These two have the output's own type. They ignore NaN, and are None if there is nothing else."""
    nan_count: int
    infinite_count: int
    unwritten_count: int | None
    """None if it is not known which elements were written."""
    unwritten_ranges: list[range]
    """The first of them."""


@dataclass(frozen=True, slots=True)
class RunTiming:
    median_ms: float
    min_ms: float
    max_ms: float
    launches: int
    gigabytes_per_second: float
    """If each buffer is moved exactly once."""
    peak_gigabytes_per_second: float


def summarize_output(description: LaunchDescription, outcome: RunOutcome, name: str) -> OutputSummary:
    output = outcome.outputs[name]
    nan_count = 0
    infinite_count = 0
    extremes = []
    for numbers in arrays.field_views(output):  # no common type holds both a `u64` and a float
        nans = int(np.count_nonzero(np.isnan(numbers)))
        nan_count += nans
        infinite_count += int(np.count_nonzero(np.isinf(numbers)))
        if nans < numbers.size:
            extremes += [np.nanmin(numbers), np.nanmax(numbers)]
    minimum = min(extremes, key=lambda number: number.item(), default=None)
    maximum = max(extremes, key=lambda number: number.item(), default=None)

    unwritten_count = None
    unwritten_ranges = []
    if name in outcome.unwritten:
        unwritten_count = int(np.count_nonzero(outcome.unwritten[name]))
    if unwritten_count:
        unwritten_ranges = _true_ranges(outcome.unwritten[name])
    shape = description.shape_of(name, output)
    return OutputSummary(shape, minimum, maximum, nan_count, infinite_count, unwritten_count, unwritten_ranges)


def exact_text(number: np.generic) -> str:
    """The fewest digits that tell a number from every other of its type."""
    return str(number).lower().removesuffix(".0")


def _true_ranges(mask: Array) -> list[range]:
    (edges,) = np.nonzero(np.diff(mask, prepend=False, append=False))
    starts_and_ends = edges.reshape(-1, 2)[:_MAX_UNWRITTEN_RANGES]
    return [range(start, end) for start, end in starts_and_ends.tolist()]


def summarize_timing(launch: PreparedLaunch, outcome: RunOutcome) -> RunTiming | None:
    """None if the executor takes no times."""
    median_ms = outcome.median_ms
    if median_ms is None:
        return None
    moved_bytes = sum(launch.values[buffer.name].nbytes for buffer in launch.description.buffers)
    seconds = max(median_ms, _SHORTEST_MS) / 1000
    return RunTiming(
        median_ms=median_ms,
        min_ms=min(outcome.milliseconds),
        max_ms=max(outcome.milliseconds),
        launches=len(outcome.milliseconds),
        gigabytes_per_second=moved_bytes / seconds / _GIGABYTE,
        peak_gigabytes_per_second=outcome.device.peak_bandwidth / _GIGABYTE,
    )
