"""The commands that run, sanitize, debug and save a launch."""

import shlex

import cattrs
from lsprotocol import types

from oxide_lsp.engine import actions, programs
from oxide_lsp.engine.actions import Actions, Result
from oxide_lsp.errors import ToolError
from oxide_lsp.run import comparing, debugger, plots, report
from oxide_lsp.run.plan import Choices
from oxide_lsp.run.prepared import Objection
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import Target
from oxide_lsp.workspace import runs
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.runs import SavedRun

_ELEMENTS_SENT = 1024


async def _resolved(ls: Session, path: str, target: Target) -> tuple[Actions, Choices, SavedRun | None]:
    project = (await ls.engine.trusted(path)).project
    saved = project.saved_run(target.run) if target.run else None
    choices = target.choices(project.folder)
    name = target.kernel or (saved.kernel if saved else None)
    acting = Actions(ls.engine.tools, await ls.engine.with_preview(path, name), path, name)
    return acting, actions.choices_of(saved, choices) if saved else choices, saved


def _observe(ls: Session, acting: Actions, tool: str, result: Result) -> None:
    ls.engine.observe(acting.snapshot, acting.kernel, tool, acting.diagnostics(tool, result.prepared, result.outcome))


def _warner(ls: Session, target: Target) -> actions.Warn:
    def warn(objection: Objection) -> None:
        if not target.quiet:
            ls.say(f"against this launch: {report.objection(objection)}", types.MessageType.Warning)

    return warn


async def run(ls: Session, path: str, target: Target) -> Answer:
    acting, choices, saved = await _resolved(ls, path, target)
    result = await acting.run(choices, _warner(ls, target), target.on, saved)
    _observe(ls, acting, "GPU" if result.outcome.device.is_gpu else "emulator", result)
    folder = acting.snapshot.project.folder / target.out if target.out else None
    files = comparing.save(result.prepared, result.outcome.outputs, folder) if folder else {}
    return _show(ls, target, result, files={name: file.as_uri() for name, file in files.items()})


def _show(ls: Session, target: Target, result: Result, **more: object) -> Answer:
    about, outcome = result.prepared.description, result.outcome
    answer = {
        "uri": target.uri,
        "target": cattrs.unstructure(target),
        "run": target.run,
        **result.as_json(_ELEMENTS_SENT),
        "text": result.as_text(),
        **more,
    }
    answer["plots"] = {name: plots.reduced(about, outcome, name) for name in outcome.outputs}
    lines = [report.headline(about, outcome), *(result.mismatches or ()), *report.findings(about, outcome.reports)]
    lines += [*report.outputs(about, outcome), *outcome.printed.splitlines()[:3]]
    return answer if target.quiet else ls.tell("runResult", answer, "; ".join(lines), result.has_failed)


async def sanitize(ls: Session, path: str, target: Target) -> Answer:
    acting, choices, _ = await _resolved(ls, path, target)
    result = await acting.sanitize(choices)
    _observe(ls, acting, "compute-sanitizer", result)
    about, outcome = result.prepared.description, result.outcome
    text = report.sanitized(about, outcome)
    ls.say("; ".join(text[:2]), types.MessageType.Warning if outcome.reports else types.MessageType.Info)
    return {"uri": target.uri, **result.as_json(0), "text": "\n".join(text)}


async def save(ls: Session, path: str, target: Target) -> Answer:
    acting, choices, saved = await _resolved(ls, path, target)
    project = acting.snapshot.project
    file = key(project.folder / runs.FILE_NAME)
    if (shown := ls.engine.documents.get(file)) and shown.data.splitlines() != _on_disk(file):
        raise ToolError(f"{runs.FILE_NAME} has unsaved changes; save it first")
    taken = {one.name for one in project.runs}
    names = (acting.kernel.name + f"-{number}" * (number > 1) for number in range(1, len(taken) + 2))
    name = target.name or (saved and saved.name) or next(one for one in names if one not in taken)
    result = await acting.run(choices, _warner(ls, target), target.on) if target.expect else None
    prepared = result.prepared if result else await acting.preparer.prepare(choices, await acting.device(target.on))
    written = acting.save(name, prepared, choices.folder, result.outcome if result else None)
    ls.engine.refresh()
    if target.name is None and ls.supports("window", "show_document", "support"):
        ls.window_show_document(types.ShowDocumentParams(written.as_uri(), take_focus=True))
    else:
        ls.say(f"saved the run `{name}` in {written}")
    return {"uri": written.as_uri(), "name": name}


def _on_disk(path: str) -> list[bytes]:
    return getattr(Files().source(path), "data", b"").splitlines()


async def debug(ls: Session, path: str, target: Target) -> Answer:
    acting, choices, _ = await _resolved(ls, path, target)
    line = None if target.line is None else (ls.positions.path(target.stop or target.uri) or path, target.line)
    return _start(ls, acting.kernel.name, await acting.debug(choices, line, target.thread))


async def debug_program(ls: Session, path: str, target: Target) -> Answer:
    snapshot = await ls.engine.trusted(path)
    session = await programs.debug(ls.engine.tools, snapshot, path, lambda step: None)
    return _start(ls, snapshot.project.folder.name, session)


def _start(ls: Session, name: str, session: debugger.Session) -> Answer:
    answer = {
        "kernel": name,
        "command": session.command,
        "cwd": str(session.folder),
        "adapter": session.adapter,
        "configuration": session.configuration,
        "breakpoint": session.stop and {"uri": ls.positions.uri(session.stop.file), "line": session.stop.line},
    }
    return ls.tell("startDebugger", answer, f"to debug `{name}`, run this in a terminal: {shlex.join(session.command)}")


async def run_program(ls: Session, path: str, target: Target) -> Answer:
    command, folder = programs.run_command(await ls.engine.trusted(path), path)
    hint = f"run this in a terminal, in {folder}: {shlex.join(command)}"
    return ls.tell("runInTerminal", {"command": command, "cwd": str(folder)}, hint)
