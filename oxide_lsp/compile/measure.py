"""Have ptxas judge and measure compiled kernels, whichever back end made them."""

import asyncio
import os
import re
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import constant_memory, nvidia
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.nvidia import Complaint, PtxasRejectedError, PtxasTooOldError
from oxide_lsp.compile.result import Compilation, Entry, Line, Remark, Request, Resources
from oxide_lsp.workers.process import InterruptionError

UNSUPPORTED = "unsupported-on-target"
_LACKING = re.compile(r"requires? \.target|not supported on \.target|requires sm_\d|for target sm_\d")
_VERSION = re.compile(r"requires? PTX ISA \.?(?:version )?(\d+\.\d)")
_MAX_REMARKS = 5
_HOW_TO_CHOOSE = "set `compile.arch`, or `default-arch` in .cargo/cuda-oxide.toml"


@dataclass(frozen=True, slots=True)
class TargetArchitecture:
    arch: str
    severity: Severity
    """Of an instruction that it lacks. That is an error only if someone chose this architecture."""
    reason: str

    @property
    def is_chosen(self) -> bool:
        return self.severity is Severity.ERROR


@dataclass(frozen=True, slots=True)
class _Verdict:
    """What becomes of one entry: itself with its figures, or why it has no PTX."""

    entry: Entry | None = None
    failure: str = ""
    remarks: tuple[Remark, ...] = ()


class Measurer:
    def __init__(self) -> None:
        self._results = Memo[Resources | PtxasRejectedError | PtxasTooOldError](1024)
        self._running = asyncio.Semaphore(os.cpu_count() or 1)

    async def measured(self, request: Request, compilation: Compilation, target: TargetArchitecture) -> Compilation:
        """The same with each entry's resources. A kernel whose PTX ptxas rejects becomes a failure."""
        timeout = request.project.settings.compile.timeout
        program = request.analysis.program
        name_lines = {kernel.key: program.line(kernel.name_span) for kernel in request.analysis.kernels}
        keyed = [(key, entry) for key, entries in compilation.entries.items() for entry in entries]
        verdicts = await asyncio.gather(*(self._judge(entry, name_lines[key], target, timeout) for key, entry in keyed))

        result = replace(compilation, entries={}, failures=dict(compilation.failures))
        remarks: dict[tuple[Line, str], Remark] = {}
        for (key, _), verdict in zip(keyed, verdicts, strict=True):
            if verdict.entry is None:
                result.failures[key] = verdict.failure
            else:
                result.entries.setdefault(key, []).append(verdict.entry)
            remarks |= {(remark.lines[0], remark.code): remark for remark in verdict.remarks}
        result.diagnostics = compilation.diagnostics + [
            remark.diagnostic(request.project) for remark in remarks.values()
        ]
        result.diagnostics += constant_memory.excesses(request, compilation)
        return result

    async def _judge(self, entry: Entry, name_line: Line, target: TargetArchitecture, timeout: float) -> _Verdict:
        if not nvidia.assemblers():
            return _Verdict(replace(entry, remark=nvidia.NO_PTXAS))
        try:
            assembled = await self._assemble_for(entry, entry.arch, timeout)
            if isinstance(assembled, Entry):
                return _Verdict(assembled)
            if not entry.is_preview:  # the user's own build made it, so it is shown whatever our ptxas thinks
                return _Verdict(replace(entry, remark=str(assembled)))
            return await self._judge_rejected(entry, assembled, name_line, target, timeout)
        except InterruptionError as error:
            return _Verdict(replace(entry, remark=str(error)))

    async def _judge_rejected(
        self, entry: Entry, rejection: PtxasRejectedError, name_line: Line, target: TargetArchitecture, timeout: float
    ) -> _Verdict:
        """A later architecture may have the instructions that this one lacks."""
        lacking = [complaint for complaint in rejection.complaints if _LACKING.search(complaint.text)]
        if not lacking:
            return _Verdict(failure=str(rejection))
        raised = await self._for_least_architecture(entry, timeout)
        if raised is None and not target.is_chosen:
            others = [complaint for complaint in rejection.complaints if complaint not in lacking]
            return _Verdict(failure=str(PtxasRejectedError(others or lacking)))
        remarks = _remarks(entry, name_line, lacking, raised, target)
        if target.is_chosen:
            return _Verdict(failure=f"it needs instructions that {entry.arch} lacks", remarks=remarks)
        return _Verdict(raised, remarks=remarks)

    async def _for_least_architecture(self, entry: Entry, timeout: float) -> Entry | None:
        """The entry for the first architecture that has all its instructions."""
        for arch in architecture.LADDER:
            if arch != entry.arch:
                assembled = await self._assemble_for(entry, arch, timeout)
                if isinstance(assembled, Entry):
                    return assembled
        return None

    async def _assemble_for(self, entry: Entry, arch: str, timeout: float) -> Entry | PtxasRejectedError:
        """The preview names the oldest PTX version that may do, and ptxas says if that is too old."""
        ptx = entry.ptx
        if arch != entry.arch:
            ptx = listing.retargeted(ptx, arch, architecture.oldest_ptx(arch))
        answer = await self._ask_ptxas(ptx, arch, timeout)
        if isinstance(answer, PtxasRejectedError) and (version := _required_version(answer)):
            ptx = listing.retargeted(ptx, arch, version)
            answer = await self._ask_ptxas(ptx, arch, timeout)
        if isinstance(answer, PtxasRejectedError):
            return answer
        if isinstance(answer, PtxasTooOldError):
            return replace(entry, ptx=ptx, arch=arch, remark=str(answer))
        return replace(entry, ptx=ptx, arch=arch, resources=answer)

    async def _ask_ptxas(
        self, ptx: str, arch: str, timeout: float
    ) -> Resources | PtxasRejectedError | PtxasTooOldError:
        """A refusal is returned and not raised, so that it is remembered too."""

        async def ask() -> Resources | PtxasRejectedError | PtxasTooOldError:
            async with self._running:
                try:
                    return await nvidia.resources(ptx, arch, timeout)
                except (PtxasRejectedError, PtxasTooOldError) as refusal:
                    return refusal.with_traceback(None)

        return await self._results.get(ptx, ask)


def _required_version(rejection: PtxasRejectedError) -> str | None:
    matches = (_VERSION.search(complaint.text) for complaint in rejection.complaints)
    return max((match[1] for match in matches if match), default=None)


def _remarks(
    entry: Entry, name_line: Line, lacking: list[Complaint], raised: Entry | None, target: TargetArchitecture
) -> tuple[Remark, ...]:
    """One for each line that the target cannot do, where that is an error; else one, on the first."""
    by_line: dict[Line, Remark] = {}
    for complaint in sorted(lacking, key=lambda complaint: not _origin(entry, complaint)):
        quoted = re.search(r"'([^']+)'", complaint.text)
        instruction = f"`{quoted[1]}`" if quoted else "this"
        message = f"{entry.arch}, {target.reason}, lacks {instruction}"
        if raised is not None and target.is_chosen:
            message += f". This kernel needs {raised.arch}; {_HOW_TO_CHOOSE}"
        elif raised is not None:
            message += f", so this kernel is compiled for {raised.arch}"
        lines = _origin(entry, complaint) or (name_line,)
        by_line.setdefault(lines[0], Remark(target.severity, UNSUPPORTED, message, lines))
    return tuple(by_line.values())[: _MAX_REMARKS if target.is_chosen else 1]


def _origin(entry: Entry, complaint: Complaint) -> tuple[Line, ...]:
    line = complaint.line
    return entry.origins[line] if line is not None and line < len(entry.origins) else ()
