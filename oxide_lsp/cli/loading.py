"""What the commands about a file's kernels start with."""

import argparse
import sys
from pathlib import Path

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.model.dialect import Toolchain
from oxide_lsp.cli.check import annotated
from oxide_lsp.engine import batch
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.workspace.files import key

UNLISTED = (
    "is not a source of a `KernelBuilder` in its package's build.rs; if that list is computed, set `cuda.sources`"
)


def load(given: Path, options: argparse.Namespace) -> tuple[Snapshot, str]:
    file = batch.absolute(given)
    if file.suffix not in batch.SUFFIXES or file.is_dir():
        raise ToolError(f"{given} is not a Rust file; give the `.rs` or `.cu` file that has the kernel")
    asked = {"features": options.features or None, "default_features": False if options.no_default_features else None}
    asked |= {"compiler": None if options.compiler == "auto" else options.compiler}
    run = {name: getattr(options, name, None) for name in ("on", "device", "timeout")}
    snapshot = batch.snapshot_of(
        file, overrides={"compile": asked, "run": run, "prove": {"timeout": getattr(options, "prove_timeout", None)}}
    )
    if snapshot is None:
        raise ToolError(f"{given} has no `#[kernel]`" if file.suffix == ".rs" else f"{given} {UNLISTED}")
    for problem in snapshot.project.problems:
        if problem.source.path == key(file):
            raise ToolError(f"{given}: {problem.diagnostic.message}")
    return snapshot, key(file)


async def build(tools: Tools, snapshot: Snapshot, arch: str | None) -> None:
    """With cargo-oxide, if that is wanted and set up."""
    compiler = snapshot.project.settings.compile.compiler
    try:
        if compiler != "embedded" and snapshot.uses(Toolchain.RUST_CUDA):
            snapshot.built = await tools.left_by_build(snapshot)
        elif compiler != "embedded" and not snapshot.uses(Toolchain.CUDA_CPP):
            snapshot.built = await tools.build(snapshot, arch, show_step)
    except ToolError as error:
        if compiler == "cargo-oxide":
            raise ToolError(f"cargo-oxide cannot build this: {error}") from None
        if not isinstance(error, NotInstalledError):
            print(f"note: cargo-oxide cannot build this: {error}. This is the preview", file=sys.stderr)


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
