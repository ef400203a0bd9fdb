"""The commands that run, sanitize, debug and save a launch."""

import itertools
import shlex
from collections.abc import Collection

import cattrs
from lsprotocol import types

from oxide_analyzers.text import Source
from oxide_lsp.debug.cuda_gdb import DebugSession
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.result import RunResult
from oxide_lsp.features import actions, whole_program
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import saved_runs
from oxide_lsp.launch.outputs import save_outputs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic
from oxide_lsp.render import plots, run_json, run_text
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.runs import SavedRun

_ELEMENTS_SENT = 1024
_REPLACE = "Replace"


async def _resolved(ls: Session, path: str, target: CommandTarget) -> tuple[Actions, LaunchOptions, SavedRun | None]:
    """The kernel and the launch that a target means, and the saved run that it starts from."""
    project = (await ls.engine.trusted(path)).project
    saved = project.saved_run(target.run) if target.run else None
    choices = target.choices(project.folder)
    kernel_name = target.kernel
    if saved is not None:
        choices = saved_runs.options_of(saved, choices)
        kernel_name = kernel_name or saved.kernel
    snapshot = await ls.engine.with_preview(path, kernel_name)
    return Actions(ls.engine.tools, snapshot, path, kernel_name), choices, saved


def _publish_findings(ls: Session, acting: Actions, result: RunResult) -> None:
    ls.engine.observe(acting.snapshot, acting.kernel, result.executor_name, acting.diagnostics(result))


def _warner(ls: Session, target: CommandTarget) -> actions.Warn:
    def warn(diagnostic: LaunchDiagnostic) -> None:
        if not target.quiet:
            ls.say(f"against this launch: {run_text.diagnostic_line(diagnostic)}", types.MessageType.Warning)

    return warn


async def run(ls: Session, path: str, target: CommandTarget) -> Answer:
    acting, choices, saved = await _resolved(ls, path, target)
    result = await acting.run(choices, _warner(ls, target), target.on, saved)
    description, outcome = result.launch.description, result.outcome
    _publish_findings(ls, acting, result)
    files = {}
    if target.out:
        files = save_outputs(description, outcome.outputs, acting.snapshot.project.folder / target.out)
    answer = {
        "uri": target.uri,
        "target": cattrs.unstructure(target),
        "run": target.run,
        **run_json.as_json(result, _ELEMENTS_SENT),
        "text": run_text.full_text(result),
        "files": {name: file.as_uri() for name, file in files.items()},
        "plots": {name: plots.plot_of(description, outcome, name) for name in outcome.outputs},
    }
    if target.quiet:
        return answer
    return ls.tell("runResult", answer, run_text.one_line(result), result.has_failed)


async def sanitize(ls: Session, path: str, target: CommandTarget) -> Answer:
    acting, choices, _ = await _resolved(ls, path, target)
    result = await acting.sanitize(choices)
    _publish_findings(ls, acting, result)
    lines = run_text.sanitizer_lines(result)
    ls.say("; ".join(lines[:2]), types.MessageType.Warning if result.outcome.findings else types.MessageType.Info)
    return {"uri": target.uri, **run_json.as_json(result, 0), "text": "\n".join(lines)}


async def save(ls: Session, path: str, target: CommandTarget) -> Answer:
    if target.uri.startswith("untitled:"):
        raise ToolError("a run is saved beside its kernel, and this one is untitled; save it as a file first")
    acting, choices, saved = await _resolved(ls, path, target)
    project = acting.snapshot.project
    if _has_unsaved_changes(ls, key(project.folder / runs.FILE_NAME)):
        raise ToolError(f"{runs.FILE_NAME} has unsaved changes; save it first")

    if target.name:
        name = target.name
    elif saved is not None:
        name = saved.name
    else:
        name = _unused_name(acting.kernel.name, taken={other.name for other in project.runs})
    if name != target.run and not target.replace:
        await _confirm_name(ls, acting, name)

    if target.expect:
        result = await acting.run(choices, _warner(ls, target), target.on)
        file = acting.save(name, result.launch, choices.folder, expected=result)
    else:
        executor = await acting.executor(target.on)
        prepared = await acting.preparer.prepare(choices, executor.requirements)
        file = acting.save(name, prepared, choices.folder, expected=None)
    ls.engine.refresh()

    if target.name is None and ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(file.as_uri(), take_focus=True))
    else:
        ls.say(f"saved the run `{name}` in {file}")
    return {"uri": file.as_uri(), "name": name}


async def _confirm_name(ls: Session, acting: Actions, name: str) -> None:
    """Raises unless the name is free, or the user lets its run be replaced."""
    taken = acting.run_called(name)
    if taken is None:
        return
    if not ls.supports("window", "show_message"):
        acting.require_own_name(name)
        return
    question = f"There is a saved run `{name}`, of `{taken.kernel}`. Replace it?"
    choices = [types.MessageActionItem(_REPLACE), types.MessageActionItem("Keep it")]
    asked = types.ShowMessageRequestParams(types.MessageType.Warning, question, choices)
    answer = await ls.window_show_message_request_async(asked)
    if answer is None or answer.title != _REPLACE:
        raise ToolError(f"nothing was saved, since `{name}` is taken; save the run under another name")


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


async def debug(ls: Session, path: str, target: CommandTarget) -> Answer:
    acting, choices, _ = await _resolved(ls, path, target)
    stop_at = None
    if target.line is not None:
        stop_path = ls.positions.path(target.stop or target.uri) or path
        stop_at = (stop_path, target.line)
    session = await acting.debug(choices, stop_at, target.thread)
    return _start_debugger(ls, acting.kernel.name, session)


async def debug_program(ls: Session, path: str, target: CommandTarget) -> Answer:
    snapshot = await ls.engine.trusted(path)
    session = await whole_program.debug(ls.engine.tools, snapshot, path, lambda step: None)
    return _start_debugger(ls, snapshot.project.folder.name, session)


def _start_debugger(ls: Session, name: str, session: DebugSession) -> Answer:
    answer = {
        "kernel": name,
        "command": session.terminal_command(),
        "cwd": str(session.folder),
        "adapter": session.adapter_command(),
        "configuration": session.launch_configuration(),
        "breakpoint": session.stop and {"uri": ls.positions.uri(session.stop.file), "line": session.stop.line},
    }
    return ls.tell(
        "startDebugger", answer, f"to debug `{name}`, run this in a terminal: {shlex.join(session.terminal_command())}"
    )


async def run_program(ls: Session, path: str, target: CommandTarget) -> Answer:
    command, folder = whole_program.run_command(await ls.engine.trusted(path), path)
    message = f"run this in a terminal, in {folder}: {shlex.join(command)}"
    return ls.tell("runInTerminal", {"command": command, "cwd": str(folder)}, message)
