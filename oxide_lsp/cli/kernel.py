"""`oxide-lsp ptx`, `run` and `debug`."""

import argparse
import asyncio
import json
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.cli.check import annotated
from oxide_lsp.cli.main import CLEAN, FAILED, FOUND
from oxide_lsp.compile.cargo_oxide.installation import NotInstalledError
from oxide_lsp.engine import batch, documents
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
    asked = {"features": options.features or None, "default_features": False if options.no_default_features else None}
    snapshot = batch.snapshot_of(file, overrides={"compile": asked})
    if snapshot is None:
        raise ToolError(f"{options.file} has no `#[kernel]`")
    for problem in snapshot.project.problems:
        if problem.source.path == key(file):
            raise ToolError(f"{options.file}: {problem.diagnostic.message}")
    return snapshot, key(file)


def _show_errors(snapshot: Snapshot) -> bool:
    """Prints what stands in the compiler's way, and tells whether any of it is the user's."""
    project = snapshot.project
    found = snapshot.compiler_diagnostics
    shown = [*(problem.diagnostic for problem in project.problems), *found]
    sources = {**project.program.sources, **{problem.source.path: problem.source for problem in project.problems}}
    notices = [
        f"note: {notice}" for result in (snapshot.compilation, snapshot.built) if result for notice in result.notices
    ]
    for text in (*annotated(shown, sources, sys.stderr.isatty()), *notices):
        print(text, file=sys.stderr)
    return any(one.severity is Severity.ERROR for one in found)


def ptx(options: argparse.Namespace) -> int:
    snapshot, path = _load(options)
    return asyncio.run(_ptx(snapshot, path, options))


async def _ptx(snapshot: Snapshot, path: str, options: argparse.Namespace) -> int:
    settings = snapshot.project.settings.compile
    compiler = settings.compiler if options.compiler == "auto" else options.compiler
    async with Tools() as tools:
        try:
            if compiler != "embedded":
                snapshot.built = await tools.build(snapshot, options.arch, _show_step)
        except ToolError as error:
            if compiler == "cargo-oxide":
                raise ToolError(f"cargo-oxide cannot build this: {error}") from None
            if not isinstance(error, NotInstalledError):
                print(f"note: cargo-oxide cannot build this: {error}. This is the preview", file=sys.stderr)
        if snapshot.built is None:
            snapshot.compilation = await tools.compile(snapshot, options.arch)
    result, has_errors = snapshot.built or snapshot.compilation, _show_errors(snapshot)
    assert result is not None
    if result.trouble:
        raise ToolError(result.trouble)
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    if has_errors and not kernels:
        return FOUND
    kernels = kernels if kernels and not options.kernel else [snapshot.kernel(path, options.kernel)]
    entries = [entry for kernel in kernels for entry in snapshot.entries(kernel)]
    entries = [entry for entry in entries if entry.signature.entry == options.kernel] or entries
    if options.sass:
        rows = [row for entry in entries for row in await documents.sass_rows(entry, settings.timeout)]
    else:
        rows = documents.ptx_rows(entries)
    print(documents.of(documents.heading(entries), rows, snapshot.project if options.source else None).text, end="")
    failed = [kernel for kernel in kernels if kernel.key in result.failures]
    for kernel in failed:
        print(f"error: `{kernel.name}` has no PTX: {result.failures[kernel.key]}", file=sys.stderr)
    return (FOUND if has_errors else FAILED) if failed else CLEAN


def _show_step(step: str) -> None:
    if sys.stderr.isatty():
        print(step, file=sys.stderr)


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
