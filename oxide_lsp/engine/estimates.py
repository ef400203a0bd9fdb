"""Choose the launch of a kernel that is estimated: the user's, the host code's, or one that fills the GPU."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile import policy
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.executors import dry_run
from oxide_lsp.launch import buffer_shapes, default_sizes, plan, validation
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.default_sizes import SizeConstraints, SizeProposals
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.launch.sizes import LaunchSizes

_ANY_SIZE = 2**36
# The extent of a problem along each axis, by how many axes it has. A later one is taken if the work at the one
# before is absurd, as when each thread goes through a whole buffer.
_FILLING_SIDES = ({1: 2**24, 2: 4096, 3: 256}, {1: 2**16, 2: 1024, 3: 64}, {1: 2**10, 2: 64, 3: 16})
_ABSURD_MICROSECONDS = 2e6


async def estimate(
    tools: Tools,
    snapshot: Snapshot,
    kernel: Kernel,
    gpu: Gpu,
    name: str | None = None,
    options: LaunchOptions | None = None,
    uses_host_launch: bool = True,
) -> LaunchCost:
    """Of the instance that `name` picks, or else the first. `ToolError` says why there is no estimate."""
    preparer = Preparer(tools, snapshot, kernel, name)
    entry = await _entry(preparer, snapshot, kernel)
    options = replace(options or LaunchOptions(), fills_buffers=False)
    launch_plan = await asyncio.to_thread(plan.of, entry, options, False)
    trace = await asyncio.to_thread(preparer.trace, entry)
    launches = preparer.launches(entry)
    constraints = SizeConstraints(options.grid, options.block, launch_plan.given_sizes, _ANY_SIZE, _ANY_SIZE)

    async def cost_at(sizes: LaunchSizes) -> LaunchCost:
        launch = await asyncio.to_thread(_launch, launch_plan, trace, sizes)
        return await tools.estimator.cost(launch, entry.resources, gpu)

    likely = await asyncio.to_thread(default_sizes.candidates, trace, launches, constraints)
    if uses_host_launch and likely[0].source is GeometrySource.HOST_LAUNCH:
        return await cost_at(likely[0])
    if options.grid or launch_plan.given_sizes:
        if dry_run.is_worthwhile(launch_plan, SizeProposals(likely)):  # so that it gets the sizes that a run gets
            return await cost_at(await preparer.likely_sizes(launch_plan, launches, _ANY_SIZE))
        return await cost_at(_with_room_for_rows(trace, likely[0]))
    for sizes in await asyncio.to_thread(list, _filling_sizes(trace, launches, constraints)):
        cost = await cost_at(sizes)
        if cost.estimate.microseconds < _ABSURD_MICROSECONDS:
            break
    return replace(cost, is_size_assumed=True)


async def _entry(preparer: Preparer, snapshot: Snapshot, kernel: Kernel) -> Entry:
    """The project's own build is preferred, if it has lines."""
    preview = await preparer.typed((await preparer.entries())[0])

    def will_do(built: Entry) -> bool:
        return built.signature.entry == preview.signature.entry and built.has_lines

    built_entries = policy.built_entries(snapshot.built, kernel, will_do)
    return replace(built_entries[0], signature=preview.signature) if built_entries else preview


def _launch(launch_plan: LaunchPlan, trace: Trace, sizes: LaunchSizes) -> PreparedLaunch:
    launch = launch_plan.launch(sizes, buffer_shapes.row_strides(trace, sizes))
    validation.validate(launch)
    return replace(launch, description=replace(launch.description, shared_lengths=buffer_shapes.shared_lengths(trace)))


def _has_rows(trace: Trace) -> bool:
    return any(stride.op is Op.PARAMETER for _, stride in buffer_shapes.indexed_strides(trace))


def _with_room_for_rows(trace: Trace, sizes: LaunchSizes) -> LaunchSizes:
    """A kernel with one axis of threads may still go through a matrix, a row for each thread or block."""
    strides = buffer_shapes.row_strides(trace, sizes)
    if sizes.length > sizes.side or not strides:
        return sizes
    return replace(sizes, length=min(sizes.side * max(strides.values()), _ANY_SIZE // 8))


def _filling_sizes(trace: Trace, launches: list[Launch], constraints: SizeConstraints) -> Iterator[LaunchSizes]:
    for sides in _FILLING_SIDES:
        if _has_rows(trace):
            sides = sides | {1: sides[2]}
        candidates = default_sizes.candidates(trace, launches, replace(constraints, usual_sides=sides))
        by_indexing = next(sizes for sizes in candidates if sizes.source is GeometrySource.INDEXING)
        yield _with_room_for_rows(trace, by_indexing)
