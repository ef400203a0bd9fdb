"""Run a prepared launch under NVIDIA's Nsight Compute, and put its figures on the lines of the source."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from oxide_analyzers.ptx import listing
from oxide_analyzers.text import Source
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import profiler_csv
from oxide_lsp.executors.gpu import GpuExecutor
from oxide_lsp.executors.profiles import Profile
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.launch import storage
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch
from oxide_lsp.workers import process

OPEN_COUNTERS = (
    "echo 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' | sudo tee /etc/modprobe.d/nvidia-profiling.conf"
    "  # then restart the machine"
)

_DRIVER_PARAMETERS = Path("/proc/driver/nvidia/params")
_STANDALONE_INSTALLATIONS = Path("/opt/nvidia/nsight-compute")
_REPORT_FILE = "report.ncu-rep"
_SECTIONS = ("SpeedOfLight", "LaunchStats", "Occupancy", "MemoryWorkloadAnalysis", "SourceCounters", "WarpStateStats")
# Locking the clocks would change the GPU for all its other users.
_OPTIONS = ("--clock-control", "none", "--import-source", "yes", "--launch-count", "1")
# In other locales it prints other numbers.
_ENVIRONMENT = {"LC_ALL": "C"}
# By what ncu prints.
_CURES = {
    "ERR_NVGPUCTRPERM": (
        "the driver lets only administrators read the GPU's counters. Profile as root, in a container with "
        f"`--cap-add SYS_ADMIN`, or open them to all (https://developer.nvidia.com/ERR_NVGPUCTRPERM): {OPEN_COUNTERS}"
    ),
    "resource was unavailable": (
        "another program is reading the GPU's counters; end other profilers, or pause DCGM with `dcgmi profile --pause`"
    ),
    "LibraryNotLoaded": (
        "Nsight Compute cannot load the driver's library for counters, as in a sandbox such as gVisor; "
        "profile on the host or in a virtual machine, or predict the counters with `oxide-lsp cost`"
    ),
    "driver is not compatible": "this Nsight Compute does not fit the driver; install that of its CUDA version",
}


def locate() -> Path:
    standalone = sorted(_STANDALONE_INSTALLATIONS.glob("*/ncu"), reverse=True)
    program = nvidia.program("ncu") or next(iter(standalone), None)
    if program is None:
        raise ToolError(
            "Nsight Compute (ncu) was not found. It comes with the CUDA toolkit "
            "(https://developer.nvidia.com/cuda-downloads); `oxide-lsp cost` predicts its counters with no GPU"
        )
    return program


def are_counters_restricted() -> bool:
    """Whether Linux's driver says that it keeps its counters from this user."""
    if sys.platform != "linux" or os.geteuid() == 0:
        return False
    try:
        return "RmProfilingAdminOnly: 1" in _DRIVER_PARAMETERS.read_text(encoding="utf-8")
    except OSError:
        return False


@dataclass(frozen=True)
class Profiler:
    """Wraps a GPU. It gives a launch's figures, and no outputs."""

    gpu: GpuExecutor

    @property
    def requirements(self) -> LaunchRequirements:
        return replace(self.gpu.requirements, needs_line_info=True)

    async def profile(
        self, launch: PreparedLaunch, sources: Mapping[str, Source], report: Path, timeout: float
    ) -> Profile:
        """`sources` has the texts that the launch was compiled from, where known. They go into the `report` file."""
        program = locate()
        self.gpu.check_architecture(launch.ptx)
        with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
            folder = Path(scratch)
            copies = _copy_sources(launch.description, sources, folder)
            cubin = await self.gpu.assemble(_with_line_tables(launch, copies), ["-lineinfo"], timeout)
            storage.save(replace(launch, cubin=cubin), folder)
            ncu = _Ncu(program, folder, timeout)
            await ncu.record(self.gpu.launch_command(folder))
            _keep(folder / _REPORT_FILE, report)
            raw_page = await ncu.page("raw")
            source_page = await ncu.page("source", "--print-source", "cuda,sass")
        try:
            metrics = profiler_csv.kernel_metrics(raw_page)
            by_copy = profiler_csv.source_lines(source_page)
        except (ValueError, LookupError) as error:
            raise ToolError(f"Nsight Compute's report cannot be read ({error}); open {report} in `ncu-ui`") from None
        originals = {copy: path for path, copy in copies.items()}
        lines = {(originals.get(_in_scratch(path), path), line): code for (path, line), code in by_copy.items()}
        return Profile(self.gpu.device.name, metrics, dict(sorted(lines.items())), report)


@dataclass(frozen=True)
class _Ncu:
    program: Path
    folder: Path
    timeout: float

    async def record(self, launch_command: tuple[str, ...]) -> None:
        sections = [word for section in _SECTIONS for word in ("--section", section)]
        await self._run(*_OPTIONS, *sections, "--export", _REPORT_FILE, *launch_command)
        if not (self.folder / _REPORT_FILE).exists():
            raise ToolError("Nsight Compute saw no kernel run; try `oxide-lsp run` on this launch")

    async def page(self, name: str, *options: str) -> str:
        return await self._run("--import", _REPORT_FILE, "--csv", "--print-units", "base", "--page", name, *options)

    async def _run(self, *arguments: str) -> str:
        command: list[str | Path] = [self.program, *arguments]
        finished = await process.run(command, timeout=self.timeout, cwd=self.folder, env=_ENVIRONMENT)
        if finished.status != 0:
            raise ToolError(_explain_failure(finished))
        return finished.stdout


def _explain_failure(finished: process.Finished) -> str:
    """ncu's own errors are on standard output, and those of our launch on standard error."""
    for sign, cure in _CURES.items():
        if sign in finished.stdout:
            return cure
    if launch_error := re.search(r"^error: (.*)", finished.stderr, re.MULTILINE):
        return f"the kernel did not run to its end under Nsight Compute ({launch_error[1]}); `oxide-lsp run` says more"
    ncu_error = re.search(r"^==ERROR== (.*)", finished.stdout, re.MULTILINE)
    return f"Nsight Compute failed ({ncu_error[1] if ncu_error else finished.error_summary})"


def _keep(recorded: Path, report: Path) -> None:
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(recorded, report)
    except OSError as error:
        raise ToolError(f"{report} cannot be written ({error.strerror}); name another file") from None


# Line tables. They name copies, since the editor's text may not be on disk, nor the file on this machine.


def _copy_sources(description: LaunchDescription, sources: Mapping[str, Source], folder: Path) -> dict[str, str]:
    """The path of each copy from `folder`, by that of its original. A text that is not known gets blank lines."""
    last_lines: dict[str, int] = {}
    for path, line in (stack[0] for stack in description.origins if stack):
        last_lines[path] = max(line, last_lines.get(path, 0))
    copies = {}
    for number, (path, last_line) in enumerate(last_lines.items(), start=1):
        plain_name = re.sub(r"[^\w.-]", "_", PurePosixPath(path).name, flags=re.ASCII)
        copies[path] = f"source{number}/{plain_name}"
        lines = sources[path].data.splitlines() if path in sources else [b"//"] * (last_line + 1)
        copy = folder / copies[path]
        copy.parent.mkdir()
        copy.write_bytes(b"\n".join(lines) + b"\n")
    return copies


def _in_scratch(printed_path: str) -> str:
    """ncu may print the path of a copy with the folder that it ran in."""
    return "/".join(printed_path.replace("\\", "/").split("/")[-2:])


def _with_line_tables(launch: PreparedLaunch, copies: Mapping[str, str]) -> str:
    numbers = {path: number for number, path in enumerate(copies, start=1)}
    innermost = [stack[0] if stack else None for stack in launch.description.origins]
    places = [line and (numbers[line[0]], line[1] + 1) for line in innermost]
    return listing.located(launch.ptx, places, list(copies.values()))
