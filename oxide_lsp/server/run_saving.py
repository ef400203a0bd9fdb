"""The commands that save a run or its outputs. They ask before they replace anything."""

import asyncio
import itertools
import os
from collections.abc import Collection
from pathlib import Path

from lsprotocol import types

from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch.outputs import output_files, save_outputs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.render import run_text
from oxide_lsp.server.run_targets import resolved, warner
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files, key

_REPLACE = "Replace"
_KEEP = "Keep it"


async def save_run(ls: Session, path: str, target: CommandTarget) -> Answer:
    if target.uri.startswith("untitled:"):
        raise ToolError("a run is saved beside its kernel, and this one is untitled; save it as a file first")
    acting, choices, saved = await resolved(ls, path, target)
    project = acting.snapshot.project
    if _has_unsaved_changes(ls, key(project.folder / runs.FILE_NAME)):
        raise ToolError(f"{runs.FILE_NAME} has unsaved changes; save it first")

    if target.name:
        name = target.name
    elif saved is not None:
        name = saved.name
    else:
        name = _unused_name(acting.kernel.name, taken={other.name for other in project.runs})
    if not target.replace:
        await _confirm_name(ls, acting, name)

    if target.result is not None:
        file = _save_kept_launch(ls, acting, name, target)
    else:
        file = await _save_new_launch(ls, acting, name, target, choices)
    ls.engine.refresh()

    if target.name is None and ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(file.as_uri(), take_focus=True))
    else:
        ls.say(f"saved the run `{name}` in {file}")
    return {"uri": file.as_uri(), "name": name}


def _save_kept_launch(ls: Session, acting: Actions, name: str, target: CommandTarget) -> Path:
    kept = ls.runs.require(target.result)
    if changed := kept.inputs.changed_argument_file():
        raise ToolError(f"{run_text.describe_changed_input(changed)}, so its launch cannot be saved; run it again")
    return acting.save(name, kept.result.launch, kept.argument_folder, kept.result if target.expect else None)


async def _save_new_launch(
    ls: Session, acting: Actions, name: str, target: CommandTarget, choices: LaunchOptions
) -> Path:
    if target.expect:
        result = await acting.run(choices, warner(ls, target), target.on)
        return acting.save(name, result.launch, choices.folder, expected=result)
    executor = await acting.executor(target.on)
    prepared = await acting.preparer.prepare(choices, executor.requirements)
    return acting.save(name, prepared, choices.folder, expected=None)


async def save_shown_outputs(ls: Session, path: str, target: CommandTarget) -> Answer:
    kept = ls.runs.require(target.result)
    if not target.out:
        raise ToolError("give `out`, the folder to save the outputs in")
    if not kept.result.outcome.outputs:
        raise ToolError("this run has no outputs to save")
    folder = kept.argument_folder / target.out
    files = await write_outputs(ls, kept.result, folder, target.replace)
    ls.say(f"saved {', '.join(f'{name}.npy' for name in files)} in {folder}")
    return {"files": files}


async def write_outputs(ls: Session, result: RunResult, folder: Path, may_replace: bool) -> dict[str, str]:
    """Returns the URI of each output's file."""
    outputs = result.outcome.outputs
    existing = ", ".join(file.name for file in output_files(outputs, folder).values() if os.path.lexists(file))
    must_ask = existing and not may_replace and _can_ask(ls)
    if must_ask and not await _lets_us_replace(ls, f"{folder} already has {existing}."):
        raise ToolError(f"nothing was saved, since {folder} already has {existing}; choose another folder")
    files = await asyncio.to_thread(save_outputs, result.launch.description, outputs, folder)
    return {name: file.as_uri() for name, file in files.items()}


async def _confirm_name(ls: Session, acting: Actions, name: str) -> None:
    """Raises unless the name is free, or the user lets its run be replaced."""
    taken = acting.run_called(name)
    if taken is None:
        return
    if not _can_ask(ls):
        acting.require_own_name(name)
    elif not await _lets_us_replace(ls, f"There is a saved run `{name}`, of `{taken.kernel}`."):
        raise ToolError(f"nothing was saved, since `{name}` is taken; save the run under another name")


def _can_ask(ls: Session) -> bool:
    return bool(ls.supports("window", "show_message"))


async def _lets_us_replace(ls: Session, what_is_there: str) -> bool:
    choices = [types.MessageActionItem(_REPLACE), types.MessageActionItem(_KEEP)]
    asked = types.ShowMessageRequestParams(types.MessageType.Warning, f"{what_is_there} Replace it?", choices)
    answer = await ls.window_show_message_request_async(asked)
    return answer is not None and answer.title == _REPLACE


def _has_unsaved_changes(ls: Session, path: str) -> bool:
    in_editor = ls.engine.documents.get(path)
    if in_editor is None:
        return False
    on_disk = Files().source(path)
    saved_data = on_disk.data if isinstance(on_disk, Source) else b""
    return in_editor.data.splitlines() != saved_data.splitlines()


def _unused_name(stem: str, taken: Collection[str]) -> str:
    """`stem`, or else `stem-2`, `stem-3` and so on."""
    numbered = (f"{stem}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem], numbered) if name not in taken)
