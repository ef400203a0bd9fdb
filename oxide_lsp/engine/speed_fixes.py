"""Turn a hint's rewrite into a quick fix, once a trial has shown that it is faster and computes the same."""

import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from oxide_analyzers.diagnostics import Fix
from oxide_analyzers.model.dialect import SourceDetail
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.rules import axis_swap, row_padding
from oxide_analyzers.rules.compiled import PadRows, Rewrite
from oxide_lsp.engine import fix_trials, hinting, proving
from oxide_lsp.engine.kernel_costs import KernelCosts, SpeedHint
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.service import Service
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import LaunchDescription
from oxide_lsp.proving.proofs import conditional_proof

log = logging.getLogger(__name__)

_MOST_TIME_LEFT = 0.95
_RUN_SECONDS = 20.0
_MOST_THREADS = 2**13


async def in_turn(tools: Tools, snapshot: Snapshot) -> AsyncIterator[dict[str, KernelCosts]]:
    """The costs of each kernel that has got a fix, by its key."""
    for kernel in snapshot.analysis.kernels:
        costs = snapshot.costs.get(kernel.key)
        if costs is None or not any(hint.rewrite for hint in costs.hints):
            continue
        try:
            hints = tuple([await _with_fix(tools, snapshot, kernel, hint) for hint in costs.hints])
        except Exception:  # it costs this kernel its quick fixes
            log.exception("trying a fix of %s failed", kernel.name)
            continue
        if hints != costs.hints:
            yield {kernel.key: replace(costs, hints=hints)}


async def _with_fix(tools: Tools, snapshot: Snapshot, kernel: Kernel, hint: SpeedHint) -> SpeedHint:
    fix = _proposed(snapshot, kernel, hint.rewrite) if hint.rewrite else None
    if fix is None:
        return hint
    code = tuple(entry.ptx for entry in snapshot.latest_entries(kernel))
    launches = tuple(snapshot.analysis.launches.get(kernel.key, ()))
    key = (code, kernel.item.text, launches, hint.rewrite, fix.title, snapshot.project.settings.cost)
    if not await tools.fix_verdicts.get(key, partial(_is_accepted, tools, snapshot, kernel, fix)):
        return hint
    return replace(hint, diagnostic=replace(hint.diagnostic, fix=fix))


def _proposed(snapshot: Snapshot, kernel: Kernel, rewrite: Rewrite) -> Fix | None:
    """A generic kernel gets none, since it may have instances that no trial sees."""
    if kernel.source_detail is not SourceDetail.WHOLE_BODY or kernel.is_generic:
        return None
    analysis = snapshot.analysis
    trace = analysis.traces[kernel.key]
    if isinstance(rewrite, PadRows):
        return row_padding.padded_rows(analysis.program, kernel, trace, rewrite.array, rewrite.width)
    all_launches = analysis.all_launches
    may_have_more = kernel.key in all_launches.incomplete | all_launches.hidden | all_launches.pending
    launches = [launch for launch, _ in analysis.launch_spans(kernel)]
    return axis_swap.swapped_axes(kernel, trace, launches, are_all_launches=not may_have_more)


async def _is_accepted(tools: Tools, snapshot: Snapshot, kernel: Kernel, fix: Fix) -> bool:
    try:
        async with Service(tools=tools) as trials:
            trial, edited = await fix_trials.compiled_with(trials, snapshot, kernel, fix)
        if not _is_faster(snapshot.costs[kernel.key], await hinting.assess(tools, trial, edited)):
            return False
        description, before = await _emulated(tools, snapshot, kernel, LaunchOptions())
        same_launch = LaunchOptions(
            description.grid, description.block, description.shared_bytes, description.arguments
        )
        _, after = await _emulated(tools, trial, edited, same_launch)
        if not _computes_the_same(before, after):
            log.debug("`%s` is not offered for %s: a run does not give the same", fix.title, kernel.name)
            return False
        return await _keeps_its_proofs(tools, snapshot, trial, edited)
    except ToolError as error:
        log.debug("`%s` is not offered for %s: %s", fix.title, kernel.name, error)
        return False


def _is_faster(before: KernelCosts, after: KernelCosts) -> bool:
    old, new = before.slowest, after.slowest
    if old is None or new is None:
        return False
    return new.telling.estimate.microseconds < _MOST_TIME_LEFT * old.telling.estimate.microseconds


async def _emulated(
    tools: Tools, snapshot: Snapshot, kernel: Kernel, options: LaunchOptions
) -> tuple[LaunchDescription, RunOutcome]:
    """A small run with all of the emulator's checks."""
    emulator = tools.executors.cpu
    preparer = Preparer(tools, snapshot, kernel, None)
    launch = await preparer.prepare(options, replace(emulator.requirements, max_default_threads=_MOST_THREADS))
    return launch.description, await emulator.run(await preparer.launch_for_checks(launch), _RUN_SECONDS)


def _computes_the_same(before: RunOutcome, after: RunOutcome) -> bool:
    """A run that writes nothing shows nothing."""
    if not (before.is_complete and after.is_complete) or any(finding.is_error for finding in after.findings):
        return False
    if all(mask.all() for mask in before.unwritten.values()):
        return False
    return _output_bytes(before) == _output_bytes(after)


def _output_bytes(outcome: RunOutcome) -> dict[str, bytes]:
    return {name: values.tobytes() for name, values in outcome.outputs.items()}


async def _keeps_its_proofs(tools: Tools, snapshot: Snapshot, trial: Snapshot, edited: Kernel) -> bool:
    proved = snapshot.proofs.get(edited.key)
    if proved is None:
        return True
    (before,) = proved.instances
    (after,) = await proving.prove(tools, trial, edited, simplifies_conditions=False)
    held = [safety for safety, verdict in before.verdicts.items() if conditional_proof(verdict)]
    return all(conditional_proof(after.verdicts[safety]) for safety in held)
