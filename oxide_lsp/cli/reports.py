"""A check's findings for other programs: JSON, SARIF and GitHub's annotations."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.rules import ALL_RULES
from oxide_analyzers.text import Span
from oxide_lsp import __version__
from oxide_lsp.features.batch import Report
from oxide_lsp.render import annotate

_SARIF_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning"}
# In a SARIF message, square brackets make a link and braces a placeholder.
_SARIF_TEXT = str.maketrans({"[": r"\[", "]": r"\]", "\\": r"\\", "{": "{{", "}": "}}"})
_GITHUB_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def _place(report: Report, span: Span) -> dict[str, Any]:
    source = report.sources[span.path]
    line, column = annotate.line_and_column(source, span.start)
    end_line, end_column = annotate.line_and_column(source, span.end)
    file = annotate.shown_path(span.path)
    return {"file": file, "line": line, "column": column, "end_line": end_line, "end_column": end_column}


def as_json(report: Report) -> str:
    whole = {
        "diagnostics": [json_diagnostic(report, diagnostic) for diagnostic in report.diagnostics],
        "notes": [{**_place(report, note.span), "message": note.message} for note in report.notes],
        "failures": report.troubles,
        "kernels": report.kernels,
    }
    return json.dumps(whole, indent=2)


def json_diagnostic(report: Report, diagnostic: Diagnostic) -> dict[str, Any]:
    return {
        **_place(report, diagnostic.span),
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "source": diagnostic.origin,
        "related": [{**_place(report, related.span), "message": related.message} for related in diagnostic.related],
        "fix": diagnostic.fix.title if diagnostic.fix else None,
    }


def as_sarif(report: Report) -> str:
    rules = [
        {"id": name, "shortDescription": {"text": rule.summary}, "help": {"text": rule.page, "markdown": rule.page}}
        for name, rule in sorted(ALL_RULES.items())
    ]
    notifications: list[dict[str, Any]] = []
    for note in report.notes:
        locations = [_sarif_location(report, note.span)]
        notifications.append({"level": "note", "message": _sarif_message(note.message), "locations": locations})
    for trouble in report.troubles:
        notifications.append({"level": "error", "message": _sarif_message(trouble)})
    run = {
        "tool": {"driver": {"name": "oxide-lsp", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not report.troubles, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(report, diagnostic) for diagnostic in report.diagnostics],
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_message(text: str) -> dict[str, str]:
    return {"text": text.translate(_SARIF_TEXT)}


def _sarif_result(report: Report, diagnostic: Diagnostic) -> dict[str, Any]:
    return {
        "ruleId": diagnostic.code,
        "level": _SARIF_LEVELS.get(diagnostic.severity, "note"),
        "message": _sarif_message(diagnostic.message),
        "locations": [_sarif_location(report, diagnostic.span)],
        "relatedLocations": [
            {"id": number, **_sarif_location(report, related.span), "message": _sarif_message(related.message)}
            for number, related in enumerate(diagnostic.related)
        ],
    }


def _sarif_location(report: Report, span: Span) -> dict[str, Any]:
    place = _place(report, span)
    file = Path(place["file"])
    uri = file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))
    region = {
        "startLine": place["line"],
        "startColumn": place["column"],
        "endLine": place["end_line"],
        "endColumn": place["end_column"],
    }
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def as_github(report: Report) -> str:
    lines = []
    for diagnostic in report.diagnostics:
        level = _SARIF_LEVELS.get(diagnostic.severity, "notice")
        lines.append(_annotation(level, _place(report, diagnostic.span), diagnostic.code, diagnostic.message))
    for note in report.notes:
        lines.append(_annotation("notice", _place(report, note.span), "oxide-lsp", note.message))
    return "\n".join(lines)


def _annotation(level: str, place: dict[str, Any], title: str, message: str) -> str:
    """One workflow command of GitHub Actions."""
    properties = {
        "file": place["file"],
        "line": place["line"],
        "col": place["column"],
        "endLine": place["end_line"],
        "endColumn": place["end_column"],
        "title": title,
    }
    written = ",".join(f"{name}={str(value).translate(_GITHUB_PROPERTY)}" for name, value in properties.items())
    return f"::{level} {written}::{message.translate(_GITHUB_TEXT)}"
