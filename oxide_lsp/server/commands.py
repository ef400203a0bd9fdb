"""The commands behind the lenses. docs/protocol.md is their contract."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cattrs
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from oxide_lsp.doctor.checks import examine
from oxide_lsp.engine import instances
from oxide_lsp.engine.live_views import LiveView
from oxide_lsp.engine.views import Form, View
from oxide_lsp.errors import ToolError
from oxide_lsp.features import insight
from oxide_lsp.render import doctor_report, proofs
from oxide_lsp.server import choices, estimates, listings, measuring, names, publishing, run_saving, running
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workspace import folders, settings_file
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import ARCHITECTURE, Settings


def _view(form: Form, path: str, target: CommandTarget) -> View:
    if target.arch is not None and not re.fullmatch(ARCHITECTURE, target.arch):
        raise ToolError(f"{target.arch!r} is not an architecture such as sm_90")
    return View(path, target.kernel, form, target.arch, target.compiler, target.saved)


async def _show_listing(form: Form, ls: Session, path: str, target: CommandTarget) -> Answer:
    listing = await ls.listings.open(_view(form, path, target))
    if target.quiet:
        return ls.described(listing)
    selection = None
    if target.line is not None and (lines := listing.document.lines_of((path, target.line))):
        start = types.Position(lines[0], 0)
        selection = types.Range(start, start)
    if ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(listing.uri, take_focus=True, selection=selection))
    else:
        ls.say(f"the {form.upper()} of `{Path(listing.name).stem}` is in {listing.file or listing.uri}")
    return ls.described(listing)


async def _follow_listing(ls: Session, path: str, target: CommandTarget) -> Answer:
    view = _view(listings.form_of(target.listing), path, target)
    return ls.described(ls.listings.resume(target.listing, view, target.last_seen))


async def _show_launches(ls: Session, path: str, target: CommandTarget) -> Answer:
    """It only reads the source, so it needs no trust."""
    snapshot = await ls.engine.kernels(path)
    kernel = snapshot.kernel(path, target.kernel)
    spans = insight.launches(snapshot, kernel, instances.entry_name(kernel, target.kernel))
    locations = [publishing.location(ls.positions, snapshot, span) for span in spans]
    if not locations:
        name = target.kernel or kernel.name
        ls.say(f"no launch of `{name}` was found; one may be in another project, or in a form not followed")
    elif len(locations) > 1 and ls.supports("experimental", "oxide", "showLaunches"):
        definition = publishing.location(ls.positions, snapshot, kernel.name_span)
        ls.protocol.notify("oxide/showLaunches", {"definition": definition, "locations": locations})
    elif ls.supports("window", "show_document", "support"):
        first = locations[0]
        ls.window_show_document(types.ShowDocumentParams(first.uri, take_focus=True, selection=first.range))
    return {"locations": locations}


async def _saved_ptx(ls: Session, path: str, target: CommandTarget) -> Answer:
    view = replace(_view("ptx", path, target), is_saved=True)
    rendering = await LiveView(ls.engine, view).render()
    if isinstance(rendering.result, ToolError):
        raise rendering.result
    return {"ptx": rendering.result.document.text}


async def _prove(ls: Session, path: str, target: CommandTarget) -> Answer:
    snapshot = await ls.engine.with_preview(path, target.kernel)
    kernel = snapshot.kernel(path, target.kernel)
    wanted_entry = instances.entry_name(kernel, target.kernel)
    if wanted_entry is not None and snapshot.compilation is not None:
        instances.required(kernel, snapshot.compilation, target.kernel)
    of_all_instances = await ls.engine.proofs(snapshot, kernel)
    wanted = [proof for proof in of_all_instances if wanted_entry in (None, proof.entry.signature.entry)]
    ls.say(" ".join(f"`{proof.entry.signature.entry}`: {'; '.join(proofs.summary(proof))}." for proof in wanted))
    return {"kernels": [proofs.as_json(proof) for proof in wanted]}


async def _doctor(ls: Session, path: str, target: CommandTarget) -> Answer:
    """Check the tools. A folder that is not trusted has no say in which those are."""
    given = Path(path)
    if snapshot := await ls.engine.snapshot(path):
        folder = snapshot.project.folder
    else:
        folder = given if given.is_dir() else given.parent
    is_trusted = given.is_absolute() and await ls.trusts(folder)
    if is_trusted:
        settings, _ = settings_file.settings_of(folder, Files(), ls.engine.settings)
        report = await examine(ls.engine.tools.executors, folder, settings)
    else:
        report = await examine(ls.engine.tools.executors, folders.cache(), Settings())
        if given.is_absolute():
            report = report.without_trust()
    return {**doctor_report.as_json(report), "text": doctor_report.as_text(report), "trusted": is_trusted}


@dataclass(frozen=True, slots=True)
class ServerCommand:
    progress: str | None
    """The title of its progress, where `{}` is the run, the kernel or the file. None if it shows none, or its own."""
    act: Callable[[Session, str, CommandTarget], Awaitable[Answer]]


COMMANDS = {
    names.RUN: ServerCommand(None, running.run),
    names.DEBUG: ServerCommand("Preparing to debug {}", running.debug),
    names.SANITIZE: ServerCommand(None, running.sanitize),
    names.PROFILE: ServerCommand(None, measuring.profile),
    names.TUNE: ServerCommand(None, measuring.tune),
    names.SAVE_RUN: ServerCommand("Saving a run of {}", run_saving.save_run),
    names.SAVE_OUTPUTS: ServerCommand("Saving the outputs of {}", run_saving.save_shown_outputs),
    names.SHOW_VALUES: ServerCommand(None, running.values),
    names.STOP: ServerCommand(None, running.stop),
    names.RUN_PROGRAM: ServerCommand(None, running.run_program),
    names.DEBUG_PROGRAM: ServerCommand("Building for the debugger: {}", running.debug_program),
    names.SHOW_PTX: ServerCommand("Compiling {}", partial(_show_listing, "ptx")),
    names.SHOW_SASS: ServerCommand("Assembling {}", partial(_show_listing, "sass")),
    names.SAVED_PTX: ServerCommand("Compiling the saved {}", _saved_ptx),
    names.FOLLOW_LISTING: ServerCommand(None, _follow_listing),
    names.SHOW_LAUNCHES: ServerCommand(None, _show_launches),
    names.PROVE: ServerCommand("Proving {}", _prove),
    names.SHOW_COST: ServerCommand("Estimating {}", estimates.show_cost),
    names.DOCTOR: ServerCommand("Checking the tools for {}", _doctor),
    names.FETCH: ServerCommand("Running cargo fetch", choices.fetch),
    names.CHOOSE_FEATURES: ServerCommand(None, choices.choose_features),
    names.PICK_INSTANCE: ServerCommand("Listing the instances of {}", choices.pick_instance),
}


async def execute(ls: Session, params: types.ExecuteCommandParams) -> Answer:
    """Run a command. A job that cannot be done is shown to the user, and answered with `{"error": message}`."""
    command, target = _parsed(params)
    path = ls.positions.path(target.uri) or target.uri
    try:
        if command.progress is None:
            return await command.act(ls, path, target)
        task = asyncio.current_task()
        assert task is not None
        title = command.progress.format(target.run or target.kernel or Path(path).name)
        async with ls.working(title, cancel=task.cancel):
            return await command.act(ls, path, target)
    except ToolError as error:
        if not target.quiet:
            ls.say(str(error), types.MessageType.Error)
        return {"error": str(error)}


def _parsed(params: types.ExecuteCommandParams) -> tuple[ServerCommand, CommandTarget]:
    arguments = params.arguments or []
    try:
        return COMMANDS[params.command], cattrs.structure(arguments[0], CommandTarget)
    except (LookupError, TypeError, cattrs.BaseValidationError):
        usage = f'the commands are {", ".join(COMMANDS)}, and each takes [{{"uri": ..., "kernel": ...}}]'
        raise JsonRpcInvalidParams(usage) from None
