"""Diagnostics on their way to the client, pushed or pulled."""

from collections.abc import Callable

from lsprotocol import types

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.text import Span
from oxide_lsp.engine import manual
from oxide_lsp.engine.snapshot import Snapshot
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
        types.DiagnosticRelatedInformation(location(positions, snapshot, one.span), one.message)
        for one in diagnostic.related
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
    found: dict[str, list[types.Diagnostic]] = {}
    for diagnostic in snapshot.diagnostics:
        found.setdefault(diagnostic.span.path, []).append(converted(positions, snapshot, diagnostic))
    return found


class Pushed:
    """What each project has to say of each file, and what the client has been told."""

    def __init__(self, send: Callable[[str, list[types.Diagnostic]], None]) -> None:
        self._send = send
        self._projects: dict[str, dict[str, list[types.Diagnostic]]] = {}
        self._told: dict[str, list[types.Diagnostic]] = {}
        self._awaited: set[str] = set()
        self._pulled: set[str] = set()

    @property
    def is_pulled(self) -> bool:
        return bool(self._pulled)

    def expect(self, path: str) -> None:
        """The next word on an edited file is sent even if it is the same, to carry the new version."""
        self._awaited.add(path)

    def hand_over(self, path: str, is_pulled: bool) -> None:
        """A client that pulls a file's diagnostics would show pushed ones twice."""
        (self._pulled.add if is_pulled else self._pulled.discard)(path)
        self._tell(path)

    def update(self, project: str, files: dict[str, list[types.Diagnostic]]) -> None:
        before = self._projects.pop(project, {})
        if files:
            self._projects[project] = files
        for path in {**before, **files}:
            self._tell(path, force=path in self._awaited and path not in self._pulled)
            self._awaited.discard(path)

    def _tell(self, path: str, force: bool = False) -> None:
        found: list[types.Diagnostic] = []
        for files in () if path in self._pulled else self._projects.values():
            found += [one for one in files.get(path, ()) if one not in found] if found else files.get(path, ())
        if force or found != self._told.get(path, []):
            self._told[path] = found
            self._send(path, found)
