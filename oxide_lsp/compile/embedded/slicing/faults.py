"""Why some code cannot be part of a device view."""

import os
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.program import Item
from oxide_lsp.compile.embedded.slicing.routes import Piece
from oxide_lsp.workspace.cargo import Dependency
from oxide_lsp.workspace.questions import ScriptQuestion

HAS_ERRORS = "does not compile; see its errors"


@dataclass(frozen=True, slots=True)
class Fault:
    """It is the same object for all the code that cannot be compiled because of it."""

    culprit: Piece | None
    problem: str
    """What is wrong with the culprit, and the cure: a sentence without its subject."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """The user's own errors. Without any, it is a limit of the preview."""
    dependencies: tuple[Dependency, ...] = ()
    """Linking these may mend it."""
    script: ScriptQuestion | None = None
    """Running this build script may mend it."""
    needs_fetch: bool = False
    """`cargo fetch` may mend it."""
    is_syntax: bool = False
    is_remembered: bool = False
    """It was found for an earlier text, and must be found again before anyone is told."""

    def reason_for(self, item: Item, project_folder: Path) -> str:
        """Why a kernel, or the function that makes one of its instances, has no PTX."""
        if self.culprit is None or self.culprit is item:
            return f"it {self.problem}"
        return f"it needs {describe(self.culprit, project_folder)}, which {self.problem}"


def describe(piece: Piece, project_folder: Path) -> str:
    """Its name and its place."""
    if not isinstance(piece, Item):
        return f"`use {'::'.join(piece.entry.path).removeprefix('::')}`"
    span = piece.span(piece.node)
    source = piece.scope.crate.sources.get(span.path)
    name = piece.name or " ".join((piece.node.text or b"").decode().partition("{")[0].split())[:60]
    if source is None:
        return f"`{name}`"
    return f"`{name}` ({os.path.relpath(span.path, project_folder)}:{source.line_of(span.start) + 1})"
