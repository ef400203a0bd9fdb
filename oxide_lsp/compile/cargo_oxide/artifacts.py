"""Read the PTX that a build left, as one entry for each kernel."""

import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oxide_analyzers.ptx import parser
from oxide_lsp.compile import modules, nvidia
from oxide_lsp.compile.cargo_oxide import errors, nvvm
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.worker import Worker

_FAILED = "cargo-oxide could not build its crate; see the errors"
_ABSENT = "cargo-oxide's build has no such entry: it is switched off, or it is generic and never launched"


async def collect(
    request: Request, folder: Path, printed: Iterable[Mapping[str, Any]], worker: Worker, result: Compilation
) -> None:
    """Only a crate that this build finished, or found fresh, is read. Another's files are from before."""
    find, reasons = errors.finder(request), {}
    targets = (line["target"] for line in printed if line["reason"] == "compiler-artifact")
    built = {root.path: target["name"].replace("-", "_") for target in targets if (root := find(target["src_path"]))}
    for crate in (crate for crate in request.crates if crate.spec.root in built):
        try:
            ptx, label = await _ptx(request, folder / built[crate.spec.root], worker)
            kernels = sorted(request.analysis.kernels, key=lambda kernel: kernel.crate is not crate)
            for kernel, entry in await asyncio.to_thread(list, modules.entries(ptx, label, kernels, find)):
                known = result.entries.setdefault(kernel.key, [])
                known += [entry] * all(other.signature != entry.signature for other in known)
            reasons[crate] = _ABSENT
        except (ToolError, parser.PtxError) as error:
            reasons[crate] = str(error)
    missing = (kernel for kernel in request.analysis.kernels if kernel.key not in result.entries)
    result.failures = {
        kernel.key: reasons.get(kernel.crate, _FAILED if result.diagnostics else _ABSENT) for kernel in missing
    }


async def _ptx(request: Request, stem: Path, worker: Worker) -> tuple[str, str]:
    """The back end writes the IR first. PTX that is older than that is of an earlier text."""
    ptx, ir = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("ptx", "ll"))
    if ptx.exists() and not (ir.exists() and ir.stat().st_mtime_ns > ptx.stat().st_mtime_ns):
        return ptx.read_text(encoding="utf-8", errors="replace"), errors.ORIGIN
    if not ir.exists():
        return "", errors.ORIGIN
    library, libdevice = nvidia.libnvvm(), nvidia.libdevice()
    if library is None or libdevice is None:
        raise ToolError("cargo-oxide left only NVVM IR, and libNVVM is missing to finish it; install the CUDA toolkit")
    timeout = request.project.settings.compile.timeout
    text = await worker.insist(timeout, nvvm.finish, library, ir.read_bytes(), libdevice, request.arch)
    return text, f"{errors.ORIGIN}, finished by libNVVM"
