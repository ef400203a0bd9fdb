"""A check's findings for other programs: JSON, SARIF and GitHub's annotations."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.rules import ALL_RULES
from oxide_analyzers.text import Span
from oxide_lsp import __version__
from oxide_lsp.cli import annotate
from oxide_lsp.engine.batch import Report

_SARIF_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}
_GITHUB_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def _place(report: Report, span: Span) -> dict[str, Any]:
    (line, column), (end_line, end_column) = (
        annotate.point(report.sources[span.path], o) for o in (span.start, span.end)
    )
    file = annotate.shown_path(span.path)
    return {"file": file, "line": line, "column": column, "end_line": end_line, "end_column": end_column}


def as_json(report: Report) -> str:
    diagnostics = [
        {
            **_place(report, one.span),
            "severity": one.severity,
            "code": one.code,
            "message": one.message,
            "source": one.origin,
            "related": [{**_place(report, other.span), "message": other.message} for other in one.related],
            "fix": one.fix.title if one.fix else None,
        }
        for one in report.diagnostics
    ]
    notes = [{**_place(report, note.span), "message": note.message} for note in report.notes]
    whole = {"diagnostics": diagnostics, "notes": notes, "failures": report.troubles, "kernels": report.kernels}
    return json.dumps(whole, indent=2)


def _physical(report: Report, span: Span) -> dict[str, Any]:
    place = _place(report, span)
    file = Path(place.pop("file"))
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), place.values(), strict=True))
    uri = file.as_uri() if file.is_absolute() else quote(file.as_posix())
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def as_sarif(report: Report) -> str:
    rules = [
        {"id": name, "shortDescription": {"text": rule.summary}, "help": {"text": rule.page, "markdown": rule.page}}
        for name, rule in sorted(ALL_RULES.items())
    ]
    results = [
        {
            "ruleId": one.code,
            "level": _SARIF_LEVELS.get(one.severity, "note"),
            "message": {"text": one.message},
            "locations": [_physical(report, one.span)],
            "relatedLocations": [
                {"id": number, **_physical(report, other.span), "message": {"text": other.message}}
                for number, other in enumerate(one.related)
            ],
        }
        for one in report.diagnostics
    ]
    notes = [
        {"level": "note", "message": {"text": n.message}, "locations": [_physical(report, n.span)]}
        for n in report.notes
    ]
    notes += [{"level": "error", "message": {"text": trouble}} for trouble in report.troubles]
    run = {
        "tool": {"driver": {"name": "oxide-lsp", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not report.troubles, "toolExecutionNotifications": notes}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def as_github(report: Report) -> str:
    entries = [
        (_SARIF_LEVELS.get(one.severity, "notice"), one.span, one.code, one.message) for one in report.diagnostics
    ]
    entries += [("notice", note.span, "oxide-lsp", note.message) for note in report.notes]
    lines = []
    for level, span, title, message in entries:
        values = (*_place(report, span).values(), title)
        pairs = zip(("file", "line", "col", "endLine", "endColumn", "title"), values, strict=True)
        properties = ",".join(f"{name}={str(value).translate(_GITHUB_PROPERTY)}" for name, value in pairs)
        lines.append(f"::{level} {properties}::{message.translate(_GITHUB_TEXT)}")
    return "\n".join(lines)
