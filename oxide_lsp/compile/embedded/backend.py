"""The embedded compiler's steps in order, each cached by what goes into it."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model import revisions
from oxide_analyzers.model.dialect import Generation, Meaning
from oxide_analyzers.model.program import Crate
from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia, toolchain
from oxide_lsp.compile.embedded import frontend, intrinsics, llvm, lower, maths, reuse, rustc, unsupported
from oxide_lsp.compile.embedded.frontend import Front
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.linker import Linker
from oxide_lsp.compile.embedded.lower import Lowered
from oxide_lsp.compile.embedded.needs import with_dependencies
from oxide_lsp.compile.embedded.planning import Planned
from oxide_lsp.compile.embedded.reuse import Failure, Result
from oxide_lsp.compile.embedded.source import Inputs
from oxide_lsp.compile.embedded.units import Unit, units_of
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Compilation, Entry, Request
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workers.worker import Worker

_GENERIC = (
    "it is generic, and no launch shows an instance; give a launch its generic arguments, as in "
    "`k::<f32>`, or list types in `#[kernel(f32, ...)]`"
)


@dataclass(frozen=True, slots=True)
class _Job:
    """One crate of a request."""

    request: Request
    crate: Crate
    units: list[Unit]
    tools: Toolchain
    options: llvm.Options

    @property
    def timeout(self) -> float:
        return self.request.project.settings.compile.timeout


@dataclass(frozen=True, slots=True)
class _Attempt:
    """The crate against one library."""

    front: Front
    generation: Generation
    context: Hashable
    reused: dict[Unit, Result]


class Embedded:
    def __init__(self, standby: bool = False) -> None:
        """`standby` keeps a rustc started, for a caller that compiles after every edit."""
        self._worker = Worker("LLVM", kill_on_cancel=False)
        self._rustc = rustc.Rustc(standby)
        self._reuse = reuse.Reuse()
        self._linker = Linker()
        # Setting up outlives the edit that asked for it; the rest is dropped with that edit.
        self._toolchains = Memo[Toolchain](8, survives_cancel=True)
        self._warm = Memo[None](4, survives_cancel=True)
        self._fronts = Memo[rustc.Output](16)
        self._modules = Memo[llvm.Emitted | str](256, survives_cancel=True)

    async def close(self) -> None:
        for memo in (self._toolchains, self._linker, self._warm, self._modules):
            await memo.close()
        await asyncio.gather(self._worker.stop(), self._rustc.close())

    async def compile(self, request: Request) -> Compilation:
        result = Compilation()
        try:
            for crate in request.crates:
                await self._compile(await self._job(request, crate), result)
        except ToolError as error:
            result.trouble = str(error)
        except OSError as error:
            result.trouble = f"the preview cannot write {error.filename} ({error.strerror}); set OXIDE_LSP_CACHE"
        for kernel in request.analysis.kernels:
            if kernel.key not in result.entries and kernel.crate in request.crates:
                result.failures.setdefault(kernel.key, result.trouble or _GENERIC)
        return result

    async def _job(self, request: Request, crate: Crate) -> _Job:
        settings = request.project.settings.compile
        program = toolchain.candidate(settings.rustc, request.project.folder)
        stamp = (program, program.stat().st_mtime_ns)
        tools = await self._toolchains.get(stamp, partial(toolchain.identify, program, settings.timeout))
        is_debug = request.debug is not None
        options = llvm.Options(request.arch, is_debug, settings.llvm, tools.sysroot, tools.llvm, nvidia.libdevice())
        self._warm.start((tools, settings.llvm), partial(self._worker.call, settings.timeout, llvm.warm_up, options))
        units = units_of(request.analysis, crate)
        wanted = [unit for unit in units if not is_debug or (unit.kernel and unit.kernel.key == request.debug)]
        return _Job(request, crate, wanted, tools, options)

    async def _compile(self, job: _Job, result: Compilation) -> None:
        attempt = await self._best_attempt(job, result.notices)
        while self._linker.want(job.request.project, job.crate, attempt.front.lacking):
            attempt = await self._best_attempt(job, result.notices)
        front = attempt.front
        fresh: dict[Unit, Result] = {unit: [] for unit in front.needed}
        for planned, entry in zip(front.planned, await self._entries(job, attempt), strict=True):
            fresh[planned.unit].append(entry)
        for unit, made in fresh.items():
            self._reuse.put(attempt.context, unit.item, front.needed[unit], made)
        outcomes = attempt.reused | fresh | {unit: [Failure(reason)] for unit, reason in front.failures.items()}
        found = list(front.diagnostics)
        for unit, kernel in ((unit, unit.kernel) for unit in job.units if unit.kernel):
            for one in outcomes.get(unit, ()):
                if isinstance(one, Entry):
                    result.entries.setdefault(kernel.key, []).append(one)
                elif not (unit.host and one.reason == lower.SWITCHED_OFF):  # a launch that is switched off is none
                    result.failures.setdefault(
                        kernel.key, f"as `{unit.entry}`, {one.reason}" if unit.host else one.reason
                    )
                    found += [one.remark.diagnostic(job.request.project)] if one.remark else []
        result.diagnostics += [one for one in dict.fromkeys(found) if one not in result.diagnostics]

    async def _best_attempt(self, job: _Job, notices: list[str]) -> _Attempt:
        project, generations = job.request.project, job.request.analysis.generations[job.crate]
        generations = (Generation.LATEST,) if frontend.is_rust_cuda(job.request, job.crate) else generations
        own = await self._linker.own(job.tools, project, job.crate)
        if isinstance(own, Library):
            return await self._attempt(job, own, generations[0])
        if own is not None:
            notice = f"The project's cuda-device could not be built, so the preview uses its built-in one: {own}"
            notices += [notice] * (notice not in notices)
        # Where the source fits several generations, it is wrong only if none accepts it.
        tried: list[_Attempt] = []
        for generation in generations:
            stand_in = await self._linker.stand_in(job.tools, project, job.crate, generation)
            tried.append(await self._attempt(job, stand_in, generation))
            if not (tried[-1].front.diagnostics and tried[-1].front.depends_on_generation):
                break
        return min(tried, key=lambda attempt: (len(attempt.front.failures), len(attempt.front.diagnostics)))

    async def _attempt(self, job: _Job, against: Library, generation: Generation) -> _Attempt:
        request, crates = job.request, with_dependencies(job.crate)
        shapes = tuple((frontend.flags(request, crate, against), reuse.outline(crate)) for crate in crates)
        stamps = tuple(path.stat().st_mtime_ns for name, path in against.externs if name in against.dependencies)
        context = (
            job.tools,
            job.options,
            shapes,
            stamps,
            job.crate.spec.revision,
            request.is_signature_only,
            *request.project.build.env.items(),
        )
        found = ((unit, self._reuse.get(context, unit.item, request.analysis.program)) for unit in job.units)
        reused = {unit: result for unit, result in found if result is not None}

        async def run(call: rustc.Call) -> rustc.Output:
            return await self._fronts.get(
                (job.tools, call, stamps), partial(self._rustc.run, job.tools, call, job.timeout)
            )

        units = [unit for unit in job.units if unit not in reused]
        is_whole = not units and (reused or request.debug)
        front = Front(against) if is_whole else await frontend.compile_front(request, job.crate, units, against, run)
        return _Attempt(front, generation, context, reused)

    async def _entries(self, job: _Job, attempt: _Attempt) -> list[Entry | Failure]:
        front, library = attempt.front, attempt.front.library
        if not front.planned:
            return []
        fuses = revisions.fuses(job.crate.spec.revision, attempt.generation)
        fuses &= "CUDA_OXIDE_NO_FMA" not in job.request.project.build.env
        inputs = Inputs(tuple(front.texts), library.ir, library.stub_names, front.files, fuses, job.options.debug)
        lowered = await self._worker.insist(job.timeout, lower.lower_all, inputs, [p.wanted for p in front.planned])
        if job.request.is_signature_only:
            return [Failure(one) if isinstance(one, str) else Entry(one.signature, "", (), "", "") for one in lowered]
        pairs = zip(front.planned, lowered, strict=True)
        return [Failure(one) if isinstance(one, str) else await self._entry(job, p, one, library) for p, one in pairs]

    async def _entry(self, job: _Job, planned: Planned, lowered: Lowered, against: Library) -> Entry | Failure:
        options, contract, kernel = job.options, planned.contract, planned.unit.kernel
        emitted = await self._modules.get((lowered.text, options), partial(self._emit, lowered, options, job.timeout))
        if isinstance(emitted, str):
            return Failure(emitted)
        external = [
            name for name in listing.external_functions(emitted.listing.text) if name not in intrinsics.DECLARATIONS
        ]
        if missing := [name for name in external if options.libdevice or not name.startswith(maths.PREFIX)]:
            failure = unsupported.failure(planned.wanted.kernel, missing, lowered.missing)
            is_ours = failure.remark and frontend.is_rust_cuda(job.request, job.crate)  # that has a heap, and prints
            return Failure(f"{failure.reason}, which the preview lacks") if is_ours else failure
        if kernel and Meaning.BOUNDS in kernel.attributes and len(lowered.bounds) == 2:
            contract = replace(contract, max_threads=lowered.bounds[0], min_blocks=lowered.bounds[1])
        final = listing.with_directives(emitted.listing, _directives(contract))
        text = final.text if options.debug else listing.readable(final.text)
        origins = tuple(lowered.chains[places[0][1]] if places else () for places in final.places)
        library = "the built-in cuda_std" if frontend.is_rust_cuda(job.request, job.crate) else against.label
        label = f"embedded preview: rustc {job.tools.release}, {emitted.llvm}, {library}"
        return Entry(lowered.signature, text, origins, label, options.arch)

    async def _emit(self, lowered: Lowered, options: llvm.Options, timeout: float) -> llvm.Emitted | str:
        try:
            return await self._worker.insist(timeout, llvm.emit, lowered.text, lowered.from_libdevice, options)
        except InterruptionError:
            raise
        except ToolError as error:
            return f"the preview cannot compile it: {error}"


def _directives(contract: Contract) -> list[str]:
    found = []
    if contract.block:
        found.append(f".reqntid {', '.join(map(str, contract.block))}")
    elif contract.max_threads:
        found.append(f".maxntid {contract.max_threads}, 1, 1")
    if contract.min_blocks:
        found.append(f".minnctapersm {contract.min_blocks}")
    if contract.cluster:
        found += [".explicitcluster", f".reqnctapercluster {', '.join(map(str, contract.cluster))}"]
    return found
