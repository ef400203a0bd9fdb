"""The PTX that a Rust-CUDA project's own build has left. We never start that build."""

import os
from pathlib import Path

from oxide_analyzers.model.dialect import Toolchain
from oxide_analyzers.ptx.parser import PtxError
from oxide_lsp.compile import modules
from oxide_lsp.compile.embedded.needs import with_dependencies
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.workspace.cargo import MANIFEST

ORIGIN = "Rust-CUDA"


def built(request: Request) -> Compilation | None:
    """Only PTX that is newer than every file of its crate is taken."""
    project, result = request.project, Compilation()
    for crate in request.crates:
        kernels = [k for k in request.analysis.kernels if k.crate is crate and k.toolchain is Toolchain.RUST_CUDA]
        if not kernels or (package := project.origins[crate.spec.root].package) is None:
            continue
        sources = {path for one in with_dependencies(crate) for path in one.files} & project.program.sources.keys()
        targets = {
            Path(os.environ.get("CARGO_TARGET_DIR") or place / "target")
            for place in (package.workspace, package.folder.parent)
        }
        made = (f for t in targets for f in t.glob(f"cuda-builder/nvptx64-nvidia-cuda/*/{crate.spec.name}.ptx"))
        try:
            newest = max(made, key=lambda file: file.stat().st_mtime_ns, default=None)
            edited = max(path.stat().st_mtime_ns for path in (*map(Path, sources), package.folder / MANIFEST))
            if newest and newest.stat().st_mtime_ns > edited:
                ptx = newest.read_text(encoding="utf-8", errors="replace")
                for kernel, entry in modules.entries(ptx, ORIGIN, kernels, project.program.sources.get):
                    result.entries[kernel.key] = [entry]
        except (OSError, PtxError):  # a build may be writing it
            continue
    lacking = (kernel for kernel in request.analysis.kernels if kernel.key not in result.entries)
    result.failures = {kernel.key: "the project's last build does not have it" for kernel in lacking}
    return result if result.entries else None
