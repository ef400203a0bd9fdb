"""Have ptxas judge and measure compiled kernels, whichever back end made them."""

import asyncio
import os
import re
from dataclasses import dataclass, replace
from functools import partial

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.nvidia import PtxasRejectedError
from oxide_lsp.compile.result import Compilation, Entry, Line, Remark, Request, Resources
from oxide_lsp.workers.process import InterruptionError

UNSUPPORTED = "unsupported-on-target"
_LACKING = re.compile(r"requires? \.target|not supported on \.target|requires sm_\d|for target sm_\d")
_VERSION = re.compile(r"requires? PTX ISA \.?(?:version )?(\d+\.\d)")
_MAX_REMARKS = 5

Complaints = list[tuple[int | None, str]]


@dataclass(frozen=True, slots=True)
class Target:
    arch: str
    severity: Severity
    """Of an instruction that it lacks. That is an error only if someone chose this architecture."""
    reason: str


class Measurer:
    def __init__(self) -> None:
        self._results = Memo[Resources | Complaints | str](1024)
        self._running = asyncio.Semaphore(os.cpu_count() or 1)

    async def measured(self, request: Request, compilation: Compilation, target: Target) -> Compilation:
        """The same with each entry's resources. A kernel whose PTX ptxas rejects becomes a failure."""
        result = replace(compilation, entries={}, failures=dict(compilation.failures))
        listed = [(key, entry) for key, entries in compilation.entries.items() for entry in entries]
        timeout, program = request.project.settings.compile.timeout, request.analysis.program
        names = {kernel.key: program.line(kernel.name_span) for kernel in request.analysis.kernels}
        judged = await asyncio.gather(*(self._entry(entry, names[key], target, timeout) for key, entry in listed))
        for (key, _), (entry, _) in zip(listed, judged, strict=True):
            if isinstance(entry, str):
                result.failures[key] = entry
            else:
                result.entries.setdefault(key, []).append(entry)
        remarks = {(one.lines[0], one.code): one for _, some in judged for one in some}
        result.diagnostics = [*compilation.diagnostics, *(one.diagnostic(request.project) for one in remarks.values())]
        return result

    async def _entry(
        self, entry: Entry, name: Line, target: Target, timeout: float
    ) -> tuple[Entry | str, list[Remark]]:
        if not nvidia.assemblers():
            return replace(entry, remark=nvidia.NO_PTXAS), []
        try:
            found = await self._for(entry, entry.arch, timeout)
            if isinstance(found, Entry):
                return found, []
            if not entry.is_preview:
                return replace(entry, remark=str(PtxasRejectedError(found))), []
            lacking = [(line, text) for line, text in found if _LACKING.search(text)]
            raised = await self._least(entry, timeout) if lacking else None
        except InterruptionError as error:
            return replace(entry, remark=str(error)), []
        if not lacking or (raised is None and target.severity is not Severity.ERROR):
            return str(PtxasRejectedError([one for one in found if one not in lacking] or found)), []
        remarks = _remarks(entry, name, lacking, raised, target)
        if raised is None or target.severity is Severity.ERROR:
            return f"it needs instructions that {entry.arch} lacks", remarks
        return raised, remarks

    async def _least(self, entry: Entry, timeout: float) -> Entry | None:
        """It for the first architecture that has all its instructions."""
        for arch in (arch for arch in architecture.LADDER if arch != entry.arch):
            if isinstance(found := await self._for(entry, arch, timeout), Entry):
                return found
        return None

    async def _for(self, entry: Entry, arch: str, timeout: float) -> Entry | Complaints:
        """The preview names the oldest PTX version that may do, and ptxas says if that is too old."""
        ptx = listing.retargeted(entry.ptx, arch, architecture.oldest_ptx(arch)) if arch != entry.arch else entry.ptx
        found = await self._results.get(ptx, partial(self._resources, ptx, arch, timeout))
        if isinstance(found, list) and (versions := [m[1] for _, text in found if (m := _VERSION.search(text))]):
            ptx = listing.retargeted(ptx, arch, max(versions))
            found = await self._results.get(ptx, partial(self._resources, ptx, arch, timeout))
        if isinstance(found, str):
            return replace(entry, ptx=ptx, arch=arch, remark=found)
        return found if isinstance(found, list) else replace(entry, ptx=ptx, arch=arch, resources=found)

    async def _resources(self, ptx: str, arch: str, timeout: float) -> Resources | Complaints | str:
        async with self._running:
            try:
                return await nvidia.resources(ptx, arch, timeout)
            except PtxasRejectedError as error:
                return error.complaints
            except nvidia.TooOldError as error:
                return str(error)


def _remarks(entry: Entry, name: Line, lacking: Complaints, raised: Entry | None, target: Target) -> list[Remark]:
    """One for each line that the target cannot do, where that is an error; else one, on the first."""
    found: dict[Line, Remark] = {}
    for line, text in sorted(lacking, key=lambda complaint: not _origin(entry, complaint[0])):
        what = re.search(r"'([^']+)'", text)
        lines = _origin(entry, line) or (name,)
        message = f"{entry.arch}, {target.reason}, lacks {f'`{what[1]}`' if what else 'this'}"
        if raised is not None and target.severity is Severity.ERROR:
            message += (
                f". This kernel needs {raised.arch}; set `compile.arch`, or `default-arch` in .cargo/cuda-oxide.toml"
            )
        elif raised is not None:
            message += f", so this kernel is compiled for {raised.arch}"
        found.setdefault(lines[0], Remark(target.severity, UNSUPPORTED, message, lines))
    return list(found.values())[: _MAX_REMARKS if target.severity is Severity.ERROR else 1]


def _origin(entry: Entry, line: int | None) -> tuple[Line, ...]:
    return entry.origins[line] if line is not None and line < len(entry.origins) else ()
