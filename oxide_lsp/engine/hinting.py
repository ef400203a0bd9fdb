"""Estimate the kernels of a snapshot, and find their hints. What an edit has not touched is not estimated again."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from functools import partial

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import costs, estimates
from oxide_lsp.engine.kernel_costs import KernelCosts
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.estimating.launch_cost import LaunchCost, launch_cost

log = logging.getLogger(__name__)

_MOST_INSTANCES = 4
_SECONDS_BETWEEN_BATCHES = 0.3


async def in_turn(tools: Tools, snapshot: Snapshot, paths: Collection[str]) -> AsyncIterator[dict[str, KernelCosts]]:
    """Those of the kernels of some files, by their keys, a few at a time. A kernel that was edited comes first."""
    kernels = dict.fromkeys(kernel for path in sorted(paths) for kernel in snapshot.kernels_in(path))
    compiled = [kernel for kernel in kernels if snapshot.entries(kernel, with_lines=True)]
    batch = {}
    last_batch_at = 0.0
    for kernel in sorted(compiled, key=lambda kernel: not _was_edited(snapshot, kernel)):
        try:
            batch[kernel.key] = await assess(tools, snapshot, kernel)
        except Exception:  # it costs this kernel its estimate
            log.exception("estimating %s failed", kernel.name)
            batch[kernel.key] = KernelCosts(failure="oxide-lsp hit an internal error; its log has the details")
        if time.monotonic() - last_batch_at > _SECONDS_BETWEEN_BATCHES:
            yield batch
            batch = {}
            last_batch_at = time.monotonic()
    if batch:
        yield batch


async def of_files(tools: Tools, snapshot: Snapshot, paths: Collection[str]) -> dict[str, KernelCosts]:
    by_kernel: dict[str, KernelCosts] = {}
    async for batch in in_turn(tools, snapshot, paths):
        by_kernel |= batch
    return by_kernel


async def assess(tools: Tools, snapshot: Snapshot, kernel: Kernel) -> KernelCosts:
    """The estimates and the hints of a kernel that has PTX, for the launches of the source."""
    instances: list[tuple[Entry, LaunchCost | None]] = []
    failure = None
    for entry in snapshot.entries(kernel, with_lines=True)[:_MOST_INSTANCES]:
        answer = await _estimate(tools, snapshot, kernel, entry) if snapshot.project.settings.cost.enable else None
        if isinstance(answer, ToolError):
            failure = str(answer)
            answer = None
        instances.append((entry, answer))
    hints = await asyncio.to_thread(costs.hints, snapshot, kernel, instances)
    assessed = KernelCosts(tuple(cost for _, cost in instances if cost is not None), hints, failure)
    return replace(assessed, microseconds_before=_before(snapshot.earlier_costs.get(kernel.key), assessed))


async def hints_on(snapshot: Snapshot, kernel: Kernel, cost: LaunchCost) -> list[Diagnostic]:
    """For any one launch of a kernel of a compiled snapshot."""
    entries = snapshot.entries(kernel, with_lines=True)
    instances = [(entry, cost) for entry in entries if entry.ptx == cost.ptx]
    return [hint.diagnostic for hint in await asyncio.to_thread(costs.hints, snapshot, kernel, instances)]


def _was_edited(snapshot: Snapshot, kernel: Kernel) -> bool:
    earlier = snapshot.earlier_costs.get(kernel.key)
    if earlier is None:
        return False
    codes = {entry.ptx for entry in snapshot.entries(kernel, with_lines=True)}
    return any(cost.ptx not in codes for cost in earlier.instances)


async def _estimate(tools: Tools, snapshot: Snapshot, kernel: Kernel, entry: Entry) -> LaunchCost | ToolError:
    # The analysis keeps a trace and its launches, as the same objects, for as long as their code stays the same.
    trace = snapshot.analysis.traces[kernel.key]
    launches = tuple(snapshot.analysis.launches.get(kernel.key, ()))
    key = (entry.ptx, entry.resources, trace, launches, snapshot.project.settings.cost.gpu)
    cost = await tools.estimates.get(key, partial(_estimate_afresh, tools, snapshot, kernel, entry))
    if isinstance(cost, ToolError) or cost.description.origins == entry.origins:
        return cost
    description = replace(cost.description, origins=entry.origins)
    moved = await asyncio.to_thread(launch_cost, description, cost.ptx, cost.workload, cost.gpu)
    return replace(cost, description=description, lines=moved.lines)


async def _estimate_afresh(tools: Tools, snapshot: Snapshot, kernel: Kernel, entry: Entry) -> LaunchCost | ToolError:
    """An error is returned, so that it is remembered too."""
    try:
        gpu = gpu_named(snapshot.project.settings.cost.gpu)
        return await estimates.estimate(tools, snapshot, kernel, gpu, instance_name(snapshot, kernel, entry))
    except ToolError as error:
        return error


def instance_name(snapshot: Snapshot, kernel: Kernel, entry: Entry) -> str | None:
    """What picks an entry among those of its kernel. None if there is no choice."""
    return entry.signature.entry if len(snapshot.latest_entries(kernel)) > 1 else None


def _before(earlier: KernelCosts | None, now: KernelCosts) -> float | None:
    """An edit that leaves a kernel and its launch alone leaves the news too."""
    old = earlier.slowest if earlier else None
    new = now.slowest
    if earlier is None or old is None or new is None or old.gpu != new.gpu:
        return None
    is_same = old.ptx == new.ptx and old.estimate.microseconds == new.estimate.microseconds
    return earlier.microseconds_before if is_same else old.estimate.microseconds
