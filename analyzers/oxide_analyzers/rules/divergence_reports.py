"""What the two `sync-divergent` rules share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from oxide_analyzers.flow import geometry, guesses, scenarios, terms, trials, uniformity
from oxide_analyzers.flow.divergence import DivergenceWitness
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import Probe, SearchResult, find_witness
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, Note, call_note, error_if, finding, launch_note, warning

_SEEDS = range(3)


@dataclass(frozen=True, slots=True)
class Divergence:
    """Only some threads of a group get to a call, in one scenario."""

    scenario: Scenario
    call: ApiCall
    group_name: str
    result: SearchResult[DivergenceWitness]
    notes: tuple[Note, ...]
    trials_about: Callable[[Iterable[Term]], Iterator[Evaluation]]
    """Makes the same trials again, for a question about other terms."""
    needs_unfollowed_sizes: bool
    """It does not show at the least sizes, and the host's own are not followed."""

    def as_fault(self, consequence: str = "", *notes: Note) -> Finding:
        """An error, unless it depends on sizes or conditions that are unknown."""
        message = self._who_is_missing() + consequence + self._sizes()
        if not self.result.is_certain:
            message += f"; it is right only for sizes that fill whole {self.group_name}s"
        elif self.needs_unfollowed_sizes:
            message += "; it is right only if the host never has such sizes"
        is_certain = self.result.is_certain and self.result.witness.is_sure and not self.needs_unfollowed_sizes
        return self._with_witness(finding(error_if(is_certain), self.call.site, message, *notes, *self.notes))

    def as_exit(self) -> Finding:
        """A warning, for where the missing thread is not seen to do any harm."""
        message = self._who_is_missing() + self._sizes()
        message += "; it is right only if that thread exits, and the others need nothing from it"
        return self._with_witness(warning(self.call.site, message, *self.notes))

    def _who_is_missing(self) -> str:
        witness = self.result.witness
        waiting = wording.thread(witness.trial, witness.waiting)
        missing = wording.thread(witness.trial, witness.missing)
        verb = "waits" if witness.is_sure else "may wait"
        return f"{waiting} {verb} here; {missing} never arrives"

    def _sizes(self) -> str:
        return wording.guessed_sizes(self.scenario, self.result.witness.trial, with_lengths=not self.result.is_certain)

    def _with_witness(self, report: Finding) -> Finding:
        witness = self.result.witness
        return report.with_witness(witness.trial, witness.waiting, witness.missing)


def divergence_findings(
    context: RuleContext,
    call: ApiCall,
    group_name: str,
    probe: Probe[DivergenceWitness],
    report: Callable[[Divergence], Finding],
) -> Iterator[Finding]:
    """One for each scenario in which only some threads of a group get to a call."""
    about = call.reach.terms
    if not terms.reads_ids(*about):
        return
    for scenario in context.scenarios:
        block = context.guesser.typical_block(geometry.with_assumed_block(context.trace, scenario))
        # A test such as `i < n` splits only the last block, so the launch's own grid is taken where it is known.
        has_own_grid = scenario.knows(*about) and trials.can_compute_grid(scenario)
        grid = None if has_own_grid else context.guesser.several_blocks(scenario)
        trials_about = partial(context.trials.run, scenario, grid, block)
        notes = _notes(context, scenario, call)

        if result := find_witness(trials_about(about), probe):
            needs_unfollowed_sizes = False
            if scenarios.rests_on_unfollowed_values(context.trace, scenario, *about):
                least_grid = None if has_own_grid else context.guesser.one_block(scenario)
                least_trials = context.trials.run(scenario, least_grid, block, about, [guesses.LEAST])
                needs_unfollowed_sizes = find_witness(least_trials, probe) is None
            yield report(Divergence(scenario, call, group_name, result, notes, trials_about, needs_unfollowed_sizes))
        elif terms.reads_memory(*about):
            with_data = (evaluation for seed in _SEEDS for evaluation in trials_about(about, [guesses.ROUND], seed))
            result = find_witness(with_data, probe)
            if result is not None and result.witness.is_sure:
                message = "whether a thread gets here depends on its own data; "
                message += f"it is right only if the whole {group_name} agrees"
                yield warning(call.site, message, *notes)


def _notes(context: RuleContext, scenario: Scenario, call: ApiCall) -> tuple[Note, ...]:
    source = uniformity.source_of_variation(context.trace, *call.reach.terms)
    variation_note = (source, "the condition starts to differ between threads here")
    return variation_note, call_note(call.reach), launch_note(scenario)
