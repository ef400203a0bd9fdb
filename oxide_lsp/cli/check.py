"""`oxide-lsp check`."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.rules.wording import count
from oxide_analyzers.text import Source, Span
from oxide_lsp.cli import annotate
from oxide_lsp.cli.main import CLEAN, FAILED, FOUND
from oxide_lsp.engine import batch
from oxide_lsp.engine.batch import Report
from oxide_lsp.workspace.files import UNREADABLE


def check(options: argparse.Namespace) -> int:
    report = batch.check(options.paths, compile_=not options.no_compile)
    print(json.dumps(_as_json(report), indent=2) if options.format == "json" else _as_text(report))
    for notice in report.notices:
        print(f"note: {notice}", file=sys.stderr)
    for trouble in report.troubles:
        print(f"error: {trouble}", file=sys.stderr)
    errors = [one for one in report.diagnostics if one.severity is Severity.ERROR]
    if any(one.code != UNREADABLE for one in errors):
        return FOUND
    return FAILED if errors or report.troubles else CLEAN


def annotated(diagnostics: Sequence[Diagnostic], sources: Mapping[str, Source], is_terminal: bool) -> list[str]:
    return [annotate.annotated(one, sources, is_terminal and "NO_COLOR" not in os.environ) for one in diagnostics]


def _as_text(report: Report) -> str:
    lines = annotated(report.diagnostics, report.sources, sys.stdout.isatty())
    lines += [f"note: {annotate.place(report.sources, note.span)}: {note.message}" for note in report.notes]
    severities = Counter(one.severity for one in report.diagnostics)
    found = ", ".join(count(severities[severity], severity) for severity in (Severity.ERROR, Severity.WARNING))
    return "\n".join([*lines, f"{count(report.kernels, 'kernel')}: {found}"])


def _place(report: Report, span: Span) -> dict[str, Any]:
    (line, column), (end_line, end_column) = (
        annotate.point(report.sources[span.path], o) for o in (span.start, span.end)
    )
    file = annotate.shown_path(span.path)
    return {"file": file, "line": line, "column": column, "end_line": end_line, "end_column": end_column}


def _as_json(report: Report) -> dict[str, Any]:
    return {
        "diagnostics": [
            {
                **_place(report, one.span),
                "severity": one.severity,
                "code": one.code,
                "message": one.message,
                "source": one.origin,
                "related": [{**_place(report, other.span), "message": other.message} for other in one.related],
            }
            for one in report.diagnostics
        ],
        "notes": [{**_place(report, note.span), "message": note.message} for note in report.notes],
        "failures": report.troubles,
        "kernels": report.kernels,
    }
