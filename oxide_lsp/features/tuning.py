"""Try the variants of a kernel, and any kernels to compare it with, on one problem."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from oxide_analyzers.cost import gpus
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.ptx import architecture
from oxide_lsp.engine import timed_sizes
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.tools import Tools
from oxide_lsp.engine.variant_launches import GivenGeometry, VariantLauncher
from oxide_lsp.engine.variants import CompiledVariant, KernelVariants, TunedKernel
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.protocol import ANY_GPU
from oxide_lsp.executors.stopping import RunStoppedError, unless_stopped
from oxide_lsp.features import variant_checks
from oxide_lsp.features.variant_checks import EmulatedVariant, EmulatorChecks, GpuChecks
from oxide_lsp.launch import arguments
from oxide_lsp.launch.plan import LaunchOptions, holds_integers
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.launch.sizes import USUAL_PATTERN
from oxide_lsp.render import costs, variant_notes
from oxide_lsp.tuning import proposals, search, sweep
from oxide_lsp.tuning.formulas import FormulaScope
from oxide_lsp.tuning.problems import Problem
from oxide_lsp.tuning.results import Rejection, Safety, TuningResult, VariantResult
from oxide_lsp.tuning.storage import PreparedSweep
from oxide_lsp.tuning.sweep import BLOCK, Choice, SweepParameter, SweepRequest

Listener = Callable[[TuningResult], None]
"""It is told the result so far: once before the first variant, and then after each."""


@dataclass(frozen=True, slots=True)
class TuningJob:
    tuned: TunedKernel
    request: SweepRequest
    options: LaunchOptions = field(default_factory=LaunchOptions)
    """The arguments, and the geometry of a saved run."""
    others: Sequence[TunedKernel] = ()
    """The kernels that the request's `against` names."""
    last_save: TunedKernel | None = None
    gpu: GpuExecutor | None = None
    estimated_gpu: Gpu = gpus.DEFAULT
    """The one to estimate for, if there is no `gpu` to time on."""
    is_for_later: bool = False
    """The outputs will be compared on another machine's GPU."""
    arch: str | None = None


@dataclass(frozen=True, slots=True)
class _Contender:
    """A kernel in the table, ready to give its variants."""

    variants: KernelVariants
    as_written: CompiledVariant
    launcher: VariantLauncher


async def tune(tools: Tools, job: TuningJob, listen: Listener, stop: asyncio.Event | None = None) -> PreparedSweep:
    """Setting `stop` ends it with the variants that it has tried."""
    async with Service(tools=tools) as service:
        tuner = await unless_stopped(_Tuner.create(service, job), stop)
        try:
            await unless_stopped(tuner.run(listen), stop)
        except RunStoppedError:
            tuner.result = replace(tuner.result, was_stopped=True)
    return PreparedSweep(tuner.result, job.request.tolerance, tuner.launches)


async def proposed_parameters(tools: Tools, tuned: TunedKernel) -> list[SweepParameter]:
    """What a sweep varies if the user does not say."""
    async with Service(tools=tools) as service:
        variants = KernelVariants(service, tuned, {}, None)
        as_written = await variants.compiled({})
        return _proposed(variants, as_written, await as_written.preparer.prepare(LaunchOptions(fills_buffers=False)))


def _proposed(variants: KernelVariants, as_written: CompiledVariant, launch: PreparedLaunch) -> list[SweepParameter]:
    block = launch.description.block if as_written.reads_block_extents else None
    return proposals.propose(variants.values_as_written, block)


async def time_prepared(gpu: GpuExecutor, prepared: PreparedSweep, timeout: float, listen: Listener) -> TuningResult:
    """The proofs stand, and the estimates make way for the GPU's times and outputs."""
    checks = GpuChecks(gpu, prepared.tolerance, timeout)
    result = replace(prepared.result, device=gpu.device.name, is_measured=True, variants=())
    listen(result)
    for index, variant in enumerate(prepared.result.variants):
        if index in prepared.launches:
            variant = await checks.timed(replace(variant, microseconds=None, limiter=None), prepared.launches[index])
        result = replace(result, variants=(*result.variants, variant))
        listen(result)
    return await checks.with_final_rounds(result, prepared.launches)


class _Tuner:
    @staticmethod
    async def create(service: Service, job: TuningJob) -> "_Tuner":
        """The kernel as it is written decides the problem, so it must compile and launch."""
        request = job.request
        fixed = sweep.parse_fixed(request.fixed)
        parameters = sweep.parse_parameters(request.vary)
        variants = KernelVariants(service, job.tuned, fixed, job.arch)
        variants.require_names([*fixed, *(parameter.name for parameter in parameters)])
        as_written = await _compiled_as_written(variants)
        given = GivenGeometry.of(request, job.options)
        launch = await _launch_of_problem(service.tools, as_written, given.applied_to(job.options, as_written))
        if request.is_empty:
            parameters = [each for each in _proposed(variants, as_written, launch) if each.name not in fixed]
            if not parameters:
                raise ToolError(
                    f"`{variants.label}` has no constant or block that is plain to vary; "
                    "name some values, as `TILE=8,16,32`, or a kernel to compare it with"
                )
        main = _Contender(variants, as_written, VariantLauncher(as_written, given, Problem.of(launch)))
        return _Tuner(service, job, main, parameters, launch)

    def __init__(
        self,
        service: Service,
        job: TuningJob,
        main: _Contender,
        parameters: Sequence[SweepParameter],
        launch: PreparedLaunch,
    ) -> None:
        self._service = service
        self._job = job
        self._main = main
        self._problem = Problem.of(launch)
        settings = job.tuned.snapshot.project.settings
        tolerance = job.request.tolerance
        self._emulator = EmulatorChecks(service.tools, self._problem, tolerance, settings.run.timeout)
        self._gpu = GpuChecks(job.gpu, tolerance, settings.run.timeout) if job.gpu else None

        written = main.variants.definitions({}) | {BLOCK: sweep.block_text(main.launcher.first_block)}
        self._as_written = {parameter.name: _simplified(written, parameter.name) for parameter in parameters}
        allowed = list(filter(self._meets_conditions, sweep.combinations(parameters)))
        if parameters and not allowed:
            raise ToolError(f"no combination of these values meets `{' && '.join(job.request.where)}`")
        choices = [choice for choice in allowed if choice != self._as_written]
        self._search = search.search_of(parameters, choices, max(0, job.request.max_variants - 1))

        kernels = 1 + len(job.others) + (job.last_save is not None)
        self.launches: dict[int, PreparedLaunch] = {}
        self.result = TuningResult(
            kernel=main.variants.label,
            arguments=launch.description.arguments,
            device=job.gpu.device.name if job.gpu else costs.gpu_title(job.estimated_gpu),
            is_measured=job.gpu is not None,
            planned=kernels + self._search.total,
            combinations=kernels + len(choices),
            is_geometry_guessed=main.launcher.is_guessed,
        )

    def _meets_conditions(self, choice: Choice) -> bool:
        conditions = self._job.request.where
        if not conditions:
            return True
        numbers = {name: str(number) for name, number in self._problem.numbers.items()}
        block = sweep.block_of(choice[BLOCK]) if BLOCK in choice else None
        scope = FormulaScope(self._main.variants.definitions(choice) | numbers, block)
        return all(scope.value(condition) for condition in conditions)

    async def run(self, listen: Listener) -> None:
        def record(variant: VariantResult) -> VariantResult:
            self.result = replace(self.result, variants=(*self.result.variants, variant))
            listen(self.result)
            return variant

        job, main = self._job, self._main
        listen(self.result)
        if job.last_save is not None:  # it goes first, so that the edit is what is checked
            record(await self._try_kernel(job.last_save, GivenGeometry.of(job.request, job.options), True))
        first = VariantResult(main.variants.label, dict(self._as_written), is_as_written=True)
        record(await self._try(first, main, main.as_written, {}))
        for other in job.others:
            record(await self._try_kernel(other, GivenGeometry(), False))
        for _ in range(self._search.total):
            variant = record(await self._try_choice(self._search.ask()))
            self._search.tell(variant.microseconds)
        if self._gpu is not None:
            self.result = await self._gpu.with_final_rounds(self.result, self.launches)

    async def _try_choice(self, choice: Choice) -> VariantResult:
        main = self._main
        result = VariantResult(main.variants.label, dict(choice))
        try:
            variant = main.as_written if set(choice) == {BLOCK} else await main.variants.compiled(choice)
        except ToolError as error:
            return result.rejected(Rejection.DOES_NOT_COMPILE, str(error))
        return await self._try(result, main, variant, choice)

    async def _try_kernel(self, tuned: TunedKernel, given: GivenGeometry, is_last_save: bool) -> VariantResult:
        result = VariantResult(tuned.title or self.result.kernel, is_last_save=is_last_save)
        try:
            tuned = replace(tuned, snapshot=await self._service.as_tools_read_it(tuned.snapshot))
            variants = KernelVariants(self._service, tuned, sweep.parse_fixed(self._job.request.fixed), self._job.arch)
            as_written = await variants.compiled({})
        except ToolError as error:
            return result.rejected(Rejection.DOES_NOT_COMPILE, str(error))
        try:
            contender = _Contender(variants, as_written, VariantLauncher(as_written, given, self._problem))
        except ToolError as error:
            return result.rejected(Rejection.CANNOT_LAUNCH, str(error))
        return await self._try(result, contender, as_written, {})

    async def _try(
        self, result: VariantResult, contender: _Contender, variant: CompiledVariant, choice: Choice
    ) -> VariantResult:
        """A variant that is rejected goes no further, so none that is known to race or to hang gets to the GPU."""
        job = self._job
        block = sweep.block_of(choice[BLOCK]) if BLOCK in choice else None
        requirements = job.gpu.requirements if job.gpu else ANY_GPU
        try:
            launch = await contender.launcher.launch(variant, block, self._problem, requirements)
            _require_room(variant, launch, job.gpu.arch_for(launch.ptx) if job.gpu else job.estimated_gpu.arch)
        except ToolError as error:
            return result.rejected(Rejection.CANNOT_LAUNCH, str(error))
        description = launch.description
        result = replace(result, grid=description.grid, block=description.block, resources=variant.entry.resources)
        result = await variant_checks.proved(self._service.tools, result, variant, launch)
        if result.rejection is None:
            result = variant_checks.by_rules(result, launch)

        async def for_checks(problem: Problem) -> PreparedLaunch:
            smaller = await contender.launcher.launch(variant, block, problem, ANY_GPU)
            return await variant.preparer.launch_for_checks(smaller)

        compares_here = job.gpu is None and not job.is_for_later
        if result.rejection is None and (compares_here or result.safety is not Safety.PROVED):
            tile = None if contender.launcher.own_integers(variant) else variant.finder.tile(description.block)
            result = await self._emulator.checked(result, EmulatedVariant(for_checks, tile), compares_here)
        if result.rejection is not None:
            return result
        self.launches[len(self.result.variants)] = self._problem.with_patterns(launch) if job.is_for_later else launch
        return await self._gpu.timed(result, launch) if self._gpu else await self._estimated(result, variant, launch)

    async def _estimated(
        self, result: VariantResult, variant: CompiledVariant, launch: PreparedLaunch
    ) -> VariantResult:
        try:
            cost = await self._service.tools.estimator.cost(
                self._problem.with_patterns(launch), variant.entry.resources, self._job.estimated_gpu
            )
        except ToolError as error:
            return result if self._job.is_for_later else result.noting(str(error))
        return replace(result, microseconds=cost.estimate.microseconds, limiter=cost.estimate.limiter)


async def _launch_of_problem(tools: Tools, as_written: CompiledVariant, options: LaunchOptions) -> PreparedLaunch:
    """The floats that the user leaves open are random. A run's default repeats, so it would hide some wrong indices."""
    given_names = arguments.flatten(options.arguments).keys()
    options = await timed_sizes.with_size(tools, as_written.snapshot, as_written.kernel, as_written.name, options)
    description = (await as_written.preparer.prepare(replace(options, fills_buffers=False))).description
    texts = dict(description.arguments)
    # A kernel with no buffer that is only an input works in place, or its pointers lack a `const`.
    has_no_input = all(part.is_output for part in description.buffers)
    for seed, part in enumerate(description.buffers):
        pattern, _, length = texts[part.name].partition(":")
        is_input = pattern == USUAL_PATTERN or has_no_input
        if part.name not in given_names and is_input and not holds_integers(part):
            texts[part.name] = f"random:{length}:{seed}"
    filled = replace(options, grid=description.grid, block=description.block, arguments=texts)
    return await as_written.preparer.prepare(filled)


async def _compiled_as_written(variants: KernelVariants) -> CompiledVariant:
    try:
        return await variants.compiled({})
    except ToolError as error:
        raise ToolError(f"`{variants.label}` does not compile: {error}") from None


def _simplified(definitions: Choice, name: str) -> str:
    """`64` for `1 << 6` would need the compiler, but for `2 * 32` it does not."""
    if name != BLOCK and not definitions[name].isidentifier():
        with contextlib.suppress(ToolError):
            return str(FormulaScope(definitions).value(definitions[name]))
    return definitions[name]


def _require_room(variant: CompiledVariant, launch: PreparedLaunch, arch: str) -> None:
    resources = variant.entry.resources
    if resources is None:
        return
    shared_bytes = resources.shared_bytes + launch.description.shared_bytes
    occupancy = architecture.occupancy(arch, math.prod(launch.description.block), resources.registers, shared_bytes)
    if occupancy is not None and occupancy.blocks == 0:
        raise ToolError(variant_notes.does_not_fit(occupancy.limiters))
