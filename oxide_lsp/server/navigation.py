"""From launches to kernels and back, hints, and code actions."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict

from lsprotocol import types

from oxide_analyzers.diagnostics import Diagnostic, Fix
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.engine import insight
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.server.features import current
from oxide_lsp.server.names import (
    DEBUG,
    FETCH,
    PROVE,
    QUICK_FIX,
    REFACTOR,
    RUN,
    SANITIZE,
    SAVE,
    SAVE_RUN,
    SHOW,
    SHOW_PTX,
)
from oxide_lsp.server.publishing import converted, location
from oxide_lsp.server.session import Session

_LENSES = {"Run": RUN, "Debug": DEBUG, "Sanitize": SANITIZE, "Prove": PROVE, "Show the PTX of": SHOW_PTX}


async def _kernel_at(
    ls: Session, document: types.TextDocumentIdentifier, position: types.Position
) -> tuple[Snapshot, Kernel, bool] | None:
    """The kernel named here, and whether this is its definition."""
    await ls.engine.complete(ls.positions.path(document.uri) or "")
    if (found := await current(ls, document)) is None:
        return None
    snapshot, path = found
    named = snapshot.analysis.kernel_named_at(
        path, ls.positions.offset(snapshot.project.program.sources[path], position)
    )
    return (snapshot, named[0], named[1] == named[0].name_span) if named else None


async def definition(ls: Session, params: types.DefinitionParams) -> types.Location | None:
    if listing := ls.listings.at(ls.positions.path(params.text_document.uri)):
        snapshot, origins = ls.engine.latest(listing.view.path), listing.document.origins[params.position.line :]
        if snapshot is None or not (origins and origins[0]):
            return None
        path, line = origins[0][0]
        return location(ls.positions, snapshot, snapshot.project.program.sources[path].code_on(line))
    found = await _kernel_at(ls, params.text_document, params.position)
    return location(ls.positions, found[0], found[1].name_span) if found and not found[2] else None


async def references(ls: Session, params: types.ReferenceParams) -> list[types.Location] | None:
    if (found := await _kernel_at(ls, params.text_document, params.position)) is None:
        return None
    snapshot, kernel, _ = found
    spans = [kernel.name_span] * params.context.include_declaration + insight.launches(snapshot, kernel)
    return [location(ls.positions, snapshot, span) for span in spans]


async def inlay_hints(ls: Session, params: types.InlayHintParams) -> list[types.InlayHint]:
    if (found := await current(ls, params.text_document)) is None:
        return []
    hints = ((location(ls.positions, found[0], span).range.end, label) for span, label in insight.geometries(*found))
    return [
        types.InlayHint(at, label, padding_left=True)
        for at, label in hints
        if params.range.start <= at <= params.range.end
    ]


def _edit(ls: Session, snapshot: Snapshot, fix: Fix) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for span, text in fix.edits:
        where = location(ls.positions, snapshot, span)
        changes.setdefault(where.uri, []).append(types.TextEdit(where.range, text))
    return types.WorkspaceEdit(changes=dict(changes))


def _replays(ls: Session, snapshot: Snapshot, diagnostic: Diagnostic) -> Iterator[types.Command]:
    """For a diagnostic that names threads. One on a launch stops where it points into the kernel."""
    if (witness := diagnostic.witness) is None:
        return
    target: dict[str, object] = {
        "uri": ls.positions.uri(diagnostic.span.path),
        "kernel": witness.kernel,
        "args": dict(witness.arguments),
    }
    target |= {"grid": witness.grid, "block": witness.block, "shared": witness.shared_bytes}
    spans = (diagnostic.span, *(one.span for one in diagnostic.related))
    inside = (span for span in spans if any(snapshot.analysis.kernels_running(span.path, span.start)))
    lines = [snapshot.project.program.line(span) for span in inside][:1]
    stop = {key: value for path, line in lines for key, value in (("stop", ls.positions.uri(path)), ("line", line))}
    for thread in witness.threads:
        yield types.Command(
            f"Debug this thread: {thread}", DEBUG, arguments=[{**target, **stop, "thread": asdict(thread)}]
        )
    yield types.Command("Run this case on the CPU", RUN, arguments=[{**target, "on": "cpu"}])


async def code_actions(ls: Session, params: types.CodeActionParams) -> list[types.CodeAction]:
    if (found := await current(ls, params.text_document)) is None:
        return []
    snapshot, path = found
    source, actions = snapshot.project.program.sources[path], []
    start, end = (ls.positions.offset(source, edge) for edge in (params.range.start, params.range.end))
    for one in snapshot.diagnostics:
        if one.span.path == path and one.span.start <= end and start <= one.span.end:
            about = [converted(ls.positions, snapshot, one)]
            if one.fix:
                edit = _edit(ls, snapshot, one.fix)
                actions.append(types.CodeAction(one.fix.title, QUICK_FIX, about, is_preferred=True, edit=edit))
            actions += [types.CodeAction(c.title, QUICK_FIX, about, command=c) for c in _replays(ls, snapshot, one)]
    for kernel in (kernel for kernel in snapshot.kernels_in(path) if kernel.name_span.holds(path, start)):
        if fix := await asyncio.to_thread(insight.contract, snapshot, kernel):
            actions.append(types.CodeAction(fix.title, REFACTOR, edit=_edit(ls, snapshot, fix)))
        title = f"Save a run of `{kernel.name}` to edit"
        named = {"uri": params.text_document.uri, "kernel": snapshot.label(kernel)}
        offered = {title: SAVE_RUN}
        if snapshot.compilation is not None and kernel.key in snapshot.compilation.awaiting_fetch:
            fetching = types.Command("Run `cargo fetch`", FETCH, arguments=[named])
            actions.append(types.CodeAction(fetching.title, QUICK_FIX, command=fetching))
        if not ls.supports("text_document", "code_lens"):
            offered |= {f"{verb} `{kernel.name}`": command for verb, command in _LENSES.items()}
        actions += [
            types.CodeAction(t, SAVE, command=types.Command(t, c, arguments=[named])) for t, c in offered.items()
        ]
    line, only = (path, source.line_of(start)), params.context.only
    for kernel in snapshot.analysis.kernels_running(path, start) if only else ():  # unasked, it is on every line
        mapped = [entry for entry in snapshot.entries(kernel, with_lines=True) if any(line in o for o in entry.origins)]
        if mapped:
            target = {"uri": params.text_document.uri, "kernel": kernel.qualified_name, "line": line[1]}
            target |= {"compiler": "embedded"} if mapped[0].is_preview and snapshot.built else {}
            title = f"Show this line in the PTX of `{kernel.name}`"
            actions.append(types.CodeAction(title, SHOW, command=types.Command(title, SHOW_PTX, arguments=[target])))
    return [action for action in actions if not only or (action.kind or "").startswith(tuple(only))]
