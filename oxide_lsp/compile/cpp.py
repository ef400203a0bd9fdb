"""The back end for the CUDA C++ sources of a build script."""

import asyncio
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.syntax import PtxVariable
from oxide_analyzers.syntax import cpp
from oxide_analyzers.text import Source
from oxide_lsp.compile import cuda, modules
from oxide_lsp.compile.embedded import layouts
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Entry, Kind, Parameter, Part, Request
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.worker import Worker

_ERROR = re.compile(r"^(.*)\((\d+)\): error(?: #[\w-]+)?: (.*)", re.MULTILINE)
# What NVRTC may only say for want of the host's code and headers.
_LIMIT = re.compile(
    r'"(?:[A-Z_\d]+|\w+_t|cu\w+|__\w+|half\w*|std)"|\bhost\b|namespace|must be a class|<<<|cuda(?:Launch|Get)'
)
_NO_ENTRY = "it is switched off, or it is a template with no instance; without nvcc, host code makes none"


class Cpp:
    def __init__(self) -> None:
        self._worker = Worker("NVRTC", kill_on_cancel=True)
        self._made = Memo[str | cuda.RejectedError](32)
        self._running = asyncio.Semaphore(1)

    async def close(self) -> None:
        await self._made.close()
        await self._worker.stop()

    async def compile(self, request: Request, result: Compilation) -> None:
        for crate in request.crates:
            try:
                await self._compile(request, crate, result)
                reason = _NO_ENTRY
            except (ToolError, parser.PtxError) as error:
                reason = str(error)
            lacking = (one for one in request.analysis.kernels if one.crate is crate and one.key not in result.entries)
            result.failures |= {kernel.key: reason for kernel in lacking}

    async def _compile(self, request: Request, crate: Crate, result: Compilation) -> None:
        project, path = request.project, crate.spec.root
        file, source, name = project.cuda[path], project.program.sources[path], cuda.compiler()
        arch = request.arch if request.is_arch_chosen else file.arch or request.arch
        job = cuda.Job(source, arch, (*file.flags, "-G" if request.is_debug else "-lineinfo"), file.folder)
        headers = tuple((header, project.stamps[header]) for header in project.headers.get(path, ()))
        ptx = await self._made.get((job, headers, name), partial(self._ptx, job, project.settings.compile.timeout))
        if isinstance(ptx, cuda.RejectedError):
            result.diagnostics += _errors(ptx.printed, source, name) if file.is_exact else []
            raise ToolError(str(ptx))
        kernels = [kernel for kernel in request.analysis.kernels if kernel.crate is crate]
        written = {one.name.start_byte: one for one in cpp.kernels(source)}

        def find(named: str) -> Source | None:
            return source if os.path.normpath(file.folder / named) == os.path.normpath(path) else None

        for kernel, entry in await asyncio.to_thread(list, modules.entries(ptx, f"preview: {name}", kernels, find)):
            entry = replace(_typed(entry, written[kernel.name_span.start]), is_preview=True)
            is_whole = request.is_debug and not request.is_for_prover
            result.entries.setdefault(kernel.key, []).append(replace(entry, ptx=ptx, origins=()) if is_whole else entry)

    async def _ptx(self, job: cuda.Job, timeout: float) -> str | cuda.RejectedError:
        try:
            async with self._running:
                return await cuda.to_ptx(job, self._worker, timeout)
        except cuda.RejectedError as error:
            return error


def _errors(printed: str, source: Source, compiler: str) -> Iterator[Diagnostic]:
    """One error that may be ours puts the rest in doubt."""
    found = _ERROR.findall(printed)
    heads = ((node.text or b"").partition(b"(")[0] for node in filter(cpp.is_host, cpp.functions(source)))
    blanked = [f'"{name.decode()}"' for head in heads for name in re.findall(rb"\w+", head)[-1:]]
    doubts = (
        file != source.path or _LIMIT.search(text) or any(one in text for one in blanked) for file, _, text in found
    )
    if compiler == cuda.NVCC or not any(doubts):
        for file, line, text in found:
            if file == source.path and 0 < int(line) <= len(source.line_starts):
                yield Diagnostic(source.code_on(int(line) - 1), Severity.ERROR, "cuda", text, origin=compiler)


def _typed(entry: Entry, written: cpp.Global) -> Entry:
    """The PTX has each parameter's size, and the source what it is."""
    given = parser.parse(entry.ptx).functions[entry.signature.entry].parameters
    if len(given) != len(written.parameters):
        return entry
    return replace(
        entry, signature=replace(entry.signature, parameters=tuple(map(_parameter, written.parameters, given)))
    )


def _parameter(written: cpp.Parameter, given: PtxVariable) -> Parameter:
    """What has a type that we do not know is bytes."""
    kind = Kind.POINTER if written.is_pointer else Kind.SCALAR if given.count == 1 else Kind.AGGREGATE
    plain = given.type.replace("b", "u").replace("s", "i") if kind is Kind.SCALAR else "u8"
    is_output, name = written.is_pointer and not written.is_constant, written.name
    element = layouts.number(written.element or plain)
    part = Part(name, kind, element, is_output=is_output, count=given.count * (kind is Kind.AGGREGATE))
    return Parameter(name, written.written, kind, written.element, is_output, given.size, given.align, (part,))
