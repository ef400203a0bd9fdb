"""Run a prepared launch under NVIDIA's compute-sanitizer."""

import asyncio
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from oxide_analyzers.ptx import listing
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import sanitizer_xml
from oxide_lsp.executors.findings import ExecutorFinding, SanitizerTimeout, SanitizerTool
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.executors.stopping import unless_stopped
from oxide_lsp.launch import storage
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch
from oxide_lsp.workers import process

ALL_TOOLS = tuple(SanitizerTool)

_TOOL_OPTIONS = {
    SanitizerTool.MEMCHECK: ("--padding", "4096", "--destroy-on-device-error", "kernel"),
    SanitizerTool.RACECHECK: ("--racecheck-report", "hazard"),
    SanitizerTool.SYNCCHECK: (),
    SanitizerTool.INITCHECK: (),
}
_COMMON_OPTIONS = ("--xml", "--report-api-errors", "no", "--show-backtrace", "no", "--print-limit", "2000")


def locate() -> Path:
    program = nvidia.program("compute-sanitizer")
    if program is None:
        raise ToolError(
            "compute-sanitizer was not found. It comes with the CUDA toolkit "
            "(https://developer.nvidia.com/cuda-downloads); a run on the CPU finds many of the same faults"
        )
    return program


@dataclass(frozen=True, slots=True)
class _ToolRun:
    findings: Sequence[ExecutorFinding]
    failure: str | None
    """Why the kernel did not reach its end, if it did not."""


@dataclass(frozen=True)
class SanitizerExecutor:
    """Wraps a GPU. Each tool watches a launch of its own, and they all run at once. It gives no outputs."""

    gpu: GpuExecutor
    tools: Sequence[SanitizerTool] = ALL_TOOLS

    name = "compute-sanitizer"

    @property
    def requirements(self) -> LaunchRequirements:
        return replace(self.gpu.requirements, needs_line_info=True)

    async def run(self, launch: PreparedLaunch, timeout: float, stop: asyncio.Event | None = None) -> RunOutcome:
        program = locate()
        description = launch.description
        # With these line tables the tools name lines of the PTX, as the emulator does.
        ptx = listing.self_located(launch.ptx, description.origins)
        cubin = await self.gpu.assemble(ptx, ["-lineinfo"], timeout)
        with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
            storage.save(replace(launch, cubin=cubin), Path(scratch))
            tool_runs = await unless_stopped(self._run_tools(program, description, Path(scratch), timeout), stop)

        findings = _without_repeats([finding for tool_run in tool_runs for finding in tool_run.findings], description)
        failures = [tool_run.failure for tool_run in tool_runs if tool_run.failure is not None]
        if failures and not any(finding.is_error for finding in findings):
            raise ToolError(f"the kernel did not run to its end under compute-sanitizer ({failures[0]})")
        return RunOutcome(self.gpu.device, findings=findings, is_complete=not failures)

    async def _run_tools(
        self, program: Path, description: LaunchDescription, folder: Path, timeout: float
    ) -> list[_ToolRun]:
        """If one cannot be run, the others are stopped before their folder is removed."""
        jobs = []
        for tool in self.tools:
            launch_command = self.gpu.launch_command(folder, _uninitialized_buffers(tool, description))
            jobs.append(asyncio.ensure_future(_run_tool(program, tool, launch_command, folder, timeout)))
        try:
            return await asyncio.gather(*jobs)
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)


def _uninitialized_buffers(tool: SanitizerTool, description: LaunchDescription) -> list[str]:
    """Filling an output with default zeros would hide from initcheck that the kernel reads it first."""
    if tool is not SanitizerTool.INITCHECK:
        return []
    return [part.name for part in description.parts if part.is_output and description.has_default_value(part.name)]


async def _run_tool(
    program: Path, tool: SanitizerTool, launch_command: Sequence[str], folder: Path, timeout: float
) -> _ToolRun:
    report_name = f"{tool}.xml"
    options = ["--tool", tool.value, *_TOOL_OPTIONS[tool], *_COMMON_OPTIONS, "--save", report_name]
    try:
        finished = await process.run([program, *options, *launch_command], timeout=timeout, cwd=folder)
    except process.TimedOutError as error:
        return _ToolRun([SanitizerTimeout(seconds=timeout)], failure=str(error))
    try:
        findings = sanitizer_xml.parse(tool, (folder / report_name).read_bytes())
    except (OSError, ElementTree.ParseError):
        raise ToolError(f"compute-sanitizer's {tool} failed ({finished.error_summary})") from None
    return _ToolRun(findings, failure=None if finished.status == 0 else finished.error_summary)


def _without_repeats(
    findings: Sequence[ExecutorFinding], description: LaunchDescription
) -> tuple[ExecutorFinding, ...]:
    """The tools report every thread. This keeps the first finding of each kind on the same source lines."""
    first_findings = {}
    for finding in reversed(findings):
        source_lines = tuple(description.source_of(line) for line in finding.lines)
        first_findings[finding.code, source_lines] = finding
    return tuple(reversed(first_findings.values()))
