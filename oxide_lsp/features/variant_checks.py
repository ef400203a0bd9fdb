"""Examine a variant: with the prover, on the emulator, and on the GPU. Each step fills in more of its result."""

import asyncio
import statistics
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from oxide_analyzers.diagnostics import Severity
from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.prover.preconditions import InputValue, StatedPrecondition, equals, integer
from oxide_analyzers.prover.problem import KernelInterface, SafetyProperty
from oxide_analyzers.prover.verdicts import Proved
from oxide_lsp.engine import proving
from oxide_lsp.engine.tools import Tools
from oxide_lsp.engine.variants import CompiledVariant
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.findings import EmulatorTimeout, RunFinding
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.proving import kernel_inputs, launch_sets
from oxide_lsp.proving.proofs import fault_of
from oxide_lsp.render import run_text, variant_notes
from oxide_lsp.tuning import outputs
from oxide_lsp.tuning.outputs import FinishedRun
from oxide_lsp.tuning.problems import Problem
from oxide_lsp.tuning.results import OutputCheck, Rejection, Safety, TuningResult, VariantResult
from oxide_lsp.tuning.sweep import Tolerance

# The variants that are this close to the fastest are timed again, in turns, so that no lucky launch decides.
_CLOSE_TO_FASTEST = 1.1
_MAX_FINALISTS = 5
_FINAL_ROUNDS = 2


async def proved(
    tools: Tools, result: VariantResult, variant: CompiledVariant, launch: PreparedLaunch
) -> VariantResult:
    """For exactly this launch, and any contents of its buffers."""
    description = launch.description
    options = LaunchOptions(description.grid, description.block, description.shared_bytes)
    try:
        proof, *_ = await proving.prove(
            tools, variant.snapshot, variant.kernel, variant.name, options, _sizes_of(variant, launch), False
        )
    except ToolError as error:
        return result.noting(variant_notes.not_proved(error))
    for safety_property, verdict in proof.verdicts.items():
        fault = fault_of(verdict)
        # An index that comes from a buffer can always be too large for some data. That is the same in every variant.
        is_up_to_data = safety_property is SafetyProperty.BOUNDS and fault and fault.counterexample.relevant_data
        if fault and not is_up_to_data:
            note = variant_notes.of_verdict(proof, safety_property)
            return result.rejected(_rejection_for(fault.counterexample.finding), note)
    for safety_property, verdict in proof.verdicts.items():
        if not isinstance(verdict, Proved):
            result = result.noting(variant_notes.of_verdict(proof, safety_property))
    if all(isinstance(proof.verdicts[each], Proved) for each in (SafetyProperty.RACES, SafetyProperty.BARRIERS)):
        return replace(result, safety=Safety.PROVED)
    return result


def by_rules(result: VariantResult, launch: PreparedLaunch) -> VariantResult:
    for diagnostic in launch.description.diagnostics:
        if diagnostic.severity is Severity.ERROR:
            return result.rejected(Rejection.FAULTS, run_text.diagnostic_line(diagnostic))
    return result


def _sizes_of(variant: CompiledVariant, launch: PreparedLaunch) -> list[StatedPrecondition]:
    interface = KernelInterface(launch.description.entry_name, kernel_inputs.inputs_of(variant.entry))
    inputs = launch_sets.integer_inputs(interface)
    numbers = {name: number for name, number in Problem.of(launch).numbers.items() if name in inputs}
    return [
        StatedPrecondition(f"{name} == {number}", equals(InputValue(name), integer(number)))
        for name, number in numbers.items()
    ]


def _rejection_for(finding: RunFinding) -> Rejection:
    return Rejection.RACES if isinstance(finding, DataRace) else Rejection.FAULTS


def _first_error(run: FinishedRun) -> RunFinding | None:
    return next((finding for finding in run.outcome.findings if finding.is_error), None)


async def _compared(
    result: VariantResult, run: FinishedRun, reference: FinishedRun, tolerance: Tolerance, agreement: OutputCheck
) -> VariantResult:
    """`agreement` is what it is to say if the outputs are the same."""
    is_smaller = agreement is OutputCheck.SAME_WHEN_SMALLER
    if run is not reference:
        try:
            difference = await asyncio.to_thread(outputs.first_difference, run, reference, tolerance)
        except ToolError as error:
            return result.noting(variant_notes.not_checked(error))
        if difference is not None:
            return result.rejected(Rejection.DIFFERS, variant_notes.of_difference(difference, run, is_smaller))
    if not await asyncio.to_thread(lambda: reference.has_effect):
        return result.noting(variant_notes.NO_EFFECT)
    if run is not reference:
        return replace(result, output=agreement)
    return replace(result, output=OutputCheck.REFERENCE).noting(*variant_notes.of_unwritten(run, is_smaller))


@dataclass(frozen=True, slots=True)
class EmulatedVariant:
    launch_for: Callable[[Problem], Awaitable[PreparedLaunch]]
    """Of the build for checks."""
    tile: tuple[int, ...] | None
    """The elements that a block takes along the grid's axes. None if it must have the real problem."""


class EmulatorChecks:
    """Runs variants with all of the emulator's checks, on a problem that it can afford."""

    def __init__(self, tools: Tools, problem: Problem, tolerance: Tolerance, timeout: float) -> None:
        self._cpu = tools.executors.cpu
        self._problem = problem
        self._tolerance = tolerance
        self._timeout = timeout
        self._reference: EmulatedVariant | None = None
        self._reference_runs: dict[object, FinishedRun | ToolError] = {}
        """By the sizes of their problems."""

    async def checked(self, result: VariantResult, variant: EmulatedVariant, compares: bool) -> VariantResult:
        """With `compares`, the first that is not rejected is the one that later outputs are compared with."""
        reference = self._reference if compares and self._reference else variant
        problem = self._problem_for(variant, reference)
        is_smaller = problem.numbers != self._problem.numbers
        run = await self._run(variant, problem)
        if isinstance(run, FinishedRun) and (error := _first_error(run)):
            note = variant_notes.of_finding(error, run, is_smaller)
            # The smaller problem is ours, so it must not accuse a kernel of going out of its bounds.
            if not is_smaller or isinstance(error, DataRace):
                return result.rejected(_rejection_for(error), note)
            run = ToolError(note)
        if compares and self._reference is None:
            self._reference = variant
            self._reference_runs[_key_of(problem)] = run
        if isinstance(run, ToolError):
            return result.noting(variant_notes.not_emulated(run))
        if result.safety is Safety.UNKNOWN:
            result = replace(result, safety=Safety.EMULATED)
        if not compares:
            return result
        expected = await self._reference_run(reference, problem)
        if isinstance(expected, ToolError):
            return result.noting(variant_notes.no_reference(expected))
        agreement = OutputCheck.SAME_WHEN_SMALLER if is_smaller else OutputCheck.SAME
        return await _compared(result, run, expected, self._tolerance, agreement)

    def _problem_for(self, variant: EmulatedVariant, reference: EmulatedVariant) -> Problem:
        if variant.tile is None or reference.tile is None:
            return self._problem
        return self._problem.smaller({*variant.tile, *reference.tile} - {0})

    async def _reference_run(self, reference: EmulatedVariant, problem: Problem) -> FinishedRun | ToolError:
        key = _key_of(problem)
        if key not in self._reference_runs:
            run = await self._run(reference, problem)
            if isinstance(run, FinishedRun) and (error := _first_error(run)):
                run = ToolError(variant_notes.of_finding(error, run, is_smaller=True))
            self._reference_runs[key] = run
        return self._reference_runs[key]

    async def _run(self, variant: EmulatedVariant, problem: Problem) -> FinishedRun | ToolError:
        """Running out of time is no fault of a variant, but what was found until then is."""
        try:
            launch = await variant.launch_for(problem)
            run = FinishedRun(launch, await self._cpu.run(launch, self._timeout))
        except ToolError as error:
            return error
        if isinstance(_first_error(run), EmulatorTimeout):
            return ToolError(variant_notes.emulator_too_slow(self._timeout))
        return run


def _key_of(problem: Problem) -> object:
    return tuple(problem.numbers.items())


class GpuChecks:
    """Times variants. The first that runs without a fault is the one that later outputs are compared with."""

    def __init__(self, gpu: GpuExecutor, tolerance: Tolerance, timeout: float) -> None:
        self._gpu = gpu
        self._tolerance = tolerance
        self._timeout = timeout
        self._reference: FinishedRun | None = None

    async def timed(self, result: VariantResult, launch: PreparedLaunch) -> VariantResult:
        try:
            run = FinishedRun(launch, await self._gpu.run(launch, self._timeout))
        except ToolError as error:
            return result.rejected(Rejection.CANNOT_LAUNCH, str(error))
        if finding := _first_error(run):
            return result.rejected(Rejection.FAULTS, variant_notes.of_finding(finding, run, is_smaller=False))
        self._reference = self._reference or run
        result = await _compared(result, run, self._reference, self._tolerance, OutputCheck.SAME)
        if result.rejection is not None:
            return result
        if run.outcome.median_ms is None:
            return result.noting(variant_notes.SHARED_THE_GPU)
        return replace(result, microseconds=1000 * run.outcome.median_ms)

    async def with_final_rounds(self, sweep: TuningResult, launches: Mapping[int, PreparedLaunch]) -> TuningResult:
        """`launches` are by the place of their variants. Each finalist gets the median of its rounds."""
        times = {index: [each.microseconds or 0.0] for index, each in enumerate(sweep.variants) if each.may_win}
        best_first = sorted(times, key=lambda index: times[index])[:_MAX_FINALISTS]
        finalists = [index for index in best_first if times[index][0] <= _CLOSE_TO_FASTEST * times[best_first[0]][0]]
        if len(finalists) < 2:
            return sweep
        for index in finalists * _FINAL_ROUNDS:
            outcome = await self._gpu.run(launches[index], self._timeout)
            if outcome.median_ms is not None:
                times[index].append(1000 * outcome.median_ms)
        variants = list(sweep.variants)
        for index in finalists:
            variants[index] = replace(variants[index], microseconds=statistics.median(times[index]))
        return replace(sweep, variants=tuple(variants))
