"""The result of a run, as JSON. Its keys are released, and docs/cli.md describes them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from oxide_analyzers.ptx.datatypes import Array
from oxide_lsp.compile.result import Line
from oxide_lsp.executors.findings import RunFinding
from oxide_lsp.executors.places import places_of
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch import arrays
from oxide_lsp.launch.prepared import LaunchDescription, LaunchDiagnostic
from oxide_lsp.render import run_mismatches, run_text
from oxide_lsp.render.run_findings import describe_in_launch
from oxide_lsp.render.run_summary import OutputSummary, exact_text, summarize_output, summarize_timing


def as_json(result: RunResult, max_elements: int | None = None) -> dict[str, Any]:
    """`max_elements` cuts each output to its first elements. The summaries are always of the whole."""
    description, outcome = result.launch.description, result.outcome
    outputs = {}
    summaries = {}
    for name, output in outcome.outputs.items():
        outputs[name] = arrays.as_list(output.ravel()[:max_elements])
        summaries[name] = _summary(output, summarize_output(description, outcome, name))

    assumptions = [run_text.describe_assumption(assumption) for assumption in description.assumptions]
    diagnostics = [_diagnostic(diagnostic) for diagnostic in description.diagnostics]
    findings = [_finding(description, finding) for finding in outcome.findings]
    changes = [run_text.describe_change(change) for change in result.changes]
    mismatches = None
    if result.mismatches is not None:
        mismatches = [run_mismatches.describe_mismatch(mismatch) for mismatch in result.mismatches]
    timing = summarize_timing(result.launch, outcome)
    return {
        "kernel": description.entry_name,
        "device": outcome.device.name,
        "on": outcome.device.kind.value,
        "compiler": description.compiler,
        "grid": list(description.grid),
        "block": list(description.block),
        "shared_bytes": description.shared_bytes,
        "args": description.arguments,
        "assumed": assumptions,
        "caveats": run_text.caveats(result),
        "guessed": bool(description.guesses),
        "objections": diagnostics,
        "complete": outcome.is_complete,
        "stopped": outcome.was_stopped,
        "findings": findings,
        "printed": outcome.printed,
        "time_ms": outcome.median_ms,
        "timing": asdict(timing) if timing else None,
        "changes": changes,
        "outputs": outputs,
        "summaries": summaries,
        "mismatches": mismatches,
        "differences": {mismatch.name: run_mismatches.as_json(mismatch) for mismatch in result.value_mismatches},
        "passed": not result.has_failed,
    }


def _summary(output: Array, summary: OutputSummary) -> dict[str, Any]:
    extremes = [number for number in (summary.minimum, summary.maximum) if number is not None]
    return {
        "type": "struct" if output.dtype.names else output.dtype.name,
        "fields": list(output.dtype.names or ()),
        "shape": list(summary.shape),
        "min": _number(summary.minimum),
        "max": _number(summary.maximum),
        "range": [exact_text(number) for number in extremes],
        "nan": summary.nan_count,
        "infinite": summary.infinite_count,
        "unwritten": summary.unwritten_count,
        "unwritten_ranges": [[indices.start, indices.stop] for indices in summary.unwritten_ranges],
    }


def _number(number: np.generic | None) -> object:
    return None if number is None else arrays.as_list(np.array([number]))[0]


def _diagnostic(diagnostic: LaunchDiagnostic) -> dict[str, Any]:
    return {
        "severity": diagnostic.severity.value,
        "code": diagnostic.code,
        "message": diagnostic.message,
        **_location(diagnostic.line),
    }


def _finding(description: LaunchDescription, finding: RunFinding) -> dict[str, Any]:
    places = places_of(description, finding)
    return {
        "severity": run_text.severity_of(finding).value,
        "code": finding.code,
        "message": describe_in_launch(finding, description),
        **_location(places.main),
        "related": [_location(line) for line in (*places.other_accesses, *places.callers)],
        "threads": [{"block": list(ids.block), "thread": list(ids.thread)} for ids in finding.threads],
    }


def _location(line: Line | None) -> dict[str, Any]:
    if line is None:
        return {"file": None, "line": None}
    path, number = line
    return {"file": path, "line": number + 1}
