"""A profile beside its prediction, as text and as JSON."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from oxide_analyzers.cost.counters import Counters
from oxide_analyzers.rules.wording import file_and_line, shape
from oxide_analyzers.text import Source
from oxide_lsp.executors.profiles import MEASURED_COUNTERS, MeasuredCode
from oxide_lsp.render import costs, run_text
from oxide_lsp.render.tuning import measured_duration
from oxide_lsp.tuning.profiled import ProfiledLaunch, ProfiledLine

# By Nsight Compute's names for the states of a warp.
_STALLS = {
    "long_sb": "waiting for global or local memory",
    "short_sb": "waiting for shared memory or a special function",
    "lg": "the queue for global memory is full",
    "mio": "the queue for shared memory is full",
    "tex": "the queue for textures is full",
    "math": "the arithmetic pipe is busy",
    "barrier": "waiting at a barrier",
    "membar": "waiting at a fence",
    "gmma": "waiting for wgmma",
    "wait": "waiting for the last instruction",
    "branch_resolving": "waiting for a branch",
    "no_inst": "waiting for instructions to be fetched",
    "imc": "waiting for constant memory",
    "drain": "waiting for its last stores",
    "dispatch": "waiting for the dispatcher",
    "sleep": "asleep",
    "not_selected": "ready while another warp issues",
    "selected": "issuing",
}
_SMALLEST_SHOWN_SHARE = 0.01
_SMALLEST_SHOWN_STALL = 0.15
_CODE_COLUMNS = 90
_FEWEST_TELLING_SAMPLES = 200


def headline(profiled: ProfiledLaunch) -> str:
    profile = profiled.profile
    duration = measured_duration(profile.metrics.microseconds)
    text = f"{profiled.description.title}: {duration} under Nsight Compute on {profile.device_name}"
    if profiled.estimated_microseconds is not None:
        text += f" (estimated ≈ {costs.duration(profiled.estimated_microseconds)})"
    return text


def summary(profiled: ProfiledLaunch) -> list[str]:
    """What is said of the whole launch, under the headline."""
    description, metrics, total = profiled.description, profiled.profile.metrics, profiled.profile.total
    arguments = " ".join(f"{name}={text}" for name, text in description.arguments.items())
    shares = {
        "occupancy {:.0%}": metrics.occupancy,
        "compute at {:.0%} of its peak": metrics.compute_throughput,
        "memory at {:.0%} of its peak": metrics.memory_throughput,
    }
    figures = [f"{metrics.registers} registers", *(text.format(share) for text, share in shares.items() if share)]
    lines = [f"grid {shape(description.grid)}, block {shape(description.block)}: {arguments}", ", ".join(figures)]
    lines += _counters(total.counters, profiled.predicted_totals)
    lines += _stalls(total)
    if total.samples < _FEWEST_TELLING_SAMPLES:
        lines.append(
            f"note: with only {total.samples} samples, the shares and the stalls say little; use a larger size"
        )
    if profiled.prediction and profiled.prediction.workload.resources.spill_bytes:
        lines.append("note: registers spill, and the predicted local sectors leave that out")
    lines += map(run_text.diagnostic_line, description.diagnostics)
    if profiled.why_no_prediction:
        lines.append(f"note: {profiled.why_no_prediction}")
    return lines


def shown_lines(profiled: ProfiledLaunch) -> list[ProfiledLine]:
    """Those that take time, or that use memory."""
    return [line for line in profiled.lines if line.share >= _SMALLEST_SHOWN_SHARE or _counters_of(line)]


def details(line: ProfiledLine) -> list[str]:
    stalls = _stalls(line.measured) if line.share >= _SMALLEST_SHOWN_SHARE else ()
    return [*_counters_of(line), *stalls]


def brief(line: ProfiledLine) -> str:
    """For the end of a line in an editor."""
    parts = [f"{line.share:.0%}"]
    for noun, measured, ideal in _with_ideals(line.measured.counters):
        if ideal and measured >= 1.5 * ideal:
            parts.append(f"{measured / ideal:.3g}× the {noun} needed")
    if line.measured.stalls and line.share >= _SMALLEST_SHOWN_SHARE:
        parts.append(_describe_stall(next(iter(line.measured.stalls))))
    return " · ".join(parts)


def _with_ideals(counters: Counters) -> list[tuple[str, float, float]]:
    return [
        ("global sectors", counters.global_load_sectors + counters.global_store_sectors, counters.ideal_global_sectors),
        ("shared wavefronts", counters.shared_wavefronts, counters.ideal_shared_wavefronts),
        ("local sectors", counters.local_sectors, 0),
    ]


def _counters_of(line: ProfiledLine) -> list[str]:
    return list(_counters(line.measured.counters, line.predicted))


def _counters(measured: Counters, predicted: Counters | None) -> Iterator[str]:
    both = zip(_with_ideals(measured), _with_ideals(predicted or Counters()), strict=True)
    for (noun, actual, ideal), (_, expected, _) in both:
        if not actual and not expected:
            continue
        text = f"{noun}: {actual:,.0f} measured"
        if predicted is not None:
            text += f", {expected:,.0f} predicted"
        if 0 < ideal < actual:
            text += f", where {ideal:,.0f} would do"
        yield text


def _stalls(code: MeasuredCode) -> Iterator[str]:
    shares = {reason: samples / code.samples for reason, samples in code.stalls.items()}
    main = [
        f"{share:.0%} {_describe_stall(reason)}" for reason, share in shares.items() if share >= _SMALLEST_SHOWN_STALL
    ]
    if main:
        yield f"warps: {', '.join(main)}"


def _describe_stall(reason: str) -> str:
    return _STALLS.get(reason, reason.replace("_", " "))


def code_of(line: ProfiledLine, sources: Mapping[str, Source]) -> str:
    path, number = line.line
    return sources[path].line(number).strip() if path in sources else ""


def as_text(profiled: ProfiledLaunch, sources: Mapping[str, Source]) -> str:
    lines = [headline(profiled), *(f"  {line}" for line in summary(profiled)), ""]
    for line in shown_lines(profiled):
        code = textwrap.shorten(code_of(line, sources), _CODE_COLUMNS, placeholder="…")
        lines.append(f"{line.share:>5.0%}  {file_and_line(*line.line)}  {code}".rstrip())
        lines += [f"         {detail}" for detail in details(line)]
    return "\n".join([*lines, "", f"the report for `ncu-ui` is {profiled.profile.report}"])


def as_json(profiled: ProfiledLaunch) -> dict[str, Any]:
    description, profile = profiled.description, profiled.profile
    metrics = profile.metrics
    return {
        "kernel": description.entry_name,
        "grid": description.grid,
        "block": description.block,
        "arguments": description.arguments,
        "device": profile.device_name,
        "duration_us": metrics.microseconds,
        "estimate_us": profiled.estimated_microseconds,
        "registers": metrics.registers,
        "occupancy": metrics.occupancy,
        "compute_throughput": metrics.compute_throughput,
        "memory_throughput": metrics.memory_throughput,
        "totals": _code_as_json(profile.total, profiled.predicted_totals),
        "lines": [_line_as_json(line) for line in profiled.lines],
        "report": str(profile.report),
    }


def _line_as_json(line: ProfiledLine) -> dict[str, Any]:
    path, number = line.line
    return {"file": path, "line": number + 1, "share": line.share, **_code_as_json(line.measured, line.predicted)}


def _code_as_json(measured: MeasuredCode, predicted: Counters | None) -> dict[str, Any]:
    return {
        "measured": _counters_as_json(measured.counters),
        "predicted": predicted and _counters_as_json(predicted),
        "instructions": measured.instructions,
        "stalls": dict(measured.stalls),
    }


def _counters_as_json(counters: Counters) -> dict[str, int]:
    return {name: round(getattr(counters, name)) for name in MEASURED_COUNTERS}
