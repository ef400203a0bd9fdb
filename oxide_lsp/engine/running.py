"""Run a launch, with each build for what it is true to."""

import asyncio
from dataclasses import replace

from oxide_lsp.executors import progress
from oxide_lsp.executors.protocol import Executor
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch.prepared import PreparedLaunch


async def run(
    executor: Executor,
    launch: PreparedLaunch,
    for_checks: PreparedLaunch | None,
    timeout: float,
    stop: asyncio.Event | None = None,
) -> RunResult:
    """`for_checks` is the same launch of the build for checks, if the executor checks accesses.

    That build gives the findings. The outputs are the optimised build's, since the two may round differently. But after
    a fault the optimised build means nothing and may never end, so it is not run.
    """
    if for_checks is None:
        return RunResult(executor.name, launch, await executor.run(launch, timeout, stop))
    with progress.as_pass(1, 2):
        checked = await executor.run(for_checks, timeout, stop)
    if checked.was_stopped or any(finding.is_error for finding in checked.findings):
        return RunResult(executor.name, for_checks, checked)
    with progress.as_pass(2, 2):
        optimised = await executor.run(launch, timeout, stop)
    # An error here means that LLVM has joined accesses at a misaligned address.
    if optimised.was_stopped or any(finding.is_error for finding in optimised.findings):
        return RunResult(executor.name, launch, optimised)
    # A finding names lines of the PTX, so it goes with its own launch.
    return RunResult(executor.name, for_checks, replace(optimised, findings=checked.findings))
