"""The embedded compiler's steps in order, each cached by what goes into it."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from oxide_analyzers.model import revisions
from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.dialect import Generation
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax import conditions
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.embedded import invocations, llvm, lower, rustc
from oxide_lsp.compile.embedded.emission import EmissionSettings, Emitter
from oxide_lsp.compile.embedded.frontend import FrontEnd, FrontEndResult
from oxide_lsp.compile.embedded.library import Library
from oxide_lsp.compile.embedded.lines import Files
from oxide_lsp.compile.embedded.linker import Linker
from oxide_lsp.compile.embedded.lower import Lowered, Wanted
from oxide_lsp.compile.embedded.planning import Planned
from oxide_lsp.compile.embedded.reuse import Failure, Outcomes, Reuse
from oxide_lsp.compile.embedded.slicing.dependence import DependenceGraph
from oxide_lsp.compile.embedded.slicing.growth import Experience, Slicer
from oxide_lsp.compile.embedded.slicing.surroundings import Surroundings
from oxide_lsp.compile.embedded.source import Inputs
from oxide_lsp.compile.embedded.units import Unit, units_of
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import BuildPurpose, Compilation, Entry, Request
from oxide_lsp.compile.toolchain import Toolchain, Toolchains
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.threads import Cancellation
from oxide_lsp.workers.worker import Worker

_MAX_EXPERIENCES = 64
_USES_STAND_IN = "The project's cuda-device could not be built, so the preview uses its built-in one"


@dataclass(frozen=True, slots=True)
class _Job:
    """The units of one crate that are compiled in one configuration."""

    request: Request
    crate: Crate
    units: list[Unit]
    configurations: dict[Crate, Configuration]
    tools: Toolchain
    options: llvm.Options
    cancellation: Cancellation

    @property
    def timeout(self) -> float:
        return self.request.project.settings.compile.timeout


@dataclass(frozen=True, slots=True)
class _Attempt:
    """A job against one library."""

    library: Library
    context: Hashable
    """All that its results depend on, besides their slices."""
    reused: dict[Unit, Outcomes]
    front: FrontEndResult


class Embedded:
    def __init__(self, toolchains: Toolchains, standby: bool = False) -> None:
        """`standby` keeps a rustc started, for a caller that compiles after every edit."""
        self.linker = Linker()
        self._toolchains = toolchains
        self._worker = Worker("LLVM", kill_on_cancel=False)
        self._rustc = rustc.Rustc(standby)
        self._emitter = Emitter(self._worker)
        self._reuse = Reuse()
        self._experiences: dict[tuple[str, str], Experience] = {}
        self._warm = Memo[None](4, survives_cancel=True)
        self._rustc_outputs = Memo[rustc.Output](16)

    async def close(self) -> None:
        for part in (self.linker, self._warm, self._emitter):
            await part.close()
        await asyncio.gather(self._worker.stop(), self._rustc.close())

    async def compile(self, request: Request) -> Compilation:
        result = Compilation()
        try:
            for crate in request.crates:
                for job in await self._jobs(request, crate):
                    await self._compile(job, result)
        except ToolError as error:
            result.trouble = str(error)
        except OSError as error:
            result.trouble = f"the preview cannot write {error.filename} ({error.strerror}); set OXIDE_LSP_CACHE"
        for kernel in request.kernels:
            if kernel.key not in result.entries:
                result.failures.setdefault(kernel.key, result.trouble or _why_not_compiled(kernel))
        return result

    async def _jobs(self, request: Request, crate: Crate) -> list[_Job]:
        """One for the crate as it is built, and one with `cfg(test)` if some units are only there."""
        settings = request.project.settings.compile
        tools = await self._toolchains.of(request.project)
        options = llvm.Options(
            request.arch, request.purpose, settings.llvm, tools.sysroot, tools.llvm, nvidia.libdevice()
        )
        self._warm.start((tools, settings.llvm), partial(self._worker.call, settings.timeout, llvm.warm_up, options))
        cancellation = Cancellation()
        waiting = await cancellation.run(partial(units_of, request, crate))
        jobs = []
        for is_test in (False, True):
            configurations = invocations.configurations(request, tools.options, crate, is_test)
            units = [unit for unit in waiting if configurations[crate].holds(unit.condition) is not False]
            waiting = [unit for unit in waiting if unit not in units]
            if units or not is_test:
                jobs.append(_Job(request, crate, units, configurations, tools, options, cancellation))
        return jobs

    async def _compile(self, job: _Job, result: Compilation) -> None:
        attempt = await self._best_attempt(job, result)
        while attempt.front.wants_more_dependencies:
            attempt = await self._best_attempt(job, result)
        outcomes = dict(attempt.reused)
        for unit, compiled in attempt.front.compiled.items():
            outcomes[unit] = [await self._entry(job, attempt, planned, module) for planned, module in compiled.modules]
            self._reuse.put(attempt.context, unit.item, compiled.made_from, outcomes[unit])
        for unit, fault in attempt.front.failed.items():
            outcomes[unit] = [Failure(fault.reason_for(unit.item, job.request.project.folder))]
            if fault.needs_fetch and unit.kernel is not None:
                result.awaiting_fetch.add(unit.kernel.key)
        diagnostics = dict.fromkeys(result.diagnostics) | attempt.front.diagnostics
        for unit in job.units:
            for outcome in outcomes[unit] if unit.kernel else ():
                _add_outcome(result, unit, outcome)
                if isinstance(outcome, Failure) and outcome.remark:
                    diagnostics[outcome.remark.diagnostic(job.request.project)] = None
        result.diagnostics = list(diagnostics)
        result.awaited_scripts |= attempt.front.awaited_scripts

    async def _best_attempt(self, job: _Job, result: Compilation) -> _Attempt:
        project = job.request.project
        generations = job.request.analysis.generations[job.crate]
        is_rust_cuda = invocations.is_rust_cuda(job.request, job.crate)
        if is_rust_cuda:
            generations = (Generation.LATEST,)
        projects_library = await self.linker.own(job.tools, project, job.crate)
        if isinstance(projects_library, Library):
            return await self._attempt(job, projects_library, generations[0])
        if projects_library is not None:
            notice = f"{_USES_STAND_IN}: {projects_library.reason}"
            result.notices = list(dict.fromkeys([*result.notices, notice]))
        # Where the source fits several generations, it is wrong only if none accepts it.
        attempts = []
        for generation in generations:
            stand_in = await self.linker.stand_in(job.tools, project, job.crate, generation, is_rust_cuda)
            attempts.append(await self._attempt(job, stand_in, generation))
            if attempts[-1].front.wants_more_dependencies:
                return attempts[-1]
            if not attempts[-1].front.depends_on_generation:
                break
        return min(attempts, key=lambda attempt: (len(attempt.front.failed), len(attempt.front.diagnostics)))

    async def _attempt(self, job: _Job, library: Library, generation: Generation) -> _Attempt:
        request = job.request
        env = request.project.build.env
        fuses = revisions.fuses(job.crate.spec.revision, generation) and "CUDA_OXIDE_NO_FMA" not in env
        library_state = (tuple(library.flags), library.stamps)
        context = (job.tools, job.options, library_state, fuses, *env.items())
        surroundings = Surroundings(request.project, library, job.configurations, job.tools.options)
        slicer = Slicer(DependenceGraph(surroundings), self._experience(job, library), job.cancellation.checkpoint)

        def find_reused() -> dict[Unit, Outcomes]:
            kept = {unit: self._reuse.get(context, unit.item, slicer) for unit in job.units}
            return {unit: outcomes for unit, outcomes in kept.items() if outcomes is not None}

        async def run_rustc(call: rustc.Call) -> rustc.Output:
            run = partial(self._rustc.run, job.tools, call, job.timeout)
            return await self._rustc_outputs.get((job.tools, call, library_state), run)

        async def lower_ir(texts: Sequence[str], files: Files, wanted: Sequence[Wanted]) -> list[Lowered | str]:
            inputs = Inputs(tuple(texts), library.ir, library.stub_names, files, fuses, request.purpose)
            return await self._worker.call_with_retries(job.timeout, lower.lower_all, inputs, wanted)

        reused = await job.cancellation.run(find_reused)
        link_next_time = partial(self.linker.want, job.crate)
        front_end = FrontEnd(request, job.crate, slicer, job.cancellation, run_rustc, lower_ir, link_next_time)
        front = await front_end.compile([unit for unit in job.units if unit not in reused])
        return _Attempt(library, context, reused, front)

    def _experience(self, job: _Job, library: Library) -> Experience:
        key = (job.crate.spec.root, library.label)
        experience = self._experiences.pop(key, None) or Experience()
        self._experiences[key] = experience
        if len(self._experiences) > _MAX_EXPERIENCES:
            del self._experiences[next(iter(self._experiences))]
        experience.begin((job.request.analysis.program.digests, list(job.configurations.values()), library, job.tools))
        return experience

    async def _entry(self, job: _Job, attempt: _Attempt, planned: Planned, module: Lowered | str) -> Entry | Failure:
        if isinstance(module, str):
            return Failure(module)
        if job.request.purpose is BuildPurpose.SIGNATURE:
            return Entry(module.signature, "", (), "", "")
        is_rust_cuda = invocations.is_rust_cuda(job.request, job.crate)
        settings = EmissionSettings(job.options, job.timeout, job.tools.release, attempt.library.label, is_rust_cuda)
        return await self._emitter.entry(planned, module, settings)


def _add_outcome(result: Compilation, unit: Unit, outcome: Entry | Failure) -> None:
    assert unit.kernel is not None
    if isinstance(outcome, Entry):
        result.entries.setdefault(unit.kernel.key, []).append(outcome)
    elif unit.host is None:
        result.failures.setdefault(unit.kernel.key, outcome.reason)
    else:
        result.failures.setdefault(unit.kernel.key, f"as `{unit.entry}`, {outcome.reason}")
        result.failed_instances[unit.kernel.key, unit.entry] = outcome.reason


def _why_not_compiled(kernel: Kernel) -> str:
    """For a kernel that had nothing to compile."""
    if kernel.is_generic and not kernel.is_switched_off:
        return (
            f"it is generic, and no launch shows an instance; ask for one, as in `--kernel '{kernel.name}::<...>'` "
            "or from its Instance lens"
        )
    reason = f"it is switched off by `cfg({kernel.condition})`"
    if any(option.name == "feature" for option in conditions.options_in(kernel.condition)):
        return f"{reason}; choose other features with `compile.features` or `--features`"
    return f"{reason}; set that with `--cfg` among the `rustflags` of .cargo/config.toml, if it is an option of yours"
