"""The size of a launch that is to be timed. A run's default is small, so its time would be that of starting it."""

from dataclasses import replace

from oxide_analyzers.cost import gpus
from oxide_analyzers.model.kernels import Kernel
from oxide_lsp.engine import estimates
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments
from oxide_lsp.launch.assumptions import AssumedGeometry, GeometrySource
from oxide_lsp.launch.plan import LaunchOptions


async def with_size(
    tools: Tools, snapshot: Snapshot, kernel: Kernel, name: str | None, options: LaunchOptions
) -> LaunchOptions:
    """Where neither the user nor the host code gives a buffer, it gets the sizes of the kernel's estimate."""
    try:
        cost = await estimates.estimate(tools, snapshot, kernel, gpus.DEFAULT, name, options)
    except ToolError:  # whatever is wrong with the launch, preparing it will say
        return options
    description = cost.description
    given_names = arguments.flatten(options.arguments).keys()
    has_given_buffer = any(part.name in given_names for part in description.buffers)
    if has_given_buffer or AssumedGeometry(GeometrySource.HOST_LAUNCH) in description.assumptions:
        return options
    return replace(options, grid=description.grid, block=description.block, arguments=description.arguments)
