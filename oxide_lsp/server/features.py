"""The requests about a document."""

from lsprotocol import types

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.rules.wording import count
from oxide_lsp.engine import hover as hovers
from oxide_lsp.engine import insight
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.server import publishing
from oxide_lsp.server.commands import COMMANDS, SHOW_LAUNCHES
from oxide_lsp.server.session import Session

# How long a request waits for the compiler where there is nothing else to answer with.
_PATIENCE = 5.0


async def current(ls: Session, document: types.TextDocumentIdentifier) -> tuple[Snapshot, str] | None:
    """The snapshot that a document's code is part of, and its path."""
    path = ls.positions.path(document.uri)
    snapshot = await ls.engine.snapshot(path) if path else None
    return (snapshot, path) if snapshot and path and path in snapshot.project.program.sources else None


async def hover(ls: Session, params: types.HoverParams) -> types.Hover | None:
    if (found := await current(ls, params.text_document)) is None:
        return None
    snapshot, path = found
    source = snapshot.project.program.sources[path]
    offset = ls.positions.offset(source, params.position)
    is_first = snapshot.compilation is None and not snapshot.earlier and hovers.is_about_ptx(snapshot, path, offset)
    if is_first:
        later = await ls.engine.compiled(path, _PATIENCE)
        if later is None or later.project.source(path) != source:
            return None  # the position is in a text that is gone
        snapshot = later
    shown = hovers.hover(snapshot, path, offset)
    if shown is None:
        return None
    contents = types.MarkupContent(types.MarkupKind.Markdown, shown.markdown)
    return types.Hover(contents, ls.positions.range(source, shown.span) if shown.span else None)


async def code_lenses(ls: Session, params: types.CodeLensParams) -> list[types.CodeLens]:
    if (found := await current(ls, params.text_document)) is None:
        return []
    snapshot, path = found
    kernels, lenses = snapshot.kernels_in(path), []
    names = [kernel.name for kernel in kernels]
    for kernel in kernels:
        where = publishing.location(ls.positions, snapshot, kernel.name_span)
        target = {"uri": where.uri, "kernel": kernel.name if names.count(kernel.name) == 1 else kernel.qualified_name}
        lenses += [
            types.CodeLens(where.range, types.Command(c.lens, name, arguments=[target])) for name, c in COMMANDS.items()
        ]
        lenses.append(_launch_count(ls, snapshot, kernel, where))
    return lenses


def _launch_count(ls: Session, snapshot: Snapshot, kernel: Kernel, where: types.Location) -> types.CodeLens:
    title = count(len(insight.launches(snapshot, kernel)), "launch", "launches")
    target = {"uri": where.uri, "kernel": kernel.qualified_name}
    return types.CodeLens(where.range, types.Command(title, SHOW_LAUNCHES, arguments=[target]))


def resolve_code_lens(ls: Session, lens: types.CodeLens) -> types.CodeLens:
    """Lenses are sent complete, because not every client resolves them."""
    return lens


async def diagnostics(ls: Session, params: types.DocumentDiagnosticParams) -> types.RelatedFullDocumentDiagnosticReport:
    path = ls.positions.path(params.text_document.uri) or ""
    if ls.supports("text_document", "diagnostic"):
        ls.pushed.hand_over(path, is_pulled=True)
    # A client that cannot be told to ask again gets the compiler's errors in this answer.
    can_refresh = ls.supports("workspace", "diagnostics", "refresh_support")
    snapshot = await (ls.engine.snapshot(path) if can_refresh else ls.engine.compiled(path, _PATIENCE))
    items = publishing.by_file(ls.positions, snapshot).get(path, []) if snapshot else []
    return types.RelatedFullDocumentDiagnosticReport(items)
