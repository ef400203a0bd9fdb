"""Compile CUDA C++ files: to learn which kernels they have, and to give each kernel its PTX."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import dwarf
from oxide_analyzers.ptx.dwarf import DebugEntry, DwarfError
from oxide_analyzers.ptx.parser import PtxError
from oxide_analyzers.syntax import cpp
from oxide_analyzers.syntax.parse import RefusedError
from oxide_lsp.compile import constant_memory
from oxide_lsp.compile.cuda_cpp import compilers, discovery, errors, parameters, symbols
from oxide_lsp.compile.cuda_cpp.compilers import CudaRejectedError
from oxide_lsp.compile.cuda_cpp.staging import CudaJob
from oxide_lsp.compile.modules import OutsideModule
from oxide_lsp.compile.result import BuildPurpose, Compilation, Entry, Request, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import TimedOutError
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.questions import CompiledEntry, CudaAnswer, CudaAnswers, CudaQuestion

_NO_ENTRY = "it is switched off, or it is a template with no instance; without nvcc, host code makes none"
_NO_HOST_INSTANCES = "NVRTC leaves host code out, and with it the instances of templates that it launches; install nvcc"
_KEPT_FOR_EACH_FILE = 6

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class _CompiledFile:
    """The PTX of one job. What is read from it is read once, on a thread."""

    def __init__(self, ptx: str, job: CudaJob, compiler: str) -> None:
        self.ptx = ptx
        self._sources = {source.path: source for source in (job.source, *job.headers)}
        self._label = f"preview: {compiler}"
        self._cut_entries: dict[str, Entry] = {}

    @cached_property
    def entries(self) -> list[CompiledEntry]:
        return discovery.entries_in(self.ptx, self._sources)

    @cached_property
    def _module(self) -> OutsideModule:
        return OutsideModule(self.ptx, self._label, self._sources.get)

    @cached_property
    def _debug_information(self) -> dict[str, DebugEntry]:
        return self._described(dwarf.functions)

    @cached_property
    def _described_variables(self) -> dict[str, DebugEntry]:
        return self._described(dwarf.global_variables)

    def _described(self, read: Callable[[str], dict[str, DebugEntry]]) -> dict[str, DebugEntry]:
        try:
            by_symbol = read(self.ptx)
        except DwarfError:
            return {}
        return {symbols.with_stable_names(symbol): described for symbol, described in by_symbol.items()}

    def entry(self, symbol: str) -> Entry:
        """With only the sizes of its parameters."""
        if symbol not in self._cut_entries:
            signature = Signature(symbol, parameters.untyped(self._module.parameters(symbol)))
            self._cut_entries[symbol] = replace(self._module.entry(symbol), signature=signature, is_preview=True)
        return self._cut_entries[symbol]

    def debug_entry(self, symbol: str, kernel: Kernel, is_for_debugger: bool) -> Entry:
        """With the types of its parameters. A debugger needs the whole module, with its debug information."""
        function = self._debug_information.get(symbol)
        typed = parameters.typed(self._module.parameters(symbol), function, kernel.parameter_names)
        variables = constant_memory.declared_in(self.entry(symbol).ptx)
        constants = parameters.constants(variables, self._described_variables) if variables else ()
        entry = replace(self.entry(symbol), signature=Signature(symbol, typed, constants))
        return replace(entry, ptx=self.ptx, origins=()) if is_for_debugger else entry


class CudaCpp:
    """It runs what a project names, so the project must be trusted. Cancelling a call stops the compiler."""

    def __init__(self) -> None:
        self.answers: CudaAnswers = {}
        """A new answer makes a new table."""
        self._answers_by_file: dict[str, dict[CudaQuestion, CudaAnswer]] = {}
        self._results_by_file: dict[str, dict[Hashable, _CompiledFile | ToolError]] = {}
        self._worker = Worker("NVRTC", kill_on_cancel=True)
        self._compiling = asyncio.Lock()

    async def close(self) -> None:
        await self._worker.stop()

    # Which kernels a file has

    async def ask(self, question: CudaQuestion, default_arch: str) -> None:
        """Adds to `answers`. A file that cannot be compiled has an answer too."""
        job = compilers.job_of(question, question.arch or default_arch, "-lineinfo")
        try:
            entries = await self._entries(job, question)
            omission = await asyncio.to_thread(_omission, question)
            answer = CudaAnswer(question, tuple(entries), omission=omission)
        except (ToolError, RefusedError) as error:
            answer = CudaAnswer(question, failure=str(error))
        _keep(self._answers_by_file.setdefault(question.source.path, {}), question, answer)
        self.answers = {asked: given for table in self._answers_by_file.values() for asked, given in table.items()}

    async def _entries(self, job: CudaJob, question: CudaQuestion) -> list[CompiledEntry]:
        compiled = await self._compiled(job, question)
        entries = await asyncio.to_thread(lambda: compiled.entries)
        lines = await asyncio.to_thread(discovery.macro_lines, entries, question.sources)
        if not lines:
            return entries
        ptx_with_text = ""
        with contextlib.suppress(ToolError):  # those kernels can still be shown and run
            job_with_text = await asyncio.to_thread(discovery.job_for_expansions, job, lines)
            ptx_with_text = (await self._compiled(job_with_text, question)).ptx
        return await asyncio.to_thread(discovery.with_expansions, entries, lines, ptx_with_text)

    # Their PTX

    async def compile(self, request: Request) -> Compilation:
        result = Compilation()
        for crate in request.crates:
            reason = _NO_ENTRY
            try:
                await self._compile_crate(request, crate, result)
            except (ToolError, PtxError, RefusedError) as error:
                reason = str(error)
            for kernel in request.kernels:
                if kernel.crate is crate and kernel.key not in result.entries:
                    result.failures[kernel.key] = reason
        return result

    async def _compile_crate(self, request: Request, crate: Crate, result: Compilation) -> None:
        unit = request.project.cuda.get(crate.spec.root)
        if unit is None:
            return
        question = unit.question
        arch = request.arch if request.is_arch_chosen else question.arch or request.arch
        # Of NVIDIA's options, only `-G` keeps every access.
        is_optimised = request.purpose is BuildPurpose.OPTIMISED
        job = compilers.job_of(question, arch, "-lineinfo" if is_optimised else "-G")
        try:
            compiled = await self._compiled(job, question)
        except CudaRejectedError as error:
            compiler = compilers.compiler()
            result.diagnostics += await asyncio.to_thread(errors.diagnostics, error.printed, question, compiler)
            raise
        cancellation = Cancellation()
        result.entries |= await cancellation.run(lambda: _entries_by_kernel(request, crate, compiled, cancellation))

    async def _compiled(self, job: CudaJob, question: CudaQuestion) -> _CompiledFile:
        """One compiler runs at a time, and a job that is asked for twice runs once."""
        results = self._results_by_file.setdefault(job.source.path, {})
        compiler = compilers.compiler()
        key = (job, question.headers.unreadable, question.timeout, compiler)
        result = results.get(key)
        if result is None:
            async with self._compiling:
                result = results.get(key) or await self._run(job, question, compiler)
                _keep(results, key, result)
        if isinstance(result, ToolError):
            raise result.with_traceback(None)
        return result

    async def _run(self, job: CudaJob, question: CudaQuestion, compiler: str) -> _CompiledFile | ToolError:
        """The errors that another run would give again are results."""
        try:
            return _CompiledFile(await compilers.to_ptx(job, self._worker, question.timeout), job, compiler)
        except CudaRejectedError as error:
            return errors.with_cure(error, question, compiler)
        except TimedOutError as error:
            return ToolError(f"{error}; raise `compile.timeout`")


def _keep(table: dict[Key, Value], key: Key, value: Value) -> None:
    """The oldest entry makes way."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _KEPT_FOR_EACH_FILE:
        del table[next(iter(table))]


def _omission(question: CudaQuestion) -> str | None:
    if compilers.compiler() == compilers.NVCC:
        return None
    sources = question.sources.values()
    has_templates = any(text.is_template for source in sources for text in cpp.written_kernels(source))
    return _NO_HOST_INSTANCES if has_templates and any(b"<<<" in source.data for source in sources) else None


def _entries_by_kernel(
    request: Request, crate: Crate, compiled: _CompiledFile, cancellation: Cancellation
) -> Mapping[str, list[Entry]]:
    kernels = [kernel for kernel in request.analysis.kernels if kernel.crate is crate]
    is_for_debugger = request.purpose is BuildPurpose.DEBUGGER
    by_kernel: dict[str, list[Entry]] = {}
    for listed in compiled.entries:
        cancellation.checkpoint()
        kernel = _kernel_of(listed, kernels, request.project)
        if kernel is None or not request.asks_for(kernel):
            continue
        if request.purpose is not BuildPurpose.OPTIMISED:
            entry = compiled.debug_entry(listed.symbol, kernel, is_for_debugger)
        else:
            entry = compiled.entry(listed.symbol)
        by_kernel.setdefault(kernel.key, []).append(entry)
    return by_kernel


def _kernel_of(entry: CompiledEntry, kernels: list[Kernel], project: Project) -> Kernel | None:
    """The compiler may not have been asked for this file's kernels, or only for another architecture."""
    namesakes = [kernel for kernel in kernels if kernel.name == entry.name]
    for kernel in namesakes:
        if entry.symbol in project.outlines[kernel.key].entries:
            return kernel
    return next((kernel for kernel in namesakes if project.program.line(kernel.name_span) == entry.line), None)
