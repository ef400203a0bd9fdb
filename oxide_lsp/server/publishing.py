"""Diagnostics as LSP has them."""

from lsprotocol import types

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.text import Span
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import manual
from oxide_lsp.server.positions import Positions

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def location(positions: Positions, snapshot: Snapshot, span: Span) -> types.Location:
    source = snapshot.project.source(span.path)
    assert source is not None
    return types.Location(positions.uri(span.path), positions.range(source, span))


def converted(positions: Positions, snapshot: Snapshot, diagnostic: Diagnostic) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(location(positions, snapshot, place.span), place.message)
        for place in diagnostic.related
    ]
    page = manual.page(diagnostic.code)
    return types.Diagnostic(
        range=location(positions, snapshot, diagnostic.span).range,
        message=diagnostic.message,
        severity=_SEVERITIES[diagnostic.severity],
        code=diagnostic.code,
        code_description=types.CodeDescription(page.as_uri()) if page else None,
        source=diagnostic.origin,
        related_information=related or None,
    )


def by_file(positions: Positions, snapshot: Snapshot) -> dict[str, list[types.Diagnostic]]:
    by_path: dict[str, list[types.Diagnostic]] = {}
    for diagnostic in snapshot.diagnostics:
        by_path.setdefault(diagnostic.span.path, []).append(converted(positions, snapshot, diagnostic))
    return by_path
