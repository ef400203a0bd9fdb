"""What the two `sync-` rules share."""

from collections.abc import Iterator
from functools import partial

from oxide_analyzers.flow import collisions, geometry, uniformity, witnesses
from oxide_analyzers.flow.scenarios import Sample
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.rules import wording
from oxide_analyzers.rules.base import Finding, RuleContext, error, launch_note, warning


def findings(subject: RuleContext, call: ApiCall, group: int | None, mask: int | None = None) -> Iterator[Finding]:
    about = collisions.terms_of(call.reach)
    if not uniformity.reads_ids(*about):
        return
    bench, probe = subject.bench, partial(witnesses.split, call=call, group=group, mask=mask)
    varies = (uniformity.origin(subject.trace, *about), "the condition comes to vary here")
    for scenario in subject.scenarios:
        block = bench.typical_block(geometry.with_assumed_block(subject.trace, scenario))
        grid = (
            None
            if scenario.launch and scenario.knows(*about) and bench.can_size(scenario)
            else bench.several_blocks(scenario)
        )
        notes = (
            varies,
            (next(iter(call.reach.calls), None), "reached from the kernel by this call"),
            launch_note(scenario),
        )
        found, is_certain = witnesses.search(bench.trials(scenario, grid, block, about), probe)
        if found is not None:
            inside, outside = (wording.thread(found.trial, one) for one in (found.inside, found.outside))
            message = f"{inside} {'waits' if found.is_sure else 'may wait'} here; {outside} never arrives"
            message += wording.assumed(scenario, found.trial, lengths=not is_certain)
            if not is_certain:
                message += f"; it is right only for sizes that fill whole {'warps' if mask else 'blocks'}"
            made = (error if is_certain and found.is_sure else warning)(call.site, message, *notes)
            yield made.naming(found.trial, found.inside, found.outside)
        elif uniformity.reads_data(*about):
            trials = (
                one for seed in range(3) for one in bench.trials(scenario, grid, block, about, [Sample.ROUND], seed)
            )
            found, _ = witnesses.search(trials, probe)
            if found is not None and found.is_sure:
                group_name = "warp" if mask else "block"
                message = (
                    "whether a thread gets here depends on its own data; "
                    f"it is right only if the whole {group_name} agrees"
                )
                yield warning(call.site, message, *notes)
