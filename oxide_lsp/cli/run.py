"""`oxide-lsp run`, `sanitize`, `debug` and `launch`."""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.engine import actions, whole_program
from oxide_lsp.engine.actions import Actions, Result
from oxide_lsp.engine.service import Service
from oxide_lsp.executors import sanitizer
from oxide_lsp.executors.runner import Runner
from oxide_lsp.launch import comparing, plan
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch
from oxide_lsp.render import report
from oxide_lsp.workspace.runs import SavedRun
from oxide_lsp.workspace.settings import Run

T = TypeVar("T")


def _act(options: argparse.Namespace, act: Callable[[Actions, LaunchOptions, SavedRun | None], Awaitable[T]]) -> T:
    arch = getattr(options, "arch", None)
    choices = LaunchOptions(options.grid, options.block, options.shared, dict(options.arg))

    async def work() -> T:
        async with Service() as service:
            snapshot, path = await loading.load(service, options.file, options)
            saved = snapshot.project.saved_run(options.run) if options.run else None
            name = options.kernel or (saved.kernel if saved else None)
            snapshot = await loading.previewed(service, snapshot, path, name, arch)
            assert snapshot.compilation is not None
            has_errors = loading.show_errors(snapshot)
            if has_errors and not snapshot.analysis.kernels:
                sys.exit(FOUND)
            if has_errors and snapshot.kernel(path, name).key in snapshot.compilation.failures:
                sys.exit(FOUND)
            acting = Actions(service.tools, await loading.built(service.tools, snapshot, arch), path, name)
            return await act(acting, actions.choices_of(saved, choices) if saved else choices, saved)

    return asyncio.run(work())


def warn(objection: LaunchDiagnostic) -> None:
    print(report.objection(objection), file=sys.stderr, flush=True)


def _shown(result: Result, options: argparse.Namespace, text: str) -> int:
    if getattr(options, "out", None):
        comparing.save(result.prepared, result.outcome.outputs, options.out)
    print(json.dumps(result.as_json()) if options.format == "json" else text)
    for line in report.findings(result.prepared.description, result.outcome.reports) * (options.format == "json"):
        print(line, file=sys.stderr)
    return FOUND if result.has_failed else CLEAN


def run(options: argparse.Namespace) -> int:
    async def prepare(acting: Actions, choices: LaunchOptions, saved: SavedRun | None) -> int:
        prepared = await acting.preparer.prepare(choices, arch=options.arch)
        for objection in prepared.description.objections:
            warn(objection)
        prepared.save(options.prepare)
        return CLEAN

    async def start(acting: Actions, choices: LaunchOptions, saved: SavedRun | None) -> int:
        result = await acting.run(choices, warn, saved=saved, arch=options.arch)
        status = _shown(result, options, result.as_text())
        if options.save:
            written = acting.save(
                options.save, result.prepared, choices.folder, result.outcome if options.expect else None
            )
            print(f"note: saved the run `{options.save}` in {written}", file=sys.stderr)
        return status

    return _act(options, prepare if options.prepare else start)


def _sanitized(result: Result, options: argparse.Namespace) -> int:
    return _shown(result, options, "\n  ".join(report.sanitized(result.prepared.description, result.outcome)))


def sanitize(options: argparse.Namespace) -> int:
    tools = options.tool or list(sanitizer.TOOLS)
    return _sanitized(_act(options, lambda acting, choices, saved: acting.sanitize(choices, tools)), options)


def launch(options: argparse.Namespace) -> int:
    prepared, usual = PreparedLaunch.load(options.folder), Run()
    plan.check(prepared)
    for objection in prepared.description.objections:
        warn(objection)

    async def work() -> Result:
        runner = Runner()
        try:
            device = await runner.device("gpu" if options.sanitize else options.on or usual.on, options.device or 0)
            if options.sanitize:
                seconds = options.timeout or usual.sanitize_timeout
                return Result(prepared, await sanitizer.sanitize(prepared, device, list(sanitizer.TOOLS), seconds))
            return Result(prepared, await runner.run(prepared, device, options.timeout or usual.timeout))
        finally:
            await runner.close()

    result = asyncio.run(work())
    return _sanitized(result, options) if options.sanitize else _shown(result, options, result.as_text())


def debug(options: argparse.Namespace) -> int:
    thread = (
        Thread(options.in_block or (0, 0, 0), options.thread or (0, 0, 0))
        if options.thread or options.in_block
        else None
    )

    async def of_kernel(acting: Actions, choices: LaunchOptions, saved: SavedRun | None) -> cuda_gdb.Session:
        return await acting.debug(choices, options.line and (acting.kernel.name_span.path, options.line - 1), thread)

    async def of_program() -> cuda_gdb.Session:
        async with Service() as service:
            snapshot, path = await loading.load(service, options.file, options)
            return await whole_program.debug(service.tools, snapshot, path, loading.show_step)

    command = (asyncio.run(of_program()) if options.program else _act(options, of_kernel)).command
    at = command.index("--args")
    command[at:at] = [word for line in options.ex for word in ("-ex", line)]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the debugger's
    return CLEAN if subprocess.run(command, check=False).returncode == 0 else FAILED
