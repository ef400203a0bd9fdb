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

from oxide_lsp.engine import doctor, insight, proofs
from oxide_lsp.engine.views import View
from oxide_lsp.errors import ToolError
from oxide_lsp.server import choices, names, publishing, running
from oxide_lsp.server.session import Session
from oxide_lsp.server.targets import Target
from oxide_lsp.workspace import folders, settings_file
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import ARCHITECTURE, Settings


def _view(form: Literal["ptx", "sass"], path: str, target: Target) -> View:
    if target.arch is not None and not re.fullmatch(ARCHITECTURE, target.arch):
        raise ToolError(f"{target.arch!r} is not an architecture such as sm_90")
    return View(path, target.kernel, form, target.arch, target.compiler)


async def _show(form: Literal["ptx", "sass"], ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    listing = await ls.listings.open(_view(form, path, target))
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
        ls.say(f"no launch of `{kernel.name}` was found; one may be in another project, or in a form not followed")
    return {"locations": found}


async def _saved_ptx(ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    return {"ptx": await ls.engine.saved_text(_view("ptx", path, target))}


async def _prove(ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    snapshot = await ls.engine.with_preview(path, target.kernel)
    found = await ls.engine.proofs(snapshot, snapshot.kernel(path, target.kernel))
    ls.say(" ".join(f"`{one.entry.signature.entry}`: {'; '.join(proofs.summary(one))}." for one in found))
    return {"kernels": [proofs.as_json(one) for one in found]}


async def _doctor(ls: Session, path: str, target: Target) -> Mapping[str, Any]:
    """A folder that is not trusted is left out of it."""
    snapshot, given = await ls.engine.snapshot(path), Path(path)
    folder = snapshot.project.folder if snapshot else given if given.is_dir() else given.parent
    is_trusted = given.is_absolute() and await ls.trusts(folder)
    settings = settings_file.settings_of(folder, Files(), ls.engine.settings)[0] if is_trusted else Settings()
    found = await doctor.examine(ls.engine.tools, folder if is_trusted else folders.cache(), settings)
    return {**found.as_json(), "text": found.as_text(), "trusted": is_trusted}


@dataclass(frozen=True, slots=True)
class Command:
    progress: str | None
    act: Callable[[Session, str, Target], Awaitable[Mapping[str, Any]]]


COMMANDS = {
    names.RUN: Command("Running", running.run),
    names.DEBUG: Command("Preparing to debug", running.debug),
    names.SANITIZE: Command("Sanitizing", running.sanitize),
    names.SAVE_RUN: Command("Saving a run of", running.save),
    names.RUN_PROGRAM: Command(None, running.run_program),
    names.DEBUG_PROGRAM: Command("Building for the debugger:", running.debug_program),
    names.SHOW_PTX: Command("Compiling", partial(_show, "ptx")),
    names.SHOW_SASS: Command("Assembling", partial(_show, "sass")),
    names.SAVED_PTX: Command("Compiling the saved", _saved_ptx),
    names.SHOW_LAUNCHES: Command(None, _show_launches),
    names.PROVE: Command("Proving", _prove),
    names.DOCTOR: Command("Checking the tools for", _doctor),
    names.FETCH: Command("Fetching the dependencies of", choices.fetch),
    names.CHOOSE_FEATURES: Command(None, choices.choose_features),
    names.PICK_INSTANCE: Command(None, choices.pick_instance),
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
        if not target.quiet:
            ls.say(str(error), types.MessageType.Error)
        return {"error": str(error)}
