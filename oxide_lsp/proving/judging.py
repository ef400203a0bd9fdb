"""The verdicts for one set of launches, where a guess may help to find a fault but never to prove.

A set with open parts is first decided under guesses at its shape. What holds there is tried again with fewer guesses,
and is a proof only if it needs none. A fault is the program's if it needs no guess either. If it does, it is tried
again at the sizes that a run would choose, to tell a fault from a condition on the sizes.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.findings import DataRace, DivergentBarrier, MissingLane, UninitializedRead
from oxide_analyzers.prover.counterexamples.findings import CertainPanic, WrappedIndex
from oxide_analyzers.prover.guesses import GuessedBlock, GuessedGrid, LaunchGuess
from oxide_analyzers.prover.preconditions import InputValue, LaunchVariable, fixed_inputs
from oxide_analyzers.prover.problem import SafetyProperty, ScalarKind
from oxide_analyzers.prover.verdicts import (
    Counterexample,
    FailsAtOtherSizes,
    HoldsIf,
    LaunchDoubt,
    Proved,
    Undecided,
    Verdict,
    Verdicts,
    Violated,
)
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_lsp.proving import guessing, proofs
from oxide_lsp.proving.launch_sets import BLOCK, GRID, KnownLaunches, Reach, integer_inputs
from oxide_lsp.proving.worker import ProofRequest, ProverWorker

_SHARE_FOR_A_BRIEF_TRY = 0.15
"""Of the time limit. Such a try only makes a condition shorter."""
_MAX_GUESSES_TO_DROP = 8


class DefaultSizes(NamedTuple):
    grid: Dim3
    numbers: Mapping[str, int]
    """By the names of the inputs."""


@dataclass(frozen=True)
class LaunchSetJudge:
    prover: ProverWorker
    seconds: float
    ptx: str
    known: KnownLaunches
    shape: Sequence[LaunchGuess]
    """For the extents that the source leaves open."""
    default_sizes: Callable[[Dim3 | None], Awaitable[DefaultSizes]] | None
    """Given the block. Without it, a fault at any sizes is one."""
    simplifies_conditions: bool = True
    always_searches: bool = False
    """For a fault that no proof rules out. A condition removes such a fault only if a search no longer finds it."""

    async def verdicts(self, properties: Sequence[SafetyProperty]) -> Verdicts:
        verdicts = await self._decide(self.shape, properties)
        if self.shape and any(map(proofs.is_contradiction, verdicts.values())):  # the facts rule the guess out
            return await replace(self, shape=()).verdicts(properties)
        holding = {key: verdict for key, verdict in verdicts.items() if isinstance(verdict, Proved)}
        for safety_property, verdict in verdicts.items():
            if isinstance(verdict, Violated):
                judge = replace(self, always_searches=_is_outside_proofs(verdict.counterexample))
                verdicts[safety_property] = await judge._weighed(safety_property, verdict)
        return verdicts | await self._without_guesses(holding)

    # Asking the prover

    async def _decide(self, guesses: Sequence[LaunchGuess], properties: Sequence[SafetyProperty]) -> Verdicts:
        return await self.prover.decide(self._request(guesses, properties))

    async def _holds_under(self, guesses: Sequence[LaunchGuess], safety_property: SafetyProperty) -> bool:
        verdicts = await self.prover.decide(self._brief_request(guesses, safety_property))
        return isinstance(verdicts[safety_property], Proved)

    def _brief_request(self, guesses: Sequence[LaunchGuess], safety_property: SafetyProperty) -> ProofRequest:
        request = self._request(guesses, [safety_property])
        if self.always_searches:
            return request
        return replace(request, seconds=self.seconds * _SHARE_FOR_A_BRIEF_TRY, seeks_counterexamples=False)

    def _request(self, guesses: Sequence[LaunchGuess], properties: Sequence[SafetyProperty]) -> ProofRequest:
        launches = guessing.narrowed(self.known.launches, guesses)
        return ProofRequest(self.ptx, self.known.interface, launches, self.seconds, tuple(properties))

    # What holds

    async def _without_guesses(self, holding: Mapping[SafetyProperty, Proved]) -> Verdicts:
        """`holding` has what holds under the guesses at the shape."""
        unguessed: Verdicts = dict(holding)
        if self.shape:
            request = replace(self._request((), list(holding)), seeks_counterexamples=False)
            unguessed = await self.prover.decide(replace(request, seconds=self.seconds / 2))
        verdicts: Verdicts = {}
        for safety_property, verdict in unguessed.items():
            if isinstance(verdict, Proved):
                verdicts[safety_property] = self._with_premises(verdict)
            else:
                needed = await self._needed_of(self.shape, safety_property)
                verdicts[safety_property] = self._holds_if(needed, holding[safety_property])
        return verdicts

    async def _needed_of(self, guesses: Sequence[LaunchGuess], safety_property: SafetyProperty) -> list[LaunchGuess]:
        """Drops the guesses that a property holds without, the last first. It does not hold without them all."""
        needed = list(guesses)
        if not self.simplifies_conditions:
            return needed
        for guess in list(reversed(guesses))[:_MAX_GUESSES_TO_DROP]:
            others = [other for other in needed if other is not guess]
            if others and await self._holds_under(others, safety_property):
                needed = others
        return needed

    def _with_premises(self, proof: Proved) -> Proved:
        return replace(proof, assumptions=(*self.known.premises, *proof.assumptions))

    def _holds_if(
        self, guesses: Sequence[LaunchGuess], proof: Proved, counterexample: Counterexample | None = None
    ) -> Undecided:
        return Undecided(HoldsIf(tuple(guesses), self._with_premises(proof), counterexample))

    # What fails

    async def _weighed(self, safety_property: SafetyProperty, violation: Violated) -> Verdict:
        """A violation under the guesses at the shape, with what it says of the program's own launches."""
        counterexample = violation.counterexample
        reach = self.known.reach_of(*self._variables_in(counterexample))
        if reach is Reach.CERTAIN:
            return violation
        if self.shape and isinstance(counterexample.finding, CertainPanic):  # the kernel may be refusing our guess
            return (await replace(self, shape=()).verdicts([safety_property]))[safety_property]

        sizes = await self._size_guesses(counterexample.block)
        retried = await self._retried(safety_property, violation, sizes)
        if reach is Reach.UP_TO_CALLER:  # a caller may pass any values, so these are as good as any
            return retried if isinstance(retried, Violated) else replace(violation, doubt=LaunchDoubt.CALLER)
        if isinstance(retried, Proved):
            return await self._holds_at_sizes(safety_property, sizes, retried, counterexample)
        if isinstance(retried, Undecided):
            return replace(retried, reason=FailsAtOtherSizes(counterexample))
        return await self._with_smaller_block(safety_property, retried) or self._doubted(retried, counterexample)

    async def _retried(self, safety_property: SafetyProperty, violation: Violated, sizes: list[LaunchGuess]) -> Verdict:
        """At guessed sizes. A fault of another kind, such as a panic, would be one that the guess has brought in."""
        if not sizes:
            return violation
        guesses = [*self.shape, *sizes]
        verdict = (await self._decide(guesses, [safety_property]))[safety_property]
        finding_type = type(violation.counterexample.finding)
        if isinstance(verdict, Violated) and not isinstance(verdict.counterexample.finding, finding_type):
            return (await self.prover.decide(self._brief_request(guesses, safety_property)))[safety_property]
        return verdict

    def _variables_in(self, counterexample: Counterexample) -> list[LaunchVariable]:
        """Those that a fault may depend on. One inside the first block shows in any grid."""
        variables: list[LaunchVariable] = [*BLOCK, *map(InputValue, counterexample.relevant_scalars)]
        is_in_first_block = all(thread.block == (0, 0, 0) for thread in counterexample.finding.threads)
        if not (is_in_first_block and _is_inside_a_block(counterexample)):
            variables += GRID
        return variables

    async def _size_guesses(self, block: Dim3) -> list[LaunchGuess]:
        if self.default_sizes is None:
            return []
        is_block_open = None in self.known.launches.block
        grid, numbers = await self.default_sizes(block if is_block_open else None)
        assumed = fixed_inputs(self.known.launches.preconditions)
        open_numbers = {name: number for name, number in numbers.items() if name not in assumed}
        guesses = guessing.size_guesses(self.known, grid, open_numbers)
        has_guessed_grid = None not in guessing.narrowed(self.known.launches, self.shape).grid
        return [guess for guess in guesses if not (has_guessed_grid and isinstance(guess, GuessedGrid))]

    async def _holds_at_sizes(
        self, safety_property: SafetyProperty, sizes: list[LaunchGuess], proof: Proved, counterexample: Counterexample
    ) -> Undecided:
        condition = sizes
        if self.simplifies_conditions:
            for least_lengths in guessing.least_lengths(self.known, counterexample):
                if await self._holds_under([*self.shape, *least_lengths], safety_property):
                    condition = least_lengths
                    break
        needed = await self._needed_of([*condition, *self.shape], safety_property)
        return self._holds_if(needed, proof, counterexample)

    async def _with_smaller_block(self, safety_property: SafetyProperty, violation: Violated) -> Undecided | None:
        """A block that was only guessed must not accuse a kernel which is right for another."""
        for width, shape in guessing.with_smaller_blocks(self.shape):
            guesses = [*shape, *await self._size_guesses((width, 1, 1))]
            verdict = (await self.prover.decide(self._brief_request(guesses, safety_property)))[safety_property]
            if isinstance(verdict, Proved):
                needed = await self._needed_of(guesses, safety_property)
                return self._holds_if(needed, verdict, violation.counterexample)
        return None

    def _doubted(self, violation: Violated, at_any_sizes: Counterexample) -> Verdict:
        """A fault that shows at the guessed sizes too."""
        inputs = integer_inputs(self.known.interface)
        variables = self._variables_in(at_any_sizes)
        unknown = [variable for variable in variables if self.known.reach_of(variable) is Reach.UNKNOWN]
        are_lengths = [
            isinstance(variable, InputValue) and inputs[variable.name].kind is ScalarKind.SLICE_LENGTH
            for variable in unknown
        ]
        is_inside_a_block = _is_inside_a_block(violation.counterexample)
        if is_inside_a_block and all(are_lengths):  # they only have to be long enough for the threads to get there
            return violation
        # Guesses fit each other, but need not fit the sizes that the launch really has.
        is_partly_known = any(self.known.reach_of(InputValue(name)) is Reach.CERTAIN for name in inputs)
        if is_partly_known and not is_inside_a_block and not violation.counterexample.relevant_data:
            return Undecided(FailsAtOtherSizes(violation.counterexample))
        is_block_guessed = any(isinstance(guess, GuessedBlock) for guess in self.shape)
        return replace(violation, doubt=LaunchDoubt.NO_LAUNCH if is_block_guessed else LaunchDoubt.SIZES)


def _is_outside_proofs(counterexample: Counterexample) -> bool:
    """Whether it is a fault that the prover looks for, but that a proof does not rule out."""
    return isinstance(counterexample.finding, (UninitializedRead, CertainPanic, WrappedIndex))


def _is_inside_a_block(counterexample: Counterexample) -> bool:
    """Whether it is a missed barrier, or a fault in shared memory."""
    finding = counterexample.finding
    if isinstance(finding, DataRace):
        return finding.location.space is StateSpace.SHARED
    return isinstance(finding, (DivergentBarrier, MissingLane, UninitializedRead))
