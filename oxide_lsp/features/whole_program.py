"""Run or debug a whole cuda-oxide program from its `main`, host code included."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.syntax import nodes
from oxide_analyzers.text import Span
from oxide_lsp.compile import policy
from oxide_lsp.compile.backend import BackendKind
from oxide_lsp.compile.cargo_oxide import installation
from oxide_lsp.compile.result import Progress
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.debug.cuda_gdb import DebugSession, KernelLines
from oxide_lsp.engine import builds
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.cargo import Package, Target


@dataclass(frozen=True, slots=True)
class MainFunction:
    package: Package
    target: Target
    """The Cargo binary that it starts."""
    span: Span
    """Of its name."""


def main_in(snapshot: Snapshot, path: str) -> MainFunction | None:
    """The `main` of a file that is the root of a Cargo binary, in a project that cargo-oxide builds."""
    package = snapshot.project.package
    if package is None or policy.builder(snapshot.analysis) is not BackendKind.CARGO_OXIDE:
        return None
    target = next((binary for binary in _binaries(package) if binary.root.as_posix() == path), None)
    span = _name_of_main(snapshot, path)
    if target is None or span is None:
        return None
    return MainFunction(package, target, span)


def run_command(snapshot: Snapshot, path: str) -> tuple[list[str], Path]:
    """The `cargo oxide run` that the user would type, and the folder to type it in."""
    main = _buildable_main(snapshot, path)
    search_path = installation.search_path()
    cargo = shutil.which("cargo", path=search_path)
    if cargo is None or shutil.which("cargo-oxide", path=search_path) is None:
        raise ToolError("`cargo oxide` is not installed; follow cuda-oxide's installation guide")

    choice = snapshot.project.features
    command = [cargo, "oxide", "run"]
    if len(_binaries(main.package)) > 1:
        command += ["--bin", main.target.name]
    if choice.features:
        command += ["--features", ",".join(choice.features)]
    if arch := snapshot.project.settings.compile.arch:
        command += ["--arch", arch]
    if not choice.has_default:
        command.append("--no-default-features")
    return command, main.package.folder


async def debug(tools: Tools, snapshot: Snapshot, path: str, progress: Progress) -> DebugSession:
    """Builds the program with debug information, in our own folder. The session runs to the user's breakpoints."""
    main = _buildable_main(snapshot, path)
    gdb = await cuda_gdb.probe(snapshot.project.settings.debug.gdb)
    executable = await tools.debug_build(snapshot, main.target, progress)
    return DebugSession(
        gdb,
        program=(str(executable),),
        folder=main.package.folder,
        device_code=tuple(_lines_of(snapshot, kernel) for kernel in snapshot.analysis.kernels),
        source_root=main.package.workspace,
    )


def _binaries(package: Package) -> list[Target]:
    return [target for target in package.targets if target.flag.startswith("--bin")]


def _name_of_main(snapshot: Snapshot, path: str) -> Span | None:
    """Where a crate's root file names `main`. A nested function or a method of that name is not it."""
    crates = [crate for crate in snapshot.analysis.program.crates if crate.spec.root == path]
    for crate in crates:
        for function in crate.functions:
            is_top_level = function.scope.item is None and function.owner is None
            if function.name == "main" and is_top_level and function.source.path == path:
                return function.span(nodes.field(function.node, "name"))
    return None


def _buildable_main(snapshot: Snapshot, path: str) -> MainFunction:
    main = main_in(snapshot, path)
    if main is None:
        raise ToolError(f"{path} is not the root of a Cargo binary with kernels; open the file that has `fn main`")
    if not builds.is_saved(snapshot.project):
        raise ToolError("Cargo builds the files on disk; save your changes first")
    return main


def _lines_of(snapshot: Snapshot, kernel: Kernel) -> KernelLines:
    span = kernel.item.span(kernel.item.node)
    _, first = snapshot.project.program.line(span)
    _, last = snapshot.project.program.line(Span(span.path, span.end, span.end))
    return KernelLines(span.path, first + 1, last + 1)
