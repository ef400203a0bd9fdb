"""Keep a client's diagnostics up to date, sending only what has changed."""

from collections.abc import Callable

import attrs
from lsprotocol import types


class PublishedDiagnostics:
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
        if is_pulled:
            self._pulled.add(path)
        else:
            self._pulled.discard(path)
        self._tell(path)

    def update(self, project: str, files: dict[str, list[types.Diagnostic]]) -> None:
        before = self._projects.pop(project, {})
        if files:
            self._projects[project] = files
        for path in {**before, **files}:
            self._tell(path, force=path in self._awaited and path not in self._pulled)
            self._awaited.discard(path)

    def _tell(self, path: str, force: bool = False) -> None:
        diagnostics: list[types.Diagnostic] = []
        if path not in self._pulled:
            for files in self._projects.values():
                diagnostics = _joined(diagnostics, files.get(path, []))
        if force or diagnostics != self._told.get(path, []):
            self._told[path] = diagnostics
            self._send(path, diagnostics)


def _joined(first: list[types.Diagnostic], second: list[types.Diagnostic]) -> list[types.Diagnostic]:
    """What two projects say of one place, such as a pin that they share, is said once with all related places."""
    if not first or not second:
        return first or second
    joined = {_gist(diagnostic): diagnostic for diagnostic in first}
    for diagnostic in second:
        earlier = joined.setdefault(_gist(diagnostic), diagnostic)
        known = list(earlier.related_information or ())
        if more := [related for related in diagnostic.related_information or () if related not in known]:
            joined[_gist(diagnostic)] = attrs.evolve(earlier, related_information=known + more)
    return list(joined.values())


def _gist(diagnostic: types.Diagnostic) -> tuple[object, ...]:
    return repr(diagnostic.range), diagnostic.code, diagnostic.message, diagnostic.severity, diagnostic.source
