"""`oxide-lsp ptx`, `run` and `debug`."""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from oxide_lsp.cli.check import annotated
from oxide_lsp.cli.main import CLEAN, FAILED, FOUND
from oxide_lsp.engine import batch, hover
from oxide_lsp.engine.actions import Actions
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.run import report
from oxide_lsp.run.plan import Choices
from oxide_lsp.workspace.files import key

T = TypeVar("T")


def _load(options: argparse.Namespace) -> tuple[Snapshot, str]:
    file = batch.absolute(options.file)
    if file.suffix != ".rs" or file.is_dir():
        raise ToolError(f"{options.file} is not a Rust file; give the `.rs` file that has the kernel")
    snapshot = batch.snapshot_of(file)
    if snapshot is None:
        raise ToolError(f"{options.file} has no `#[kernel]`")
    for problem in snapshot.project.problems:
        if problem.source.path == key(file):
            raise ToolError(f"{options.file}: {problem.diagnostic.message}")
    return snapshot, key(file)


def _show_errors(snapshot: Snapshot) -> bool:
    """Prints what stands in the compiler's way, and tells whether any of it is the user's."""
    compilation, project = snapshot.compilation, snapshot.project
    errors = compilation.diagnostics if compilation else []
    shown = [*(problem.diagnostic for problem in project.problems), *errors]
    sources = {**project.program.sources, **{problem.source.path: problem.source for problem in project.problems}}
    notices = [f"note: {notice}" for notice in (compilation.notices if compilation else ())]
    for text in (*annotated(shown, sources, sys.stderr.isatty()), *notices):
        print(text, file=sys.stderr)
    return bool(errors)


def ptx(options: argparse.Namespace) -> int:
    snapshot, path = _load(options)

    async def compile_() -> None:
        async with Tools() as tools:
            snapshot.compilation = await tools.compile(snapshot, options.arch)

    asyncio.run(compile_())
    compilation, has_errors = snapshot.compilation, _show_errors(snapshot)
    assert compilation is not None
    if compilation.trouble:
        raise ToolError(compilation.trouble)
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    if has_errors and not kernels:
        return FOUND
    kernels = kernels if kernels and not options.kernel else [snapshot.kernel(path, options.kernel)]
    entries = [entry for kernel in kernels for entry in compilation.entries.get(kernel.key, ())]
    entries = [entry for entry in entries if entry.signature.entry == options.kernel] or entries
    if entries:
        print(hover.document(entries), end="")
    failed = [kernel for kernel in kernels if kernel.key in compilation.failures]
    for kernel in failed:
        print(f"error: `{kernel.name}` has no PTX: {compilation.failures[kernel.key]}", file=sys.stderr)
    return (FOUND if has_errors else FAILED) if failed else CLEAN


def _act(options: argparse.Namespace, act: Callable[[Actions, Choices], Awaitable[T]]) -> T:
    snapshot, path = _load(options)

    async def work() -> T:
        async with Tools() as tools:
            snapshot.compilation = await tools.compile(snapshot)
            has_errors = _show_errors(snapshot)
            if has_errors and not snapshot.analysis.kernels:
                sys.exit(FOUND)
            actions = Actions(tools, snapshot, path, options.kernel)
            if has_errors and actions.kernel.key in snapshot.compilation.failures:
                sys.exit(FOUND)
            return await act(actions, Choices(options.grid, options.block, options.shared, dict(options.arg)))

    return asyncio.run(work())


def run(options: argparse.Namespace) -> int:
    prepared, outcome = _act(options, Actions.run)
    about = prepared.description
    print(json.dumps(report.as_json(about, outcome)) if options.format == "json" else report.as_text(about, outcome))
    return CLEAN


def debug(options: argparse.Namespace) -> int:
    command = _act(options, Actions.debug).command
    at = command.index("--args")
    command[at:at] = [word for line in options.ex for word in ("-ex", line)]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the debugger's
    return CLEAN if subprocess.run(command, check=False).returncode == 0 else FAILED
