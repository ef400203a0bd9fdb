"""The code actions: on a diagnostic, on a kernel's name, and on a line of device code."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from lsprotocol import types

from oxide_analyzers.diagnostics import Diagnostic, Fix
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.features import insight
from oxide_lsp.server import names
from oxide_lsp.server.features import current
from oxide_lsp.server.publishing import converted, location
from oxide_lsp.server.session import Session

# What a client without lenses is offered in their place.
_INSTEAD_OF_LENSES = {
    "Run": names.RUN,
    "Debug": names.DEBUG,
    "Sanitize": names.SANITIZE,
    "Prove": names.PROVE,
    "Show the PTX of": names.SHOW_PTX,
}


async def code_actions(ls: Session, params: types.CodeActionParams) -> list[types.CodeAction]:
    analysed = await current(ls, params.text_document)
    if analysed is None:
        return []
    snapshot, path = analysed
    source = snapshot.project.program.sources[path]
    start = ls.positions.offset(source, params.range.start)
    end = ls.positions.offset(source, params.range.end)

    actions: list[types.CodeAction] = []
    actions += _missing_barriers(ls, snapshot, path, range(source.line_of(start), source.line_of(end) + 1))
    for diagnostic in snapshot.diagnostics:
        span = diagnostic.span
        if span.path == path and span.start <= end and start <= span.end:
            actions += _on_diagnostic(ls, snapshot, diagnostic)
    for kernel in snapshot.kernels_in(path):
        if kernel.name_span.holds(path, start):
            actions += await _on_kernel_name(ls, snapshot, kernel)

    wanted_kinds = params.context.only
    if not wanted_kinds:
        return actions
    actions += _on_device_line(ls, snapshot, path, start)  # unasked, it would put a light bulb on every line
    return [action for action in actions if (action.kind or "").startswith(tuple(wanted_kinds))]


def _missing_barriers(ls: Session, snapshot: Snapshot, path: str, lines: range) -> Iterator[types.CodeAction]:
    """On the lines of the race, whether the prover or a source rule is the one to report it."""
    source = snapshot.project.program.sources[path]
    for proved in snapshot.proofs.values():
        spans = [violation.span for violation in proved.violations if violation.span.path == path]
        if (fix := proved.missing_barrier) and any(source.line_of(span.start) in lines for span in spans):
            yield types.CodeAction(fix.title, names.QUICK_FIX, is_preferred=True, edit=_edit(ls, snapshot, fix))


def _on_diagnostic(ls: Session, snapshot: Snapshot, diagnostic: Diagnostic) -> Iterator[types.CodeAction]:
    about = [converted(ls.positions, snapshot, diagnostic)]
    if fix := diagnostic.fix:
        yield types.CodeAction(fix.title, names.QUICK_FIX, about, is_preferred=True, edit=_edit(ls, snapshot, fix))
    for command in _replays(ls, snapshot, diagnostic):
        yield types.CodeAction(command.title, names.QUICK_FIX, about, command=command)


def _replays(ls: Session, snapshot: Snapshot, diagnostic: Diagnostic) -> Iterator[types.Command]:
    """The commands that debug or run the case of a diagnostic that names threads."""
    witness = diagnostic.witness
    if witness is None:
        return
    launch = {
        "uri": ls.positions.uri(diagnostic.span.path),
        "kernel": witness.kernel,
        "args": dict(witness.arguments),
        "grid": witness.grid,
        "block": witness.block,
        "shared": witness.shared_bytes,
    }
    stop = _breakpoint(ls, snapshot, diagnostic)
    for thread in witness.threads:
        target = {**launch, **stop, "thread": asdict(thread)}
        yield types.Command(f"Debug this thread: {thread}", names.DEBUG, arguments=[target])
    yield types.Command("Run this case on the CPU", names.RUN, arguments=[{**launch, "on": "cpu"}])


def _breakpoint(ls: Session, snapshot: Snapshot, diagnostic: Diagnostic) -> dict[str, object]:
    """The first line of device code that a diagnostic points at. For one on a launch, that is a related place."""
    for span in (diagnostic.span, *(related.span for related in diagnostic.related)):
        if any(snapshot.analysis.kernels_running(span.path, span.start)):
            path, line = snapshot.project.program.line(span)
            return {"stop": ls.positions.uri(path), "line": line}
    return {}


async def _on_kernel_name(ls: Session, snapshot: Snapshot, kernel: Kernel) -> list[types.CodeAction]:
    target = {"uri": ls.positions.uri(kernel.name_span.path), "kernel": snapshot.label(kernel)}
    actions = []
    if fix := await asyncio.to_thread(insight.contract, snapshot, kernel):
        actions.append(types.CodeAction(fix.title, names.REFACTOR, edit=_edit(ls, snapshot, fix)))
    if snapshot.compilation is not None and kernel.key in snapshot.compilation.awaiting_fetch:
        actions.append(_command_action("Run `cargo fetch`", names.QUICK_FIX, names.FETCH, target))
    actions.append(_command_action(f"Save a run of `{kernel.name}` to edit", names.SOURCE_RUN, names.SAVE_RUN, target))
    for run in snapshot.runs_of(kernel):
        saved = {"uri": target["uri"], "run": run.name}
        actions.append(_command_action(f"Run “{run.name}”", names.SOURCE_RUN, names.RUN, saved))
    if not ls.supports("text_document", "code_lens"):
        for verb, command in _INSTEAD_OF_LENSES.items():
            actions.append(_command_action(f"{verb} `{kernel.name}`", names.SOURCE_RUN, command, target))
    return actions


def _on_device_line(ls: Session, snapshot: Snapshot, path: str, offset: int) -> Iterator[types.CodeAction]:
    line = snapshot.project.program.sources[path].line_of(offset)
    for kernel in snapshot.analysis.kernels_running(path, offset):
        entries = snapshot.entries(kernel, with_lines=True)
        with_this_line = [entry for entry in entries if any((path, line) in origin for origin in entry.origins)]
        if not with_this_line:
            continue
        target = {"uri": ls.positions.uri(path), "kernel": kernel.qualified_name, "line": line}
        if with_this_line[0].is_preview and snapshot.built:  # the build's PTX has no line table
            target["compiler"] = "embedded"
        title = f"Show this line in the PTX of `{kernel.name}`"
        yield _command_action(title, names.SOURCE_PTX, names.SHOW_PTX, target)


def _command_action(title: str, kind: str, command: str, target: Mapping[str, object]) -> types.CodeAction:
    return types.CodeAction(title, kind, command=types.Command(title, command, arguments=[target]))


def _edit(ls: Session, snapshot: Snapshot, fix: Fix) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for span, text in fix.edits:
        edited = location(ls.positions, snapshot, span)
        changes.setdefault(edited.uri, []).append(types.TextEdit(edited.range, text))
    return types.WorkspaceEdit(changes=dict(changes))
