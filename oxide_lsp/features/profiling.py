"""Profile a launch with Nsight Compute, and predict the same launch."""

import asyncio
import uuid
from collections.abc import Mapping
from pathlib import Path

from oxide_analyzers.cost import gpus
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.text import Source
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.result import Progress, ignore_step
from oxide_lsp.engine import timed_sizes
from oxide_lsp.engine.preparing import Preparer
from oxide_lsp.engine.snapshot import Snapshot
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.estimating.launch_cost import LaunchCost
from oxide_lsp.executors.driver import NoGpuError
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.profiler import Profiler
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.launch.prepared import PreparedLaunch
from oxide_lsp.tuning.profiled import ProfiledLaunch, gpu_like
from oxide_lsp.workspace import cache


async def gpu_to_profile_on(tools: Tools, index: int) -> GpuExecutor:
    try:
        return await tools.executors.gpu(index)
    except NoGpuError as error:
        raise ToolError(f"{error}. With no GPU, `oxide-lsp cost` predicts the same counters") from None


async def profile_kernel(
    tools: Tools,
    snapshot: Snapshot,
    kernel: Kernel,
    name: str | None,
    options: LaunchOptions,
    report: Path | None = None,
    progress: Progress = ignore_step,
) -> ProfiledLaunch:
    """`name` picks an instance. With no `report`, Nsight Compute's own file goes into the cache."""
    project = snapshot.project
    gpu = await gpu_to_profile_on(tools, project.settings.run.device)
    options = await timed_sizes.with_size(tools, snapshot, kernel, name, options)
    launch = await Preparer(tools, snapshot, kernel, name).prepare(options, Profiler(gpu).requirements)
    progress("running under Nsight Compute")
    timeout = project.settings.run.sanitize_timeout
    return await profile_launch(tools, gpu, launch, project.program.sources, report, timeout)


async def profile_launch(
    tools: Tools,
    gpu: GpuExecutor,
    launch: PreparedLaunch,
    sources: Mapping[str, Source],
    report: Path | None,
    timeout: float,
) -> ProfiledLaunch:
    if report is None:
        report = cache.entry("profiles", uuid.uuid4().hex[:12]) / "report.ncu-rep"
    measuring = Profiler(gpu).profile(launch, sources, report.absolute(), timeout)
    predicting = asyncio.ensure_future(_prediction(tools, gpu, launch, timeout))
    try:
        profile = await measuring
        prediction = await predicting
    finally:
        predicting.cancel()
    if isinstance(prediction, ToolError):
        return ProfiledLaunch(launch.description, profile, None, str(prediction))
    return ProfiledLaunch(launch.description, profile, prediction)


async def _prediction(tools: Tools, gpu: GpuExecutor, launch: PreparedLaunch, timeout: float) -> LaunchCost | ToolError:
    try:
        resources = await nvidia.resources(launch.ptx, gpu.arch_for(launch.ptx), timeout)
        return await tools.estimator.cost(launch, resources, gpu_like(gpu.device.name) or gpus.DEFAULT)
    except ToolError as error:
        return error
