"""The commands that run, sanitize and debug a launch, and the questions about a result."""

import asyncio
import contextlib
import math
import shlex
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, NamedTuple

import cattrs
import numpy as np
from lsprotocol import types

from oxide_lsp.compile.result import Progress
from oxide_lsp.debug import emulator_job
from oxide_lsp.debug.cuda_gdb import DebugSession
from oxide_lsp.debug.emulator_job import EmulatorDebugJob, SavedDebugJob
from oxide_lsp.engine.run_inputs import RunInputs
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.progress import RunProgress
from oxide_lsp.executors.result import RunResult
from oxide_lsp.executors.stopping import unless_stopped
from oxide_lsp.features import whole_program
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import literals
from oxide_lsp.render import plots, run_json, run_text
from oxide_lsp.render.progress import describe_progress
from oxide_lsp.server import run_saving
from oxide_lsp.server.run_registry import KeptRun
from oxide_lsp.server.run_targets import resolved, warner
from oxide_lsp.server.session import Answer, Session
from oxide_lsp.server.targets import CommandTarget
from oxide_lsp.workers import reports

_ELEMENTS_SENT = 1024
_NOT_KEPT = "the server no longer has this run, so it cannot tell what has changed since"


class Job(NamedTuple):
    stop: asyncio.Event
    progress: Progress


@contextlib.asynccontextmanager
async def job_of(ls: Session, verb: str, path: str, target: CommandTarget) -> AsyncIterator[Job]:
    """Shows the progress of a run, and lets the user stop it."""
    title = f"{verb} {target.run or target.kernel or Path(path).name}"

    def notify(step: str | None) -> None:
        if ls.supports("experimental", "oxide", "runProgress"):
            ls.protocol.notify(
                "oxide/runProgress", {"uri": target.uri, "job": target.job, "title": title, "step": step}
            )

    with ls.runs.in_progress(target) as stop:
        async with ls.working(title, cancel=stop.set) as report:

            def progress(step: str) -> None:
                report(step)
                notify(step)

            def show_report(report: object) -> None:
                if isinstance(report, RunProgress):
                    progress(describe_progress(report))

            progress("compiling")
            try:
                with reports.heard_by(show_report):
                    yield Job(stop, progress)
            finally:
                notify(None)


def _publish_findings(ls: Session, acting: Actions, result: RunResult) -> None:
    if not result.outcome.was_stopped:
        ls.engine.observe(acting.snapshot, acting.kernel, result.executor_name, acting.diagnostics(result))


def reason_outdated(ls: Session, inputs: RunInputs) -> str | None:
    changed = inputs.first_change(ls.engine.documents, ls.engine.settings)
    return None if changed is None else run_text.describe_changed_input(changed)


def dated(message: str, why_outdated: str | None) -> str:
    return f"out of date ({why_outdated}): {message}" if why_outdated else message


async def run(ls: Session, path: str, target: CommandTarget) -> Answer:
    async with job_of(ls, "Running", path, target) as job:
        acting, choices, saved = await unless_stopped(resolved(ls, path, target), job.stop)
        inputs = RunInputs(acting.snapshot, choices, saved)
        result = await acting.run(choices, warner(ls, target), target.on, saved, stop=job.stop, progress=job.progress)
        _publish_findings(ls, acting, result)
        described = await asyncio.to_thread(_described, result)
    files = {}
    if target.out:
        files = await run_saving.write_outputs(ls, result, acting.snapshot.project.folder / target.out, target.replace)
    is_shown = target.job is not None or not target.quiet
    why_outdated = reason_outdated(ls, inputs)
    answer = {
        "uri": target.uri,
        "target": cattrs.unstructure(target),
        "run": target.run,
        "id": ls.runs.keep(KeptRun(result, inputs, choices.folder)) if is_shown else None,
        "outdated": why_outdated,
        "files": files,
        **described,
    }
    if target.quiet:
        return answer
    has_failed = result.has_failed and not result.blames_a_guess
    return ls.tell("runResult", answer, dated(run_text.one_line(result), why_outdated), has_failed)


def _described(result: RunResult) -> Answer:
    return {
        **run_json.as_json(result, _ELEMENTS_SENT),
        "text": run_text.full_text(result),
        "plots": plots.plots_of(result),
    }


async def sanitize(ls: Session, path: str, target: CommandTarget) -> Answer:
    async with job_of(ls, "Sanitizing", path, target) as job:
        acting, choices, saved = await unless_stopped(resolved(ls, path, target), job.stop)
        inputs = RunInputs(acting.snapshot, choices, saved)
        job.progress("running under compute-sanitizer")
        result = await acting.sanitize(choices, stop=job.stop)
    _publish_findings(ls, acting, result)
    lines = run_text.sanitizer_lines(result)
    up_to_first_finding = lines[: 2 + len(run_text.caveats(result))]
    message = dated("; ".join(up_to_first_finding), reason_outdated(ls, inputs))
    ls.say(message, types.MessageType.Warning if result.outcome.findings else types.MessageType.Info)
    return {"uri": target.uri, **run_json.as_json(result, 0), "text": "\n".join(lines)}


async def stop(ls: Session, path: str, target: CommandTarget) -> Answer:
    return {"stopped": ls.runs.stop(target.job)}


async def state(ls: Session, params: Any) -> Answer:
    """Whether the result with the `id` is what a run would give now."""
    inputs = ls.runs.inputs_of(str(getattr(params, "id", None)))
    return {"outdated": reason_outdated(ls, inputs) if inputs else _NOT_KEPT}


async def values(ls: Session, path: str, target: CommandTarget) -> Answer:
    """The page of a kept result's output that has the element at `index`."""
    result = ls.runs.require(target.result).result
    description, outcome = result.launch.description, result.outcome
    if target.name not in outcome.outputs:
        raise ToolError(f"this run has no output `{target.name}`; it has: {', '.join(outcome.outputs) or 'none'}")
    shape = description.shape_of(target.name, outcome.outputs[target.name])
    return plots.table_of(description, outcome, target.name, _flat_index(str(target.index), shape))


def _flat_index(text: str, shape: tuple[int, ...]) -> int:
    try:
        indices = literals.indices(text)
        return int(np.ravel_multi_index(indices, shape if len(indices) > 1 else (math.prod(shape),)))
    except (ValueError, TypeError):
        raise ToolError(f"there is no element {text!r} among {'×'.join(map(str, shape))}; count from 0") from None


async def debug(ls: Session, path: str, target: CommandTarget) -> Answer:
    acting, choices, _ = await resolved(ls, path, target)
    stop_at = None
    if target.line is not None:
        stop_path = ls.positions.path(target.stop or target.uri) or path
        stop_at = (stop_path, target.line)
    session = await acting.debug(choices, stop_at, target.thread, target.on, target.last_store)
    if isinstance(session, EmulatorDebugJob):
        return _start_debugger(ls, acting.kernel.name, await asyncio.to_thread(emulator_job.save, session))
    return _start_debugger(ls, acting.kernel.name, session)


async def debug_program(ls: Session, path: str, target: CommandTarget) -> Answer:
    snapshot = await ls.engine.trusted(path)
    session = await whole_program.debug(ls.engine.tools, snapshot, path, lambda step: None)
    return _start_debugger(ls, snapshot.project.folder.name, session)


def _start_debugger(ls: Session, name: str, session: DebugSession | SavedDebugJob) -> Answer:
    answer = {
        "kernel": name,
        "on": "gpu" if isinstance(session, DebugSession) else "cpu",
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
