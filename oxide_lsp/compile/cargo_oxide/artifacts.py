"""Read the PTX that a build left, as one entry for each kernel."""

import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import parser
from oxide_lsp.compile import modules
from oxide_lsp.compile.cargo_oxide import errors, nvvm
from oxide_lsp.compile.messages import Finder
from oxide_lsp.compile.result import Compilation, Request
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.worker import Worker

_FAILED = "cargo-oxide could not build its crate; see the errors"
_ABSENT = "cargo-oxide's build has no such entry: it is switched off, or it is generic and never launched"


async def collect(
    request: Request, folder: Path, printed: Iterable[Mapping[str, Any]], worker: Worker, result: Compilation
) -> None:
    """Only a crate that this build finished, or found fresh, is read. Another's files are from before."""
    find = errors.finder(request)
    file_stems = _built_crates(printed, find)
    reasons = {}  # why a kernel of each crate that was built may have no entry
    for crate in request.crates:
        if crate.spec.root not in file_stems:
            continue
        try:
            ptx, label = await _ptx(request, folder / file_stems[crate.spec.root], worker)
            await _add_entries(request, crate, ptx, label, find, result)
            reasons[crate] = _ABSENT
        except (ToolError, parser.PtxError) as error:
            reasons[crate] = str(error)
    if_not_built = _FAILED if result.diagnostics else _ABSENT
    lacking = [kernel for kernel in request.analysis.kernels if kernel.key not in result.entries]
    result.failures = {kernel.key: reasons.get(kernel.crate, if_not_built) for kernel in lacking}


def _built_crates(printed: Iterable[Mapping[str, Any]], find: Finder) -> dict[str, str]:
    """For the root file of each of the user's crates that Cargo reports as built, the name of its artifacts."""
    file_stems = {}
    for message in printed:
        if message["reason"] == "compiler-artifact" and (root := find(message["target"]["src_path"])):
            file_stems[root.path] = message["target"]["name"].replace("-", "_")
    return file_stems


async def _add_entries(request: Request, crate: Crate, ptx: str, label: str, find: Finder, result: Compilation) -> None:
    """A crate's PTX may also have instances of other crates' kernels. Its own come first for a name."""
    kernels = sorted(request.analysis.kernels, key=lambda kernel: kernel.crate is not crate)
    for kernel, entry in await asyncio.to_thread(list, modules.entries(ptx, label, kernels, find)):
        known = result.entries.setdefault(kernel.key, [])
        if all(other.signature != entry.signature for other in known):
            known.append(entry)


async def _ptx(request: Request, stem: Path, worker: Worker) -> tuple[str, str]:
    """A crate's PTX, and what made it. The back end writes the IR first, so PTX that is older is of an earlier text."""
    ptx = stem.with_name(f"{stem.name}.ptx")
    ir = stem.with_name(f"{stem.name}.ll")
    if ptx.exists() and not (ir.exists() and ir.stat().st_mtime_ns > ptx.stat().st_mtime_ns):
        return ptx.read_text(encoding="utf-8", errors="replace"), errors.ORIGIN
    if not ir.exists():
        return "", errors.ORIGIN
    timeout = request.project.settings.compile.timeout
    text = await worker.call_with_retries(timeout, nvvm.finish, ir.read_bytes(), request.arch)
    return text, f"{errors.ORIGIN}, finished by libNVVM"
