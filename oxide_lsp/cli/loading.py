"""What the commands about a file's kernels start with."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_lsp.cli import overrides
from oxide_lsp.cli.check import annotated
from oxide_lsp.engine import batch, feature_summary
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.workspace.files import key
from oxide_lsp.workspace.loading import LoadContext

UNLISTED = (
    "is not a source of a `KernelBuilder` in its package's build.rs; if that list is computed, set `cuda.sources`"
)


async def load(service: Service, given: Path, options: argparse.Namespace) -> tuple[Snapshot, str]:
    """The project of a file as Cargo reads it, and the file's name in it."""
    file = batch.absolute(given)
    if file.suffix not in batch.SUFFIXES or file.is_dir():
        raise ToolError(f"{given} is not a Rust file; give the `.rs` or `.cu` file that has the kernel")
    snapshot = await service.analyse(file, LoadContext(overrides=overrides.of_options(options)))
    if snapshot is None:
        raise ToolError(f"{given} has no `#[kernel]`" if file.suffix == ".rs" else f"{given} {UNLISTED}")
    for problem in snapshot.project.problems:
        if problem.source.path == key(file):
            raise ToolError(f"{given}: {problem.diagnostic.message}")
    snapshot = await service.as_cargo_reads_it(snapshot)
    if notice := feature_summary.notice(snapshot.project):
        print(f"note: {notice}", file=sys.stderr)
    return snapshot, key(file)


async def previewed(service: Service, snapshot: Snapshot, path: str, name: str | None, arch: str | None) -> Snapshot:
    """With the preview of the kernel or instance that a name picks, or of all with no name."""
    if name is None or not snapshot.analysis.kernels:
        return await service.compiled(snapshot, arch)
    return await service.compiled(snapshot.asking_for(path, name), arch, only=snapshot.kernel(path, name))


async def built(tools: Tools, snapshot: Snapshot, arch: str | None) -> Snapshot:
    """With cargo-oxide, if that is wanted and set up."""
    compiler = snapshot.project.settings.compile.compiler
    try:
        if compiler != "embedded" and snapshot.uses(Toolchain.RUST_CUDA):
            return replace(snapshot, built=await tools.left_by_build(snapshot))
        if compiler != "embedded" and not snapshot.uses(Toolchain.CUDA_CPP):
            return replace(snapshot, built=await tools.build(snapshot, arch, show_step))
    except ToolError as error:
        if compiler == "cargo-oxide":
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
    found = snapshot.compiler_diagnostics
    shown = [*(problem.diagnostic for problem in project.problems), *found]
    sources = {**project.program.sources, **{problem.source.path: problem.source for problem in project.problems}}
    results = filter(None, (snapshot.compilation, snapshot.built))
    notices = [f"note: {notice}" for result in results for notice in result.notices]
    for text in (*annotated(shown, sources, sys.stderr.isatty()), *notices):
        print(text, file=sys.stderr)
    return any(one.severity is Severity.ERROR for one in found)
