"""Choose the launch of a kernel that is estimated: the user's, the host code's, or one that fills the GPU."""

import asyncio
import contextlib
import math
from dataclasses import replace

from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.trace import Launch, Trace
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.compile import policy
from oxide_lsp.compile.result import Entry
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating import filling_sizes
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.executors import dry_run
from oxide_lsp.launch import buffer_shapes, default_sizes, packing, plan, row_indexing, validation
from oxide_lsp.launch.assumptions import GeometrySource
from oxide_lsp.launch.default_sizes import SizeConstraints, SizeProposals
from oxide_lsp.launch.plan import LaunchOptions, LaunchPlan
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.launch.sizes import LaunchSizes
from oxide_lsp.proving import special_registers
from oxide_lsp.tuning import tiles

_ANY_SIZE = 2**36
_ABSURD_MICROSECONDS = 2e6
_TINY_MICROSECONDS = 15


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
    launches = sorted(preparer.launches(entry), key=_known_threads, reverse=True)  # tests have the small ones
    constraints = SizeConstraints(options.grid, options.block, launch_plan.given_sizes, _ANY_SIZE, _ANY_SIZE)

    async def cost_at(sizes: LaunchSizes) -> LaunchCost:
        launch = await asyncio.to_thread(_launch, launch_plan, trace, sizes)
        return await tools.estimator.cost(launch, entry.resources, gpu)

    likely = await asyncio.to_thread(default_sizes.candidates, trace, launches, constraints)
    if uses_host_launch and likely[0].source is GeometrySource.HOST_LAUNCH:
        cost = await cost_at(likely[0])
        # A test's tiny launch must not stand for one whose size comes at run time.
        if not (is_tiny(cost) and any(map(_has_run_time_size, launches))):
            return cost
    if options.grid or launch_plan.given_sizes:
        fitted = filling_sizes.fitted_to_data(trace, likely[0], constraints)
        # It gets the sizes that a run gets, unless that would take only the first rows of a matrix.
        has_more_rows = fitted.grid != likely[0].grid and bool(row_indexing.of_trace(trace, fitted.block))
        if dry_run.is_worthwhile(launch_plan, SizeProposals(likely)) and not has_more_rows:
            return await cost_at(await preparer.likely_sizes(launch_plan, launches, _ANY_SIZE))
        return await cost_at(fitted)
    *larger, smallest = await asyncio.to_thread(_filling_sizes, entry, trace, launches, constraints)
    for sizes in larger:
        with contextlib.suppress(ToolError):
            cost = await cost_at(sizes)
            if cost.estimate.microseconds < _ABSURD_MICROSECONDS:
                return replace(cost, is_size_assumed=True)
    return replace(await cost_at(smallest), is_size_assumed=True)


def is_tiny(cost: LaunchCost) -> bool:
    """Whether a launch is too small to show what would limit its kernel at a real size."""
    return cost.estimate.microseconds < _TINY_MICROSECONDS


def _known_threads(launch: Launch) -> int:
    return math.prod(extent.value or 0 for extent in (*launch.config.grid, *launch.config.block))


def _filling_sizes(entry: Entry, trace: Trace, launches: list[Launch], given: SizeConstraints) -> list[LaunchSizes]:
    """The sketch of a C++ kernel may not show the ids that its PTX reads."""
    registers = special_registers.read_by(entry.ptx)
    grid_axes = [axis for axis, extent in enumerate(special_registers.any_grid(registers)) if extent is None]
    if not grid_axes or any(block_id in trace.origins for block_id in terms.BLOCK):
        return filling_sizes.proposals(trace, launches, given)
    block = special_registers.usual_block(registers)
    if block[1] == 1 and trace.contract.max_threads:
        block = (trace.contract.max_threads, 1, 1)
    tiling = tiles.of_ptx(packing.entry_of(entry.ptx, entry.signature.entry))
    return filling_sizes.for_geometry(given.block or block, grid_axes, tiling.constant_tile)


def _has_run_time_size(launch: Launch) -> bool:
    return any(extent.value is None for extent in launch.config.grid)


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
