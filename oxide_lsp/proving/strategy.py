"""Which sets of launches a kernel is proved for, from the widest to the narrowest.

For each launch in the source, any sizes are tried first, and then that launch's own. A property that is violated is
tried once more at the sizes that a run would choose, to tell a fault from a condition on the sizes.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from oxide_analyzers.flow import scenarios
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.program import Program
from oxide_analyzers.prover.preconditions import InputValue, StatedPrecondition, equals, fixed_inputs, integer
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.verdicts import (
    Assumption,
    FailsAtOtherSizes,
    HasDefaultSizes,
    HasExtents,
    LaunchedAt,
    MeetsPrecondition,
    Proved,
    TooManyLaunches,
    Undecided,
    Verdict,
    Verdicts,
    Violated,
)
from oxide_lsp.compile.result import Entry
from oxide_lsp.launch import buffer_shapes, plan
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving import kernel_inputs, proofs
from oxide_lsp.proving.launch_sets import NO_THREAD_LIMIT, LaunchSetBuilder
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.proving.worker import ProofRequest, ProverWorker

_MAX_LAUNCHES = 16
_SHARE_FOR_ANY_SIZES = 0.15
"""Of the time limit. A proof for any sizes is a bonus, so it must not delay the one that matters."""


@dataclass(frozen=True)
class ProofStrategy:
    """Proves one instance of a kernel."""

    prover: ProverWorker
    seconds: float
    """For each property and set of launches."""
    entry: Entry
    program: Program
    trace: Trace
    launches: Sequence[Launch]
    options: LaunchOptions
    """A grid or a block in these replaces the launches of the source."""
    assumed: Sequence[StatedPrecondition]
    sizes_of_a_run: Callable[[LaunchPlan, list[Launch], int], Awaitable[LaunchSizes]]
    """Given the launches to go by, and a limit on the threads."""

    async def proof(self) -> Proof:
        is_overridden = bool(self.options.grid or self.options.block)
        launched = [] if is_overridden else scenarios.scenarios_of(self.trace, self.launches, assume=False)
        if len(launched) > _MAX_LAUNCHES:
            return proofs.undecided_proof(self.entry, TooManyLaunches(_MAX_LAUNCHES))
        to_prove = launched or [scenarios.implied(self.trace.contract)]
        results = [await self._verdicts_under(scenario) for scenario in to_prove]
        verdicts: Verdicts = {}
        for safety_property in SafetyProperty:
            verdicts[safety_property] = proofs.combined([result[safety_property] for result in results])
        has_constant_blocks = bool(launched) and all(None not in scenario.block for scenario in launched)
        return proofs.proof_of(self.entry, verdicts, is_block_known=is_overridden or has_constant_blocks)

    @cached_property
    def _interface(self) -> KernelInterface:
        shared_lengths = tuple(sorted(buffer_shapes.shared_lengths(self.trace).items()))
        return KernelInterface(self.entry.signature.entry, kernel_inputs.inputs_of(self.entry), shared_lengths)

    @cached_property
    def _input_names(self) -> set[str]:
        return {kernel_input.name for kernel_input in self._interface.inputs or ()}

    def _request(self, launches: LaunchSet, properties: Sequence[SafetyProperty]) -> ProofRequest:
        return ProofRequest(self.entry.ptx, self._interface, launches, self.seconds, tuple(properties))

    async def _verdicts_under(self, scenario: Scenario) -> Verdicts:
        builder = LaunchSetBuilder(self.trace, scenario, self.entry.ptx, self._input_names, self.options, self.assumed)
        stated = [MeetsPrecondition(precondition.text) for precondition in builder.stated]
        launches = builder.with_any_sizes()
        premise: Assumption = HasExtents(launches.grid, launches.block)
        verdicts = proofs.assuming(await self._try_briefly(launches), [premise, *stated])

        if scenario.launch:
            launches = builder.as_launched(launches, scenario.launch)
            premise = LaunchedAt(*self.program.line(self.program.span(scenario.launch.site)))
        unproved = [safety_property for safety_property, verdict in verdicts.items() if not isinstance(verdict, Proved)]
        verdicts |= proofs.assuming(await self.prover.decide(self._request(launches, unproved)), [premise, *stated])

        violations = {key: verdict for key, verdict in verdicts.items() if isinstance(verdict, Violated)}
        if violations:
            verdicts |= await self._retry_at_default_sizes(scenario, launches, violations)
        return verdicts

    async def _try_briefly(self, launches: LaunchSet) -> Verdicts:
        """It seeks no counterexample, since one would say nothing of the launches that the source has."""
        seconds = self.seconds * _SHARE_FOR_ANY_SIZES
        request = ProofRequest(self.entry.ptx, self._interface, launches, seconds, seeks_counterexamples=False)
        return await self.prover.decide(request)

    async def _retry_at_default_sizes(
        self, scenario: Scenario, launches: LaunchSet, violations: Mapping[SafetyProperty, Violated]
    ) -> Verdicts:
        """New verdicts for the violated properties, with each size that was free set as a run would set it."""
        launch_plan = plan.of(self.entry, self.options, is_cooperative=False)
        sizes = await self.sizes_of_a_run(launch_plan, [scenario.launch] if scenario.launch else [], NO_THREAD_LIMIT)
        free_inputs = self._input_names - fixed_inputs(launches.preconditions)
        scalars = tuple((name, value) for name, value in launch_plan.numbers(sizes).items() if name in free_inputs)
        if not scalars and None not in launches.grid:
            return dict(violations)
        x, y, z = (extent or default for extent, default in zip(launches.grid, sizes.grid, strict=True))
        facts = [equals(InputValue(name), integer(value)) for name, value in scalars]
        at_defaults = replace(launches, grid=(x, y, z), preconditions=(*launches.preconditions, *facts))
        retried = await self.prover.decide(self._request(at_defaults, list(violations)))
        verdicts: Verdicts = {}
        for safety_property, violation in violations.items():
            condition = HasDefaultSizes((x, y, z), launches.block, scalars, violation.counterexample)
            verdicts[safety_property] = _with_condition(retried[safety_property], condition)
        return verdicts


def _with_condition(at_default_sizes: Verdict, condition: HasDefaultSizes) -> Verdict:
    """A fault stays one only if it shows at the default sizes too. Otherwise it is a condition on the verdict."""
    if isinstance(at_default_sizes, Proved):
        return replace(at_default_sizes, assumptions=(condition, *at_default_sizes.assumptions))
    if isinstance(at_default_sizes, Undecided):
        return replace(at_default_sizes, reason=FailsAtOtherSizes(condition.counterexample))
    return at_default_sizes
