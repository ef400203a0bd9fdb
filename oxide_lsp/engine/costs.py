"""Run the rules that read compiled code, and keep the hints that matter."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.ptx import parser
from oxide_analyzers.rules import COSTS, cost_ranking, thread_strides
from oxide_analyzers.rules.compiled import CompiledKernel, CountedLaunch
from oxide_analyzers.rules.cost_ranking import LineHint
from oxide_analyzers.rules.cures import Savings
from oxide_lsp.compile.result import Entry, Kind, Remark
from oxide_lsp.engine.kernel_costs import SpeedHint
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.render import cost_notes

log = logging.getLogger(__name__)

_ENFORCED_LEVELS = (Severity.ERROR, Severity.WARNING)
_parsed = lru_cache(maxsize=256)(parser.parse)


def hints(
    snapshot: Snapshot, kernel: Kernel, instances: Sequence[tuple[Entry, LaunchCost | None]]
) -> tuple[SpeedHint, ...]:
    """The few that matter most, and all those of the rules that the settings make errors or warnings."""
    levels = snapshot.project.settings.rules
    ranked: list[LineHint] = []
    enforced: list[LineHint] = []
    for entry, cost in instances:
        compiled = _compiled(snapshot, kernel, entry, cost)
        if compiled is None:
            continue
        candidates = _candidates(snapshot, kernel, compiled)
        enforced += [hint for hint in candidates if levels.get(hint.rule) in _ENFORCED_LEVELS]
        if cost is not None:
            worthwhile = cost_ranking.worthwhile(candidates, Savings(cost.workload, cost.gpu))
            ranked += [replace(hint, is_size_assumed=cost.is_size_assumed) for hint in worthwhile]
        elif snapshot.project.settings.cost.enable:
            # Nothing says that a line matters, so only what ptxas says of the whole kernel is left.
            ranked += [hint for hint in candidates if hint.hint.instruction is None]
        else:
            ranked += cost_ranking.likely_worthwhile(compiled, candidates)
    shown = cost_ranking.distinct([*cost_ranking.best_few(ranked), *enforced])
    return tuple(SpeedHint(_diagnostic(snapshot, kernel, hint), hint.hint.rewrite) for hint in shown)


def _candidates(snapshot: Snapshot, kernel: Kernel, compiled: CompiledKernel) -> list[LineHint]:
    """What a setting or a comment switches off must not take the place of another hint."""
    levels = snapshot.project.settings.rules
    rules = [rule for rule in COSTS.values() if kernel.source_detail >= rule.needs and levels.get(rule.name) != "off"]
    on_instructions = ((rule.name, hint) for rule in rules for hint in rule.check(compiled))
    on_lines = cost_ranking.by_line(compiled, on_instructions)
    return [hint for hint in on_lines if not snapshot.analysis.allowed.covers(_diagnostic(snapshot, kernel, hint))]


def _diagnostic(snapshot: Snapshot, kernel: Kernel, hint: LineHint) -> Diagnostic:
    message = cost_notes.hint_message(hint)
    if hint.lines:
        return Remark(Severity.HINT, hint.rule, message, hint.lines).diagnostic(snapshot.project)
    return Diagnostic(kernel.name_span, Severity.HINT, hint.rule, message)


def _compiled(snapshot: Snapshot, kernel: Kernel, entry: Entry, cost: LaunchCost | None) -> CompiledKernel | None:
    try:
        module = _parsed(entry.ptx)
    except parser.PtxError as error:  # inline PTX can be anything
        log.info("some PTX does not parse: %s", error)
        return None
    program = snapshot.project.program
    compiled = CompiledKernel(
        module,
        entry.origins,
        text_of=lambda line: program.sources[line[0]].line(line[1]),
        parameter_types=_parameter_types(snapshot.latest_entries(kernel)),
        stack_bytes=entry.resources.stack_bytes if entry.resources else 0,
        spill_bytes=entry.resources.spill_store_bytes if entry.resources else 0,
    )
    if cost is None:
        return compiled
    by_ptx_line = {instruction.line: instruction for instruction in cost.workload.instructions}
    trace = snapshot.analysis.traces[kernel.key]
    strides = thread_strides.named_strides(program, trace)
    made_up = thread_strides.laid_out_by_arguments(trace) if cost.is_size_assumed else frozenset()
    launch = CountedLaunch(cost.description.grid, cost.description.block, by_ptx_line, strides, made_up)
    return replace(compiled, launch=launch)


def _parameter_types(previews: Sequence[Entry]) -> tuple[str | None, ...]:
    """Only the preview knows them. None stands for a type that is not known."""
    if not previews:
        return (None,)
    parameters = (parameter for entry in previews for parameter in entry.signature.parameters)
    return tuple(parameter.element for parameter in parameters if parameter.kind is not Kind.EMPTY)
