"""`oxide-lsp check`."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.rules.wording import count
from oxide_analyzers.text import Source
from oxide_lsp.cli import overrides, reports
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.features import batch, fixing
from oxide_lsp.features.batch import Report
from oxide_lsp.render import annotate
from oxide_lsp.workspace.files import UNREADABLE


def check(options: argparse.Namespace) -> int:
    settings = overrides.of_options(options)
    if options.fix:
        print(f"applied {count(fixing.fix(options.paths, settings), 'fix', 'fixes')}", file=sys.stderr)
    report = batch.check(options.paths, compile_=not options.no_compile, overrides=settings)
    formats = {"text": _as_text, "json": reports.as_json, "sarif": reports.as_sarif, "github": reports.as_github}
    if text := formats[options.format](report):
        print(text)
    for notice in report.notices:
        print(f"note: {notice}", file=sys.stderr)
    for trouble in report.troubles:
        print(f"error: {trouble}", file=sys.stderr)
    errors = [diagnostic for diagnostic in report.diagnostics if diagnostic.severity is Severity.ERROR]
    if any(diagnostic.code != UNREADABLE for diagnostic in errors):
        return FOUND
    return FAILED if errors or report.troubles else CLEAN


def annotated(diagnostics: Sequence[Diagnostic], sources: Mapping[str, Source], is_terminal: bool) -> list[str]:
    has_colour = is_terminal and "NO_COLOR" not in os.environ
    return [annotate.annotated(diagnostic, sources, has_colour) for diagnostic in diagnostics]


def _as_text(report: Report) -> str:
    lines = annotated(report.diagnostics, report.sources, sys.stdout.isatty())
    lines += [f"note: {annotate.location(report.sources, note.span)}: {note.message}" for note in report.notes]
    severities = Counter(diagnostic.severity for diagnostic in report.diagnostics)
    totals = ", ".join(count(severities[severity], severity) for severity in (Severity.ERROR, Severity.WARNING))
    return "\n".join([*lines, f"{report.kernel_count}: {totals}"])
