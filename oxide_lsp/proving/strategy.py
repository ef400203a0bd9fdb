"""Prove one instance of a kernel for all the launches that the source has, or else for all that its contract allows."""

import itertools
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow import geometry, launch_cases, scenarios
from oxide_analyzers.flow.trace import Launch, LaunchStyle, Trace
from oxide_analyzers.model.program import Program
from oxide_analyzers.prover.guesses import GuessedBlock
from oxide_analyzers.prover.preconditions import StatedPrecondition
from oxide_analyzers.prover.problem import Extents, KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.verdicts import (
    FailsAtOtherSizes,
    HoldsIf,
    ImpliedBlock,
    LaunchDoubt,
    LaunchedAt,
    OutOfTime,
    OverlappingArguments,
    Proved,
    Suspected,
    TooManyLaunches,
    Undecided,
    Verdict,
    Verdicts,
    Violated,
)
from oxide_lsp.compile.result import Entry
from oxide_lsp.launch import buffer_shapes, default_sizes, plan
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving import guessing, host_buffers, kernel_inputs, launch_sets, proofs, special_registers
from oxide_lsp.proving.judging import DefaultSizes, LaunchSetJudge
from oxide_lsp.proving.launch_sets import KnownLaunches, LaunchCaseReader
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.proving.source_arithmetic import arithmetic_of
from oxide_lsp.proving.worker import ProverWorker

_MAX_LAUNCHES = 2 * launch_cases.MAX_CASES
_NO_THREAD_LIMIT = 2**63
"""For default sizes. A proof does not run the launch, so none is too large."""


@dataclass(frozen=True)
class ProofStrategy:
    prover: ProverWorker
    seconds: float
    """For each property and set of launches."""
    entry: Entry
    program: Program
    trace: Trace
    launches: Sequence[Launch]
    with_unseen_callers: Collection[Launch]
    """Those that were found from a function which has callers that were not followed."""
    may_have_other_launches: bool
    """In host code that was not followed."""
    options: LaunchOptions
    """A grid or a block in these replaces the launches of the source."""
    assumed: Sequence[StatedPrecondition]
    sizes_of_a_run: Callable[[LaunchPlan, list[Launch], int], Awaitable[LaunchSizes]]
    """Given the launches to go by, and a limit on the threads."""
    simplifies_conditions: bool = True
    """Whether to spend time on making the condition of a verdict that "holds if" short."""

    async def proof(self) -> Proof:
        is_overridden = bool(self.options.grid or self.options.block)
        cases = {} if is_overridden else self._cases()
        if len(cases) > _MAX_LAUNCHES:
            return proofs.undecided_proof(self.entry, TooManyLaunches(_MAX_LAUNCHES))
        if verdicts := await self._verdicts_of_cases(cases):
            return Proof(self.entry, verdicts, is_block_known=True)
        return Proof(self.entry, await self._verdicts_without_launch(), is_block_known=is_overridden)

    @cached_property
    def _interface(self) -> KernelInterface:
        shared_lengths = tuple(sorted(buffer_shapes.shared_lengths(self.trace).items()))
        arithmetic = arithmetic_of(self.program, self.entry)
        inputs = kernel_inputs.inputs_of(self.entry)
        return KernelInterface(self.entry.signature.entry, inputs, shared_lengths, arithmetic=arithmetic)

    # Under the launches of the source

    def _cases(self) -> dict[Launch, KnownLaunches]:
        """Each case of each launch that can run, with its set of launches. Of those that are alike, the first."""
        by_facts: dict[object, tuple[Launch, KnownLaunches]] = {}
        for launch, case in self._cases_that_can_run():
            reader = LaunchCaseReader(self.trace, self._interface, case, launch in self.with_unseen_callers)
            known = reader.known_launches(self._place_of(case), self.assumed)
            if self.options.shared_bytes is not None:
                known = replace(known, launches=replace(known.launches, shared_bytes=self.options.shared_bytes))
            is_certain = case.path.are_choices_independent and not case.result.may_be_meant_to_fail
            key = (known.interface, known.launches, *known.reach.values(), is_certain, self._overlap_in(case))
            by_facts.setdefault(key, (case, known))
        return dict(by_facts.values())

    def _cases_that_can_run(self) -> Iterator[tuple[Launch, Launch]]:
        for launch in self.launches:
            if launch.style is LaunchStyle.PREPARE:
                continue
            for case in launch_cases.cases_of(launch):
                scenario = scenarios.of_launch(self.trace, case)
                if scenarios.can_run(scenario) and not scenarios.is_refused_on_purpose(self.trace, scenario):
                    yield launch, case

    def _place_of(self, launch: Launch) -> LaunchedAt:
        return LaunchedAt(*self.program.line(self.program.span(launch.site)))

    def _overlap_in(self, case: Launch) -> OverlappingArguments | None:
        for alias in host_buffers.aliases(self.trace, case):
            if not alias.is_same_range:
                return OverlappingArguments(alias.first.name, alias.second.name)
        return None

    async def _verdicts_of_cases(self, cases: dict[Launch, KnownLaunches]) -> Verdicts | None:
        """None if no case can happen. A property whose verdict is settled is not asked about again."""
        results: dict[SafetyProperty, list[Verdict]] = {safety_property: [] for safety_property in SafetyProperty}
        for case, known in cases.items():
            unsettled = [key for key, verdicts in results.items() if not any(map(_is_settled, verdicts))]
            verdicts = await self._judge(known, [case]).verdicts(unsettled)
            if any(map(proofs.is_contradiction, verdicts.values())):
                continue
            for safety_property, verdict in verdicts.items():
                results[safety_property].append(self._for_case(case, safety_property, verdict))
        if not all(results.values()):
            return None
        if self.may_have_other_launches:
            for safety_property, verdict in (await self._verdicts_without_launch()).items():
                results[safety_property].append(_for_unseen_launch(verdict))
        return proofs.resting_on_barriers({key: proofs.combined(verdicts) for key, verdicts in results.items()})

    def _for_case(self, case: Launch, safety_property: SafetyProperty, verdict: Verdict) -> Verdict:
        """With what the set of launches does not tell."""
        if isinstance(verdict, Violated):
            if case.result.may_be_meant_to_fail:
                return Undecided(FailsAtOtherSizes(verdict.counterexample))
            doubt = verdict.doubt or (None if case.path.are_choices_independent else LaunchDoubt.BRANCHES)
            violation = replace(verdict, doubt=doubt, launched_at=self._place_of(case))
            if doubt in (None, LaunchDoubt.CALLER):
                return violation
            return Undecided(Suspected(violation), violation.counterexample.finding.lines)
        if safety_property is SafetyProperty.RACES and (overlap := self._overlap_in(case)):
            return Undecided(overlap)
        return verdict

    # With no launch

    async def _verdicts_without_launch(self) -> Verdicts:
        """The axes that the kernel does not use are taken to have an extent of 1, and a proof says so."""
        allowed = scenarios.implied(self.trace.contract)
        meant_grid, meant_block = self._meant_extents([])
        grid = self.options.grid or special_registers.open_along_used_axes(meant_grid)
        block = self.options.block or self.trace.contract.block
        is_block_implied = block is None and geometry.implies_block(self.trace, allowed, meant_block)
        if is_block_implied:
            block = meant_block

        shared_bytes = self.options.shared_bytes
        if shared_bytes is None and self.trace.contract.shared:
            shared_bytes, _ = self.trace.contract.shared
        launches = LaunchSet(grid, block or special_registers.open_along_used_axes(meant_block), shared_bytes)
        launches = replace(launches, preconditions=launch_sets.block_limit(self.trace, launches))
        stated = [*launch_sets.stated_by_contract(self.trace, self._interface, itertools.count()), *self.assumed]
        known = launch_sets.without_launch(self._interface, launches, stated)
        if is_block_implied:
            known = replace(known, premises=(*known.premises, ImpliedBlock(meant_block)))

        verdicts = await self._judge(known, []).verdicts(list(SafetyProperty))
        is_chosen = bool(self.options.grid or self.options.block)
        for safety_property, verdict in verdicts.items():
            if isinstance(verdict, Violated):
                verdicts[safety_property] = replace(verdict, doubt=None if is_chosen else LaunchDoubt.NO_LAUNCH)
        return proofs.resting_on_barriers(verdicts)

    # Guesses

    def _judge(self, known: KnownLaunches, launches: list[Launch]) -> LaunchSetJudge:
        is_shape_known = known.reach_of(*launch_sets.GRID, *launch_sets.BLOCK) is launch_sets.Reach.CERTAIN
        shape = [] if is_shape_known else guessing.shape_guesses(known, *self._meant_extents(launches))
        return LaunchSetJudge(
            self.prover,
            self.seconds,
            self.entry.ptx,
            known,
            shape,
            partial(self._default_sizes, launches),
            self.simplifies_conditions,
        )

    def _meant_extents(self, launches: Sequence[Launch]) -> tuple[Extents, Dim3]:
        """The grid and the block that the kernel seems to be written for. Its PTX may read ids that the trace lacks."""
        constraints = default_sizes.SizeConstraints(self.options.grid, self.options.block, {}, _NO_THREAD_LIMIT)
        likely = default_sizes.candidates(self.trace, launches, constraints)[0]
        registers = special_registers.read_by(self.entry.ptx)
        by_code = special_registers.any_grid(registers)
        x, y, z = (extent if usual == 1 else None for extent, usual in zip(by_code, likely.grid, strict=True))
        block = likely.block
        if block == (1, 1, 1) and not self.options.block and not self.trace.contract.block:
            block = special_registers.usual_block(registers)
        return (x, y, z), block

    async def _default_sizes(self, launches: list[Launch], block: Dim3 | None) -> DefaultSizes:
        options = replace(self.options, block=block or self.options.block)
        launch_plan = plan.of(self.entry, options, is_cooperative=False)
        sizes = await self.sizes_of_a_run(launch_plan, launches, _NO_THREAD_LIMIT)
        return DefaultSizes(sizes.grid, launch_plan.numbers(sizes))


def _for_unseen_launch(verdict: Verdict) -> Verdict:
    """From the verdict with no launch. Such a launch need not have the block that the body implies, nor any fault."""
    if isinstance(verdict, Violated):
        return Undecided(FailsAtOtherSizes(verdict.counterexample))
    if not isinstance(verdict, Proved):
        return verdict
    implied = [assumption for assumption in verdict.assumptions if isinstance(assumption, ImpliedBlock)]
    return Undecided(HoldsIf((GuessedBlock(implied[0].block),), verdict)) if implied else verdict


def _is_settled(verdict: Verdict) -> bool:
    """Whether no other launch can change it, or it would take too long to find out."""
    if isinstance(verdict, Violated):
        return verdict.doubt is None and not verdict.counterexample.relevant_data
    return not isinstance(verdict, Proved) and isinstance(verdict.reason, OutOfTime)
