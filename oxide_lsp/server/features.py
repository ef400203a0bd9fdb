"""The requests about a document."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from lsprotocol import types

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Source, Span
from oxide_lsp.compile import policy
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import hover as hovers
from oxide_lsp.features import insight, whole_program
from oxide_lsp.render import feature_summary, proofs
from oxide_lsp.server import names, publishing
from oxide_lsp.server.session import Session

# How long a request waits for the compiler where there is nothing else to answer with.
_PATIENCE = 5.0
_LENS_PATIENCE = 2.0
# With more kernels than this the first compile takes a while, so a hover says that and does not wait.
_FEW_KERNELS = 12
_MOST_INSTANCES = 4
_ALWAYS = (("Run", names.RUN), ("Debug", names.DEBUG), ("Sanitize", names.SANITIZE), ("PTX", names.SHOW_PTX))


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
    for span, title, command, target in _lenses(snapshot, path):
        where = publishing.location(ls.positions, snapshot, span)
        lenses.append(
            types.CodeLens(where.range, types.Command(title, command, arguments=[{"uri": where.uri, **target}]))
        )
    return lenses


def _lenses(snapshot: Snapshot, path: str) -> Iterator[tuple[Span, str, str, dict[str, str]]]:
    kernels = snapshot.kernels_in(path)
    kernels_at = Counter(snapshot.place_in(path, kernel) for kernel in kernels)
    for kernel in kernels:
        place = snapshot.place_in(path, kernel)
        target = {"kernel": snapshot.label(kernel)}
        if kernels_at[place] > 1:  # one macro call or `#include` stands for them, and there is little room
            yield place, f"Run {snapshot.title(kernel)}", names.RUN, target
            yield place, f"PTX of {snapshot.title(kernel)}", names.SHOW_PTX, target
            continue
        for title, command, argument in _kernel_lenses(snapshot, kernel, target):
            yield place, title, command, argument
        if summary := insight.summary(snapshot, kernel):  # it is long, so it gets a line of its own
            yield insight.heading(kernel) if place == kernel.name_span else place, summary, names.SHOW_PTX, target
    if snapshot.compilation is not None and (missing := snapshot.missing_kernels(path)):
        yield missing.span, missing.message, names.SHOW_PTX, {}
    if kernels and feature_summary.is_worth_showing(snapshot.project):
        yield Span(path, 0, 0), feature_summary.title(snapshot.project.features), names.CHOOSE_FEATURES, {}
    if main := whole_program.main_in(snapshot, path):
        yield main.span, "Run with cargo oxide", names.RUN_PROGRAM, {}
        yield main.span, "Debug with cuda-gdb", names.DEBUG_PROGRAM, {}


def _kernel_lenses(
    snapshot: Snapshot, kernel: Kernel, target: dict[str, str]
) -> Iterator[tuple[str, str, dict[str, str]]]:
    for title, command in _ALWAYS:
        yield title, command, target
    if insight.has_sass():
        yield "SASS", names.SHOW_SASS, target
    yield insight.launches_title(snapshot, kernel), names.SHOW_LAUNCHES, target
    if policy.takes_instances(snapshot.project, kernel):
        yield "Instance…", names.PICK_INSTANCE, target
    for index, entry in enumerate(entry.signature.entry for entry in snapshot.latest_entries(kernel)):
        if 0 < index < _MOST_INSTANCES or snapshot.asked_generics(kernel, entry) is not None:
            title = f"Run {snapshot.full_names(kernel).get(entry, entry)}"
            yield title, names.RUN, {"kernel": snapshot.instance_label(kernel, entry)}
    for run in snapshot.runs_of(kernel):
        yield f"Run “{run.name}”", names.RUN, {"run": run.name}
    # These come late, so they must not move the others.
    if snapshot.compilation is not None and kernel.key in snapshot.compilation.awaiting_fetch:
        yield "Run cargo fetch", names.FETCH, {}
    if kernel.key in snapshot.proofs:
        yield proofs.title(snapshot.proofs[kernel.key].instances), names.PROVE, target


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
