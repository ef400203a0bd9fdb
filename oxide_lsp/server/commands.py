"""The commands behind the lenses. docs/protocol.md is their contract."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import cattrs
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from oxide_lsp.engine import insight
from oxide_lsp.engine.views import View
from oxide_lsp.errors import ToolError
from oxide_lsp.server import publishing, running
from oxide_lsp.server.session import Session
from oxide_lsp.server.targets import Target
from oxide_lsp.workspace.settings import ARCHITECTURE


async def _show(form: Literal["ptx", "sass"], ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    if target.arch is not None and not re.fullmatch(ARCHITECTURE, target.arch):
        raise ToolError(f"{target.arch!r} is not an architecture such as sm_90")
    listing = await ls.listings.open(View(path, target.kernel, form, target.arch, target.compiler))
    lines = [] if target.line is None else listing.document.lines_of((path, target.line))
    if ls.supports("window", "show_document", "support"):
        selection = types.Range(types.Position(lines[0], 0), types.Position(lines[0], 0)) if lines else None
        ls.window_show_document(types.ShowDocumentParams(listing.file.as_uri(), take_focus=True, selection=selection))
    else:
        ls.say(f"the {form.upper()} of `{listing.file.stem}` is in {listing.file}")
    return ls.described(listing)


async def _show_launches(ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    """It only reads the source, so it needs no trust."""
    snapshot = await ls.engine.kernels(path)
    kernel = snapshot.kernel(path, target.kernel)
    found = [publishing.location(ls.positions, snapshot, span) for span in insight.launches(snapshot, kernel)]
    if found and ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(found[0].uri, take_focus=True, selection=found[0].range))
    elif not found:
        ls.say(f"no launch of `{kernel.name}` was found in its package")
    return {"locations": found}


@dataclass(frozen=True, slots=True)
class Command:
    lens: str | None
    """The title of the lens that every kernel has for it."""
    progress: str | None
    act: Callable[[Session, str, Target], Awaitable[Mapping[str, Any]]]


SHOW_PTX, SHOW_SASS, SHOW_LAUNCHES = "oxide.showPtx", "oxide.showSass", "oxide.showLaunches"
RUN, DEBUG, SANITIZE, SAVE_RUN = "oxide.run", "oxide.debug", "oxide.sanitize", "oxide.saveRun"
RUN_PROGRAM, DEBUG_PROGRAM = "oxide.runProgram", "oxide.debugProgram"
COMMANDS = {
    RUN: Command("Run", "Running", running.run),
    DEBUG: Command("Debug", "Preparing to debug", running.debug),
    SANITIZE: Command("Sanitize", "Sanitizing", running.sanitize),
    SAVE_RUN: Command(None, "Saving a run of", running.save),
    RUN_PROGRAM: Command(None, None, running.run_program),
    DEBUG_PROGRAM: Command(None, "Building for the debugger:", running.debug_program),
    SHOW_PTX: Command("PTX", "Compiling", partial(_show, "ptx")),
    SHOW_SASS: Command(None, "Assembling", partial(_show, "sass")),
    SHOW_LAUNCHES: Command(None, None, _show_launches),
}


async def execute(ls: Session, params: types.ExecuteCommandParams) -> Mapping[str, Any]:
    """A job that cannot be done is shown to the user, and answered with `{"error": message}`."""
    try:
        command, target = COMMANDS[params.command], cattrs.structure((params.arguments or [])[0], Target)
    except (LookupError, TypeError, cattrs.BaseValidationError):
        usage = f'the commands are {", ".join(COMMANDS)}, and each takes [{{"uri": ..., "kernel": ...}}]'
        raise JsonRpcInvalidParams(usage) from None
    task, path = asyncio.current_task(), ls.positions.path(target.uri) or target.uri
    assert task is not None
    try:
        if command.progress is None:
            return await command.act(ls, path, target)
        async with ls.working(
            f"{command.progress} {target.run or target.kernel or Path(path).name}", cancel=task.cancel
        ):
            return await command.act(ls, path, target)
    except ToolError as error:
        ls.say(str(error), types.MessageType.Error)
        return {"error": str(error)}
