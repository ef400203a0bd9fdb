"""The requests about a document."""

import asyncio

from lsprotocol import types

from oxide_analyzers.text import Source
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import hover as hovers
from oxide_lsp.server import publishing
from oxide_lsp.server.lenses import lenses_of
from oxide_lsp.server.session import Session

# How long a request waits for the compiler where there is nothing else to answer with.
_PATIENCE = 5.0
_LENS_PATIENCE = 2.0
# With more kernels than this the first compile takes a while, so a hover says that and does not wait.
_FEW_KERNELS = 12


async def current(ls: Session, document: types.TextDocumentIdentifier) -> tuple[Snapshot, str] | None:
    """The snapshot that a document's code is part of, and its path."""
    path = ls.positions.path(document.uri)
    snapshot = await ls.engine.snapshot(path) if path else None
    return (snapshot, path) if snapshot and path and path in snapshot.project.program.sources else None


async def hover(ls: Session, params: types.HoverParams) -> types.Hover | None:
    if params.text_document.uri.endswith(".ptx"):
        return _ptx_hover(ls, params)
    if (located := await current(ls, params.text_document)) is None:
        return None
    snapshot, path = located
    source = snapshot.project.program.sources[path]
    offset = ls.positions.offset(source, params.position)
    is_first = snapshot.compilation is None and not snapshot.earlier and hovers.is_about_ptx(snapshot, path, offset)
    if is_first and len(snapshot.analysis.kernels) <= _FEW_KERNELS:
        later = await ls.engine.compiled(path, _PATIENCE)
        if later is None or later.project.source(path) != source:
            return None  # the position is in a text that is gone
        snapshot = later
    shown = await asyncio.to_thread(hovers.hover, snapshot, path, offset)
    if shown is None:
        return None
    contents = types.MarkupContent(types.MarkupKind.Markdown, shown.markdown)
    return types.Hover(contents, ls.positions.range(source, shown.span) if shown.span else None)


def _ptx_hover(ls: Session, params: types.HoverParams) -> types.Hover | None:
    path = ls.positions.path(params.text_document.uri) or ""
    listing = ls.listings.at(params.text_document.uri)
    source = ls.engine.documents.get(path) or Source(path, listing.text_in_editor.encode() if listing else b"")
    offset = ls.positions.offset(source, params.position)
    shown = hovers.in_ptx(source.line(source.line_of(offset)), len(source.before(offset)))
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, shown.markdown)) if shown else None


async def code_lenses(ls: Session, params: types.CodeLensParams) -> list[types.CodeLens]:
    # A client that cannot be told to ask again gets the figures in this answer.
    if not ls.supports("workspace", "code_lens", "refresh_support"):
        await ls.engine.compiled(ls.positions.path(params.text_document.uri) or "", _LENS_PATIENCE, measured=True)
    if (located := await current(ls, params.text_document)) is None:
        return []
    snapshot, path = located
    lenses = []
    for lens in lenses_of(snapshot, path):
        where = publishing.location(ls.positions, snapshot, lens.span)
        command = types.Command(lens.title, lens.command, arguments=[{"uri": where.uri, **lens.target}])
        lenses.append(types.CodeLens(where.range, command))
    return lenses


async def resolve_code_lens(ls: Session, lens: types.CodeLens) -> types.CodeLens:
    """Lenses are sent complete, because not every client resolves them."""
    return lens


async def diagnostics(ls: Session, params: types.DocumentDiagnosticParams) -> types.RelatedFullDocumentDiagnosticReport:
    path = ls.positions.path(params.text_document.uri) or ""
    if ls.supports("text_document", "diagnostic"):
        ls.published.hand_over(path, is_pulled=True)
    # A client that cannot be told to ask again gets the compiler's errors in this answer.
    can_refresh = ls.supports("workspace", "diagnostics", "refresh_support")
    snapshot = await (ls.engine.snapshot(path) if can_refresh else ls.engine.compiled(path, _PATIENCE))
    items = publishing.by_file(ls.positions, snapshot).get(path, []) if snapshot else []
    return types.RelatedFullDocumentDiagnosticReport(items)
