"""The commands behind the lenses. docs/protocol.md is their contract."""

import asyncio
import hashlib
import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cattrs
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from oxide_analyzers.flow.trace import Dim3
from oxide_lsp.engine import hover, insight
from oxide_lsp.engine.actions import Actions
from oxide_lsp.errors import ToolError
from oxide_lsp.run import report
from oxide_lsp.run.plan import Choices
from oxide_lsp.server import publishing
from oxide_lsp.server.session import Session
from oxide_lsp.workspace import folders

_ELEMENTS_SENT = 1024


@dataclass(frozen=True, slots=True)
class Target:
    """The one argument of every command."""

    uri: str
    kernel: str | None = None
    grid: Dim3 | None = None
    block: Dim3 | None = None
    args: dict[str, str] = field(default_factory=dict)

    @property
    def choices(self) -> Choices:
        return Choices(self.grid, self.block, None, self.args)


async def _run(ls: Session, actions: Actions, target: Target) -> Mapping[str, Any]:
    prepared, outcome = await actions.run(target.choices)
    about = prepared.description
    result = {
        "uri": target.uri,
        **report.as_json(about, outcome, _ELEMENTS_SENT),
        "text": report.as_text(about, outcome),
    }
    if ls.supports("experimental", "oxide", "runResult"):
        ls.protocol.notify("oxide/runResult", result)
    else:
        ls.say("; ".join([report.headline(about, outcome), *report.outputs(outcome)]))
    return result


async def _debug(ls: Session, actions: Actions, target: Target) -> Mapping[str, Any]:
    session = await actions.debug(target.choices)
    result = {
        "kernel": actions.kernel.name,
        "command": session.command,
        "cwd": str(session.folder),
        "gdb": str(session.gdb),
        "program": list(session.program),
        "breakpoint": {"uri": ls.positions.uri(session.file), "line": session.line},
    }
    if ls.supports("experimental", "oxide", "startDebugger"):
        ls.protocol.notify("oxide/startDebugger", result)
    else:
        ls.say(f"to debug `{actions.kernel.name}`, run this in a terminal: {shlex.join(session.command)}")
    return result


async def _show_ptx(ls: Session, actions: Actions, target: Target) -> Mapping[str, Any]:
    entries = await actions.entries()
    text = hover.document(entries, "A copy from when the lens was clicked. It does not follow later edits.")
    folder = folders.cache() / "ptx" / hashlib.sha256(actions.kernel.key.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    document = folder / f"{entries[0].signature.entry}.ptx"
    document.write_text(text, encoding="utf-8")
    if ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(document.as_uri(), take_focus=True))
    else:
        ls.say(f"the PTX of `{actions.kernel.name}` is in {document}")
    return {"uri": document.as_uri(), "ptx": text}


@dataclass(frozen=True, slots=True)
class Command:
    lens: str
    progress: str
    act: Callable[[Session, Actions, Target], Awaitable[Mapping[str, Any]]]


COMMANDS = {
    "oxide.run": Command("Run", "Running", _run),
    "oxide.debug": Command("Debug", "Preparing to debug", _debug),
    "oxide.showPtx": Command("PTX", "Compiling", _show_ptx),
}


SHOW_LAUNCHES = "oxide.showLaunches"


async def _show_launches(ls: Session, target: Target) -> Mapping[str, Any]:
    """It only reads the source, so it needs no trust."""
    path = ls.positions.path(target.uri) or target.uri
    snapshot = await ls.engine.kernels(path)
    kernel = snapshot.kernel(path, target.kernel)
    found = [publishing.location(ls.positions, snapshot, span) for span in insight.launches(snapshot, kernel)]
    if found and ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(found[0].uri, take_focus=True, selection=found[0].range))
    elif not found:
        ls.say(f"no launch of `{kernel.name}` was found in its package")
    return {"locations": found}


async def execute(ls: Session, params: types.ExecuteCommandParams) -> Mapping[str, Any]:
    """A job that cannot be done is shown to the user, and answered with `{"error": message}`."""
    try:
        command = None if params.command == SHOW_LAUNCHES else COMMANDS[params.command]
        target = cattrs.structure((params.arguments or [])[0], Target)
    except (LookupError, TypeError, cattrs.BaseValidationError):
        usage = f'the commands are {", ".join(COMMANDS)}, and each takes [{{"uri": ..., "kernel": ...}}]'
        raise JsonRpcInvalidParams(usage) from None
    task = asyncio.current_task()
    assert task is not None
    try:
        if command is None:
            return await _show_launches(ls, target)
        actions = await ls.engine.actions(ls.positions.path(target.uri) or target.uri, target.kernel)
        async with ls.working(f"{command.progress} {actions.kernel.name}", cancel=task.cancel):
            return await command.act(ls, actions, target)
    except ToolError as error:
        ls.say(str(error), types.MessageType.Error)
        return {"error": str(error)}
