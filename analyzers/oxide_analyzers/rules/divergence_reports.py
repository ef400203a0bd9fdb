"""What the two `sync-divergent` rules share."""

from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import geometry, guesses, terms, trials, uniformity
from oxide_analyzers.flow.divergence import ALL_LANES, DivergenceWitness, SyncGroup, find_divergence
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.search import SearchResult, find_witness
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.rules.findings import Finding, Note, call_note, error_if, finding, launch_note, warning

_SEEDS = range(3)


def divergence_findings(
    context: RuleContext, call: ApiCall, group: SyncGroup, lane_mask: int = ALL_LANES
) -> Iterator[Finding]:
    """One for each scenario in which only some threads of a group get to a call."""
    about = call.reach.terms
    if not terms.reads_ids(*about):
        return
    probe = partial(find_divergence, call=call, group=group, lane_mask=lane_mask)
    group_name = "warp" if group is SyncGroup.WARP else "block"
    for scenario in context.scenarios:
        block = context.guesser.typical_block(geometry.with_assumed_block(context.trace, scenario))
        # A test such as `i < n` splits only the last block, so the launch's own grid is taken where it is known.
        has_own_grid = scenario.knows(*about) and trials.can_compute_grid(scenario)
        grid = None if has_own_grid else context.guesser.several_blocks(scenario)
        run_trials = partial(context.trials.run, scenario, grid, block, about)
        notes = _notes(context, scenario, call)

        if result := find_witness(run_trials(), probe):
            yield _report(scenario, call, result, group_name, notes)
        elif terms.reads_memory(*about):
            with_data = (evaluation for seed in _SEEDS for evaluation in run_trials([guesses.ROUND], seed))
            result = find_witness(with_data, probe)
            if result is not None and result.witness.is_sure:
                message = "whether a thread gets here depends on its own data; "
                message += f"it is right only if the whole {group_name} agrees"
                yield warning(call.site, message, *notes)


def _notes(context: RuleContext, scenario: Scenario, call: ApiCall) -> list[Note]:
    source = uniformity.source_of_variation(context.trace, *call.reach.terms)
    variation_note = (source, "the condition starts to differ between threads here")
    return [variation_note, call_note(call.reach), launch_note(scenario)]


def _report(
    scenario: Scenario, call: ApiCall, result: SearchResult[DivergenceWitness], group_name: str, notes: list[Note]
) -> Finding:
    witness = result.witness
    waiting = wording.thread(witness.trial, witness.waiting)
    missing = wording.thread(witness.trial, witness.missing)
    verb = "waits" if witness.is_sure else "may wait"
    message = f"{waiting} {verb} here; {missing} never arrives"
    message += wording.guessed_sizes(scenario, witness.trial, with_lengths=not result.is_certain)
    if not result.is_certain:
        message += f"; it is right only for sizes that fill whole {group_name}s"
    report = finding(error_if(result.is_certain and witness.is_sure), call.site, message, *notes)
    return report.with_witness(witness.trial, witness.waiting, witness.missing)
