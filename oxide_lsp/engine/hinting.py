"""Estimate the kernels of a snapshot, and find their hints. What an edit has not touched is not estimated again."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from functools import partial

from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine import costs, estimates
from oxide_lsp.engine.kernel_costs import InstanceCost, KernelCosts, NoEstimate
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.estimator import gpu_named
from oxide_lsp.estimating.launch_cost import LaunchCost, launch_cost
from oxide_lsp.launch.assumptions import AssumedGeometry, GeometrySource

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
    instances = []
    judged: list[tuple[Entry, LaunchCost | None]] = []
    failure = None
    for entry in snapshot.entries(kernel, with_lines=True)[:_MOST_INSTANCES]:
        answer = await _estimate(tools, snapshot, kernel, entry) if snapshot.project.settings.cost.enable else None
        if isinstance(answer, InstanceCost):
            instances.append(answer)
            judged.append((entry, answer.telling))
        else:
            failure = answer.reason if answer else failure
            judged.append((entry, None))
    hints = await asyncio.to_thread(costs.hints, snapshot, kernel, judged)
    assessed = KernelCosts(tuple(instances), hints, failure)
    return replace(assessed, microseconds_before=_before(snapshot.earlier_costs.get(kernel.key), assessed))


async def hints_on(
    tools: Tools, snapshot: Snapshot, kernel: Kernel, name: str | None, cost: LaunchCost
) -> list[Diagnostic]:
    """For any one launch of a kernel of a compiled snapshot."""
    entries = snapshot.entries(kernel, with_lines=True)
    telling = await _telling(tools, snapshot, kernel, name, cost)
    instances = [(entry, telling) for entry in entries if entry.ptx == telling.ptx]
    return [hint.diagnostic for hint in await asyncio.to_thread(costs.hints, snapshot, kernel, instances)]


def _was_edited(snapshot: Snapshot, kernel: Kernel) -> bool:
    earlier = snapshot.earlier_costs.get(kernel.key)
    if earlier is None:
        return False
    codes = {entry.ptx for entry in snapshot.entries(kernel, with_lines=True)}
    return any(instance.as_launched.ptx not in codes for instance in earlier.instances)


async def _estimate(tools: Tools, snapshot: Snapshot, kernel: Kernel, entry: Entry) -> InstanceCost | NoEstimate:
    # The analysis keeps a trace and its launches, as the same objects, for as long as their code stays the same.
    trace = snapshot.analysis.traces[kernel.key]
    launches = tuple(snapshot.analysis.launches.get(kernel.key, ()))
    key = (entry.ptx, entry.resources, trace, launches, snapshot.project.settings.cost.gpu)
    job = partial(_estimate_afresh, tools, snapshot, kernel, entry)
    known = await tools.estimates.get(key, job)
    if isinstance(known, NoEstimate) and known.origins != entry.origins:  # its reason may name a line
        tools.estimates.forget(key)
        known = await tools.estimates.get(key, job)
    if isinstance(known, NoEstimate) or known.telling.description.origins == entry.origins:
        return known
    return replace(known, telling=await asyncio.to_thread(_on_lines_of, entry, known.telling))


def _on_lines_of(entry: Entry, cost: LaunchCost) -> LaunchCost:
    """The cost of the same code, which an edit has moved."""
    description = replace(cost.description, origins=entry.origins)
    moved = launch_cost(description, cost.ptx, cost.workload, cost.gpu)
    return replace(cost, description=description, lines=moved.lines)


async def _estimate_afresh(tools: Tools, snapshot: Snapshot, kernel: Kernel, entry: Entry) -> InstanceCost | NoEstimate:
    name = entry.signature.entry if len(snapshot.latest_entries(kernel)) > 1 else None
    try:
        gpu = gpu_named(snapshot.project.settings.cost.gpu)
        as_launched = await estimates.estimate(tools, snapshot, kernel, gpu, name)
    except ToolError as error:
        return NoEstimate(str(error), entry.origins)
    return InstanceCost(as_launched, await _telling(tools, snapshot, kernel, name, as_launched))


async def _telling(tools: Tools, snapshot: Snapshot, kernel: Kernel, name: str | None, cost: LaunchCost) -> LaunchCost:
    """The same cost, unless it is that of a tiny launch in the host code."""
    is_of_host = AssumedGeometry(GeometrySource.HOST_LAUNCH) in cost.description.assumptions
    # A kernel that is launched as one block may well be meant for no more.
    if is_of_host and estimates.is_tiny(cost) and max(cost.description.grid) > 1:
        with contextlib.suppress(ToolError):
            return await estimates.estimate(tools, snapshot, kernel, cost.gpu, name, uses_host_launch=False)
    return cost


def _before(earlier: KernelCosts | None, now: KernelCosts) -> float | None:
    """An edit that leaves a kernel and its launch alone leaves the news too."""
    if earlier is None or earlier.slowest is None or now.slowest is None:
        return None
    old, new = earlier.slowest.as_launched, now.slowest.as_launched
    if old.gpu != new.gpu:
        return None
    is_same = old.ptx == new.ptx and old.estimate.microseconds == new.estimate.microseconds
    return earlier.microseconds_before if is_same else old.estimate.microseconds
