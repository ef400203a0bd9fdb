"""`oxide-lsp run`, `sanitize`, `debug` and `launch`."""

import argparse
import asyncio
import contextlib
import json
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass

from oxide_analyzers.diagnostics import Thread
from oxide_lsp.cli import loading, progress
from oxide_lsp.cli.chosen_launch import chosen_launch
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.debug.cuda_gdb import DebugSession
from oxide_lsp.debug.emulator_job import BufferElement, EmulatorDebugJob
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import origins
from oxide_lsp.executors.findings import SanitizerTool
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.executors.protocol import Executor
from oxide_lsp.executors.result import RunResult
from oxide_lsp.executors.sanitizer import ALL_TOOLS, SanitizerExecutor
from oxide_lsp.features import whole_program
from oxide_lsp.features.actions import Actions
from oxide_lsp.launch import storage, validation
from oxide_lsp.launch.outputs import save_outputs
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDiagnostic, PreparedLaunch
from oxide_lsp.render import run_json, run_text
from oxide_lsp.workspace.runs import SavedRun
from oxide_lsp.workspace.settings import Settings


@progress.shown()
def run(options: argparse.Namespace) -> int:
    return asyncio.run(_prepare_only(options) if options.prepare else _run(options))


def sanitize(options: argparse.Namespace) -> int:
    result = asyncio.run(_sanitize(options))
    return _print_result(result, _sanitizer_text(result), options)


@progress.shown()
def launch(options: argparse.Namespace) -> int:
    prepared = storage.load(options.folder)
    validation.validate(prepared)
    for diagnostic in prepared.description.diagnostics:
        _print_diagnostic(diagnostic)
    result = asyncio.run(_run_stored(prepared, options))
    text = _sanitizer_text(result) if options.sanitize else run_text.full_text(result)
    return _print_result(result, text, options)


def debug(options: argparse.Namespace) -> int:
    session = asyncio.run(_program_session(options) if options.program else _kernel_session(options))
    if isinstance(session, EmulatorDebugJob):
        from oxide_lsp.cli import debug_terminal  # the other commands need not wait for it to load

        return debug_terminal.converse(session, options.ex)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the debugger's
    finished = subprocess.run(session.terminal_command(options.ex), check=False)
    return CLEAN if finished.returncode == 0 else FAILED


# The kernel that the command line names


@dataclass(frozen=True, slots=True)
class _RequestedLaunch:
    actions: Actions
    options: LaunchOptions
    saved: SavedRun | None
    """The saved run that it starts from."""


@contextlib.asynccontextmanager
async def _requested_launch(options: argparse.Namespace) -> AsyncIterator[_RequestedLaunch]:
    """Compiles the kernel, and keeps the service for the `with` block. It exits if the kernel does not compile."""
    arch = getattr(options, "arch", None)
    given = LaunchOptions(options.grid, options.block, options.shared, dict(options.arg))
    async with Service() as service:
        snapshot, path = await loading.load(service, options.file, options)
        name, launch_options, saved = chosen_launch(snapshot, path, options, given)
        snapshot = await loading.previewed(service, snapshot, path, name, arch)
        has_errors = loading.show_errors(snapshot)
        if has_errors and not _has_compiled(snapshot, path, name):
            sys.exit(FOUND)
        snapshot = await loading.built(service.tools, snapshot, arch)
        yield _RequestedLaunch(Actions(service.tools, snapshot, path, name), launch_options, saved)


def _has_compiled(snapshot: Snapshot, path: str, name: str | None) -> bool:
    """Errors in other kernels do not keep this one from running."""
    assert snapshot.compilation is not None
    if not snapshot.analysis.kernels:
        return False
    return snapshot.kernel(path, name).key not in snapshot.compilation.failures


# Running


async def _run(options: argparse.Namespace) -> int:
    async with _requested_launch(options) as request:
        if options.save and not options.replace:
            request.actions.require_own_name(options.save)
        result = await request.actions.run(request.options, _print_diagnostic, saved=request.saved, arch=options.arch)
        status = _print_result(result, run_text.full_text(result), options)
        if options.save:
            expected = result if options.expect else None
            file = request.actions.save(options.save, result.launch, request.options.folder, expected)
            print(f"note: saved the run `{options.save}` in {file}", file=sys.stderr)
        return status


async def _prepare_only(options: argparse.Namespace) -> int:
    async with _requested_launch(options) as request:
        prepared = await request.actions.preparer.prepare(request.options, arch=options.arch)
    for diagnostic in prepared.description.diagnostics:
        _print_diagnostic(diagnostic)
    storage.save(prepared, options.prepare)
    return CLEAN


async def _sanitize(options: argparse.Namespace) -> RunResult:
    tools = [SanitizerTool(name) for name in options.tool or ALL_TOOLS]
    async with _requested_launch(options) as request:
        return await request.actions.sanitize(request.options, tools)


async def _run_stored(prepared: PreparedLaunch, options: argparse.Namespace) -> RunResult:
    """A stored launch belongs to no project, so it has the default settings."""
    defaults = Settings().run
    gpu_index = options.device or defaults.device
    async with ExecutorPool() as executors:
        executor: Executor
        if options.sanitize:
            executor = SanitizerExecutor(await executors.gpu(gpu_index))
            timeout = options.timeout or defaults.sanitize_timeout
        else:
            executor = await executors.choose(options.on or defaults.on, gpu_index)
            timeout = options.timeout or defaults.timeout
        result = RunResult(executor.name, prepared, await executor.run(prepared, timeout))
        return await origins.with_origins(result, executors.cpu, timeout)


# Debugging


async def _kernel_session(options: argparse.Namespace) -> DebugSession | EmulatorDebugJob:
    thread = None
    if options.thread or options.in_block:
        thread = Thread(block=options.in_block or (0, 0, 0), thread=options.thread or (0, 0, 0))
    async with _requested_launch(options) as request:
        line = None
        if options.line:
            line = (request.actions.kernel.name_span.path, options.line - 1)
        last_store = BufferElement(*options.last_store) if options.last_store else None
        return await request.actions.debug(request.options, line, thread, options.on, last_store)


async def _program_session(options: argparse.Namespace) -> DebugSession:
    if options.on == "cpu" or options.last_store:
        raise ToolError("the emulator debugs one kernel, and no host code; leave out `--program`")
    async with Service() as service:
        snapshot, path = await loading.load(service, options.file, options)
        return await whole_program.debug(service.tools, snapshot, path, loading.show_step)


# Printing


def _print_diagnostic(diagnostic: LaunchDiagnostic) -> None:
    print(run_text.diagnostic_line(diagnostic), file=sys.stderr, flush=True)


def _sanitizer_text(result: RunResult) -> str:
    return "\n  ".join(run_text.sanitizer_lines(result))


def _print_result(result: RunResult, text: str, options: argparse.Namespace) -> int:
    """Prints it in the chosen format, saves its outputs if that was asked for, and returns the exit status."""
    description = result.launch.description
    if getattr(options, "out", None):
        save_outputs(description, result.outcome.outputs, options.out)
    if options.format == "json":
        print(json.dumps(run_json.as_json(result)))
        for line in run_text.finding_lines(description, result.outcome.findings):
            print(line, file=sys.stderr)
    else:
        print(text)
    return FOUND if result.has_failed else CLEAN
