"""Run or debug a whole program, from its `main`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Span
from oxide_lsp.compile.cargo_oxide import installation
from oxide_lsp.compile.cargo_oxide.build import Progress
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.engine import builds
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.cargo import Package, Target


@dataclass(frozen=True, slots=True)
class Main:
    package: Package
    target: Target
    span: Span


def main_in(snapshot: Snapshot, path: str) -> Main | None:
    package, crates = snapshot.project.package, snapshot.analysis.program.crates
    items = (item for crate in crates if crate.spec.root == path for item in crate.functions)
    item = next((one for one in items if one.name == "main" and one.scope.item is None and one.owner is None), None)
    target = next((one for one in _binaries(package) if one.root.as_posix() == path), None)
    is_real = item is not None and item.source.path == path and snapshot.uses(Toolchain.CUDA_OXIDE)
    return (
        Main(package, target, item.span(nodes.field(item.node, "name")))
        if package and target and item and is_real
        else None
    )


def _binaries(package: Package | None) -> list[Target]:
    return [target for target in package.targets if target.flag.startswith("--bin")] if package else []


def _main(snapshot: Snapshot, path: str) -> Main:
    if (found := main_in(snapshot, path)) is None:
        raise ToolError(f"{path} is not the root of a Cargo binary with kernels; open the file that has `fn main`")
    if not builds.is_saved(snapshot.project):
        raise ToolError("Cargo builds the files on disk; save your changes first")
    return found


def run_command(snapshot: Snapshot, path: str) -> tuple[list[str], Path]:
    """What the user would type, and where."""
    main, settings = _main(snapshot, path), snapshot.project.settings.compile
    cargo, program = (shutil.which(name, path=installation.search_path()) for name in ("cargo", "cargo-oxide"))
    if cargo is None or program is None:
        raise ToolError("`cargo oxide` is not installed; follow cuda-oxide's installation guide")
    choice = snapshot.project.features
    chosen = choice.features
    options = ["--bin", main.target.name] * (len(_binaries(main.package)) > 1)
    options += ["--features", ",".join(chosen)] * bool(chosen) + ["--arch", settings.arch] * bool(settings.arch)
    if not choice.has_default:
        options.append("--no-default-features")
    return [cargo, "oxide", "run", *options], main.package.folder


async def debug(tools: Tools, snapshot: Snapshot, path: str, progress: Progress) -> cuda_gdb.Session:
    main, settings = _main(snapshot, path), snapshot.project.settings
    gdb = await cuda_gdb.find(settings.debug.gdb)
    program = await tools.debug_build(snapshot, main.target, progress)
    line_of, spans = snapshot.project.program.line, (k.item.span(k.item.node) for k in snapshot.analysis.kernels)
    kernels = tuple(
        (span.path, line_of(span)[1] + 1, line_of(Span(span.path, span.end, span.end))[1] + 1) for span in spans
    )
    return cuda_gdb.Session(gdb, (str(program),), main.package.folder, None, None, kernels, main.package.workspace)
