"""What the commands about a file's kernels start with."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.cli import overrides
from oxide_lsp.cli.check import annotated
from oxide_lsp.cli.status import FOUND
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.features import batch
from oxide_lsp.render import feature_summary
from oxide_lsp.workspace.files import key
from oxide_lsp.workspace.loading import LoadContext


async def read(service: Service, given: Path, options: argparse.Namespace) -> tuple[Snapshot, str]:
    """The project of a file by its text alone, and the file's name in it."""
    file = batch.absolute(given)
    if file.suffix not in batch.SUFFIXES or file.is_dir():
        raise ToolError(f"{given} is not a Rust file; give the `.rs` or `.cu` file that has the kernel")
    context = LoadContext(overrides=overrides.of_options(options), arch=vars(options).get("arch"))
    snapshot = await service.analyse(file, context)
    if snapshot is None:
        raise ToolError(f"{given} has no `#[kernel]`")
    for problem in snapshot.project.problems:
        if problem.source.path == key(file):
            raise ToolError(f"{given}: {problem.diagnostic.message}")
    return snapshot, key(file)


async def load(service: Service, given: Path, options: argparse.Namespace) -> tuple[Snapshot, str]:
    """The same as Cargo and the C++ compiler read it. `options.kernel` becomes a name that the engine takes."""
    snapshot, path = await read(service, given, options)
    snapshot = await service.as_tools_read_it(snapshot)
    if given.suffix == ".cu":
        await _require_kernels(service, snapshot, path)
    if name := vars(options).get("kernel"):
        options.kernel = snapshot.canonical_name(path, name)
    for notice in feature_summary.notices(snapshot.project):
        print(f"note: {notice}", file=sys.stderr)
    return snapshot, path


async def _require_kernels(service: Service, snapshot: Snapshot, path: str) -> None:
    """A C++ file is compiled by itself, so the kernels of the rest of its project cannot stand in for its own."""
    missing = snapshot.missing_kernels(path)
    if snapshot.kernels_in(path):
        if missing is not None:
            print(f"note: {missing.message}", file=sys.stderr)
    elif show_errors(await service.compiled(snapshot, snapshot.context.arch)):
        sys.exit(FOUND)
    else:
        raise ToolError(missing.message if missing else f"{path} has no kernel")


async def previewed(service: Service, snapshot: Snapshot, path: str, name: str | None, arch: str | None) -> Snapshot:
    """With the preview of the kernel or instance that a name picks, or of all with no name."""
    if name is None or not snapshot.analysis.kernels:
        return await service.compiled(snapshot, arch)
    return await service.compiled(snapshot.asking_for(path, name), arch, only=snapshot.kernel(path, name))


async def built(tools: Tools, snapshot: Snapshot, arch: str | None) -> Snapshot:
    """With the project's own build, if it has one that is wanted and set up."""
    try:
        return replace(snapshot, built=await tools.build(snapshot, arch, show_step))
    except ToolError as error:
        if snapshot.project.settings.compile.compiler == "cargo-oxide":
            raise ToolError(f"cargo-oxide cannot build this: {error}") from None
        if not isinstance(error, NotInstalledError):
            print(f"note: cargo-oxide cannot build this: {error}. This is the preview", file=sys.stderr)
    return snapshot


def show_step(step: str) -> None:
    if sys.stderr.isatty():
        print(step, file=sys.stderr)


def show_errors(snapshot: Snapshot) -> bool:
    """Prints what stands in the compiler's way, and tells whether any of it is the user's."""
    project = snapshot.project
    from_compiler = snapshot.compiler_diagnostics
    shown = [*(problem.diagnostic for problem in project.problems), *from_compiler]
    sources = {**project.program.sources, **{problem.source.path: problem.source for problem in project.problems}}
    results = filter(None, (snapshot.compilation, snapshot.built))
    notices = [f"note: {notice}" for result in results for notice in result.notices]
    for text in (*annotated(shown, sources, sys.stderr.isatty()), *notices):
        print(text, file=sys.stderr)
    return any(diagnostic.severity is Severity.ERROR for diagnostic in from_compiler)
