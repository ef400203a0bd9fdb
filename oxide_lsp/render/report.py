"""The result of a run, as JSON and as text."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.rules.wording import count, place, shape
from oxide_lsp.executors.outcome import RunOutcome, RunReport
from oxide_lsp.launch import values
from oxide_lsp.launch.prepared import LaunchDescription, LaunchDiagnostic, PreparedLaunch

_SHOWN, _SHOWN_RANGES, _MAX_RANGES, _SHOWN_LINES = 8, 4, 100, 40


def shape_of(about: LaunchDescription, name: str, value: Array) -> tuple[int, ...]:
    width = about.widths.get(name, 0)
    is_rows = value.ndim == 1 and 0 < width < value.size and value.size % width == 0
    return (value.size // width, width) if is_rows else value.shape


def summary(about: LaunchDescription, outcome: RunOutcome, name: str) -> dict[str, Any]:
    value, unwritten = outcome.outputs[name], outcome.unwritten.get(name)
    numbers = values.numbers(value)
    nans = int(np.count_nonzero(np.isnan(numbers))) if numbers.dtype.kind == "f" else 0
    ends = np.array([np.nanmin(numbers), np.nanmax(numbers)]) if nans < numbers.size else None
    low, high = (None, None) if ends is None else listed(ends)
    return {
        "type": "struct" if value.dtype.names else value.dtype.name,
        "fields": list(value.dtype.names or ()),
        "shape": list(shape_of(about, name, value)),
        "min": low,
        "max": high,
        "nan": nans,
        "unwritten": None if unwritten is None else int(np.count_nonzero(unwritten)),
        "unwritten_ranges": [] if unwritten is None else _ranges(unwritten),
    }


def _ranges(mask: Array) -> list[list[int]]:
    (edges,) = np.nonzero(np.diff(mask, prepend=False, append=False)) if mask.any() else (np.zeros(0, int),)
    return [[int(start), int(end)] for start, end in edges[: 2 * _MAX_RANGES].reshape(-1, 2)]


def listed(value: Array) -> list[Any]:
    """JSON has no NaN or infinity, so those are strings. A struct is the list of its fields."""
    if value.dtype.names:
        return [list(row) for row in zip(*map(listed, values.columns(value)), strict=True)]
    found: list[Any] = value.tolist()
    return found if np.isfinite(value).all() else [v if math.isfinite(v) else str(v) for v in found]


def timing(prepared: PreparedLaunch, outcome: RunOutcome) -> dict[str, Any] | None:
    """The bandwidth takes each buffer to pass once."""
    if not (times := outcome.milliseconds):
        return None
    moved = sum(prepared.values[part.name].nbytes for part in prepared.description.parts if part.is_buffer)
    median = statistics.median(times)
    return {
        "median_ms": median,
        "min_ms": min(times),
        "max_ms": max(times),
        "launches": len(times),
        "gigabytes_per_second": moved / max(median, 1e-6) / 1e6,
        "peak_gigabytes_per_second": outcome.device.peak / 1e9,
    }


def finding(about: LaunchDescription, report: RunReport) -> dict[str, Any]:
    first, *others = [about.source_of(line) for line in report.lines] or [None]
    return {
        "severity": "error" if report.is_error else "warning",
        "code": report.code,
        "message": report.message,
        "file": first and first[0],
        "line": first and first[1] + 1,
        "related": [{"file": path, "line": line + 1} for path, line in filter(None, others)],
        "threads": [{"block": list(one.block), "thread": list(one.thread)} for one in report.threads],
    }


def as_json(
    prepared: PreparedLaunch, outcome: RunOutcome, changes: Sequence[str] = (), most: int | None = None
) -> dict[str, Any]:
    """`most` cuts each output to its first elements."""
    about, time = prepared.description, timing(prepared, outcome)
    return {
        "kernel": about.signature.entry,
        "device": outcome.device.name,
        "on": "gpu" if outcome.device.is_gpu else "cpu",
        "compiler": about.compiler,
        "grid": list(about.grid),
        "block": list(about.block),
        "shared_bytes": about.shared_bytes,
        "args": about.arguments,
        "assumed": list(about.assumed),
        "objections": [
            {
                "severity": one.severity,
                "code": one.code,
                "message": one.message,
                "file": one.line[0],
                "line": one.line[1] + 1,
            }
            for one in about.objections
        ],
        "complete": outcome.is_complete,
        "findings": [finding(about, report) for report in outcome.reports],
        "printed": outcome.printed,
        "time_ms": time and time["median_ms"],
        "timing": time,
        "changes": list(changes),
        "outputs": {name: listed(value.ravel()[:most]) for name, value in outcome.outputs.items()},
        "summaries": {name: summary(about, outcome, name) for name in outcome.outputs},
    }


def has_errors(about: LaunchDescription, outcome: RunOutcome) -> bool:
    return any(one.is_error for one in outcome.reports) or any(one.severity == "error" for one in about.objections)


def duration(milliseconds: float) -> str:
    return f"{milliseconds * 1000:.1f} µs" if milliseconds < 1 else f"{milliseconds:.2f} ms"


def headline(about: LaunchDescription, outcome: RunOutcome) -> str:
    device, time = outcome.device, outcome.milliseconds and statistics.median(outcome.milliseconds)
    verb = "failed" if not outcome.is_complete else f"ran in {duration(time)}" if time else "ran"
    name = device.name + f", GPU {device.index} of {device.count}" * (device.count > 1)
    return f"{about.signature.entry} {verb} on {name} (grid {shape(about.grid)}, block {shape(about.block)})"


def objection(one: LaunchDiagnostic) -> str:
    return f"{one.severity}[{one.code}]: {place(*one.line)}: {one.message}"


def findings(about: LaunchDescription, reports: Sequence[RunReport]) -> list[str]:
    lines = []
    for report in reports:
        places = [place(*line) for number in report.lines if (line := about.source_of(number))]
        where = f"{' and '.join(dict.fromkeys(places))}: " if places else ""
        lines.append(f"{'error' if report.is_error else 'warning'}[{report.code}]: {where}{report.message}")
    return list(dict.fromkeys(lines))


def outputs(about: LaunchDescription, outcome: RunOutcome) -> list[str]:
    lines = []
    for name, value in outcome.outputs.items():
        facts = summary(about, outcome, name)
        first = ", ".join(str(element) for element in value.ravel()[:_SHOWN]) + ", ..." * (value.size > _SHOWN)
        words = [f"{'×'.join(map(str, facts['shape']))} elements"]
        words += [f"from {_short(facts['min'])} to {_short(facts['max'])}"] * (facts["min"] is not None)
        words += [f"{facts['nan']} NaN"] * bool(facts["nan"])
        lines.append(f"{name} = [{first}] ({', '.join(words)})")
        if facts["unwritten"]:
            spans = [f"{a}" if b == a + 1 else f"{a}..{b}" for a, b in facts["unwritten_ranges"]]
            where = ", ".join(spans[:_SHOWN_RANGES]) + ", ..." * (len(spans) > _SHOWN_RANGES)
            lines.append(f"no thread wrote {count(facts['unwritten'], 'element')} of {name}: {where}")
    return lines or ["it has no outputs"] * outcome.is_complete


def _short(number: object) -> str:
    return f"{number:.7g}" if isinstance(number, float) else str(number)


def as_text(prepared: PreparedLaunch, outcome: RunOutcome, changes: Sequence[str] = ()) -> str:
    about, printed = prepared.description, outcome.printed.splitlines()
    details = [*findings(about, outcome.reports), *outputs(about, outcome)]
    details += ["which elements were written is not known"] * bool(outcome.outputs.keys() - outcome.unwritten.keys())
    details += [f"printed: {line}" for line in printed[:_SHOWN_LINES]]
    details += [f"printed: and {count(len(printed) - _SHOWN_LINES, 'more line')}"] * (len(printed) > _SHOWN_LINES)
    if time := timing(prepared, outcome):
        speed, peak = time["gigabytes_per_second"], time["peak_gigabytes_per_second"]
        launches = count(time["launches"], "launch", "launches")
        details.append(f"time: {duration(time['min_ms'])} to {duration(time['max_ms'])} in {launches}")
        details.append(
            f"bandwidth: {speed:.1f} GB/s, if each buffer passes once"
            + (f": {speed / peak:.0%} of the peak" if peak else "")
        )
    details += [f"since the last run: {line}" for line in changes]
    details += [*(f"assumed: {line}" for line in about.assumed), f"compiler: {about.compiler}"]
    return "\n".join([headline(about, outcome), *(f"  {line}" for line in details)])


def sanitized(about: LaunchDescription, outcome: RunOutcome) -> list[str]:
    found, launch = findings(about, outcome.reports), f"grid {shape(about.grid)}, block {shape(about.block)}"
    verdict = f"compute-sanitizer found {count(len(found), 'fault') if found else 'nothing'}"
    return [
        f"{verdict} in this launch of {about.signature.entry} ({launch})",
        *found,
        *(f"assumed: {line}" for line in about.assumed),
    ]
