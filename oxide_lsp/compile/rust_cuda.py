"""The PTX that a Rust-CUDA project's own build has left. We never start that build."""

import asyncio
import os
from pathlib import Path

from oxide_analyzers.model.dialect import KernelToolchain
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx.parser import PtxError
from oxide_lsp.compile import modules
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.workspace.cargo import MANIFEST, Package
from oxide_lsp.workspace.project import Project

ORIGIN = "Rust-CUDA"


class RustCudaOutput:
    async def compile(self, request: Request) -> Compilation:
        return await asyncio.to_thread(_read, request)

    async def close(self) -> None:
        """It has no process."""


def _read(request: Request) -> Compilation:
    """The entries of the last build that are up to date."""
    project = request.project
    result = Compilation()
    rust_cuda_kernels = [kernel for kernel in request.analysis.kernels if kernel.toolchain is KernelToolchain.RUST_CUDA]
    for crate in request.crates:
        kernels = [kernel for kernel in rust_cuda_kernels if kernel.crate is crate]
        package = project.origins[crate.spec.root].package
        if not kernels or package is None:
            continue
        try:
            if ptx := _current_ptx(project, package, crate):
                for kernel, entry in modules.entries(ptx, ORIGIN, kernels, project.program.sources.get):
                    result.entries[kernel.key] = [entry]
        except (OSError, PtxError):  # a build may be writing it
            continue
    for kernel in request.analysis.kernels:
        if kernel.key not in result.entries:
            result.failures[kernel.key] = "the project's last build does not have it"
    return result


def _current_ptx(project: Project, package: Package, crate: Crate) -> str | None:
    """The newest PTX of a crate, if that is newer than every file that it is made from."""
    newest = max(_ptx_files(package, crate), key=_modified_at, default=None)
    if newest is None:
        return None
    files = {path for linked in project.program.with_dependencies(crate) for path in linked.files}
    inputs = [package.folder / MANIFEST, *map(Path, files & project.program.sources.keys())]
    if _modified_at(newest) <= max(map(_modified_at, inputs)):
        return None
    return newest.read_text(encoding="utf-8", errors="replace")


def _ptx_files(package: Package, crate: Crate) -> list[Path]:
    """`cuda_builder` writes below the target folder of the host's package, which may be around this one."""
    targets = {package.workspace / "target", package.folder.parent / "target"}
    if configured := os.environ.get("CARGO_TARGET_DIR"):
        targets = {Path(configured)}
    pattern = f"cuda-builder/nvptx64-nvidia-cuda/*/{crate.spec.name}.ptx"
    return [file for target in targets for file in target.glob(pattern)]


def _modified_at(path: Path) -> int:
    return path.stat().st_mtime_ns
