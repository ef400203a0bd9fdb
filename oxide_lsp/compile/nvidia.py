"""NVIDIA's tools and libraries: from its wheels, else from an installed toolkit."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from oxide_analyzers.ptx import architecture
from oxide_lsp.compile.result import Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process

NO_PTXAS = "ptxas is not installed; NVIDIA ships it for Linux and Windows (`pip install nvidia-cuda-nvcc-cu12`)"
NO_NVDISASM = "nvdisasm is not installed; `pip install nvidia-cuda-nvdisasm`, or install the CUDA toolkit"
_COMPLAINT = re.compile(r"^ptxas (?:.*, line (\d+); )?(?:error|fatal)\s*: (.*)", re.MULTILINE)
# Newer drivers say `CUDA UMD version`.
_CUDA_VERSION = re.compile(r"CUDA (?:UMD )?version\s*: (\d+)\.(\d+)", re.IGNORECASE)
_PROBE_SECONDS = 10.0


class Complaint(NamedTuple):
    line: int | None
    """Of the PTX, from 0, if it is about one."""
    text: str


class PtxasRejectedError(ToolError):
    def __init__(self, complaints: list[Complaint]) -> None:
        super().__init__(f"ptxas rejects this PTX: {complaints[0].text}")
        self.complaints = complaints


class PtxasTooOldError(ToolError):
    pass


@dataclass(frozen=True, slots=True)
class Gpu:
    arch: str
    cuda: tuple[int, int] | None
    """The version of CUDA that its driver supports."""


def _wheel_folders() -> list[Path]:
    """Where pip may have put NVIDIA's wheels."""
    return [Path(entry, "nvidia") for entry in sys.path if Path(entry).is_absolute()]


def _toolkit_roots() -> list[Path]:
    """Where a toolkit may be installed."""
    named = [os.environ.get(variable) for variable in ("CUDA_TOOLKIT_PATH", "CUDA_HOME", "CUDA_PATH")]
    return [*(Path(folder) for folder in named if folder), Path("/usr/local/cuda")]


def _roots() -> list[Path]:
    """The folders that are laid out as a toolkit is, the wheels' first."""
    wheels = [folder / name for name in ("cuda_nvcc", "cu13") for folder in _wheel_folders()]
    return wheels + _toolkit_roots()


def includes() -> list[Path]:
    """The folders with CUDA's headers, which NVRTC lacks."""
    runtimes = [folder / "cuda_runtime" for folder in _wheel_folders()]
    return [root / "include" for root in (*runtimes, *_roots()) if (root / "include").is_dir()]


def toolkit() -> Path | None:
    """One that cuda-oxide's host crates can be built with."""
    return next((root for root in _toolkit_roots() if (root / "include/cuda.h").is_file()), None)


def programs(name: str) -> list[Path]:
    """Each copy of one of NVIDIA's programs, the preferred one first."""
    folders = [*(str(root / "bin") for root in _roots()), *os.get_exec_path()]
    copies = [shutil.which(name, path=folder) for folder in folders]
    return list(dict.fromkeys(Path(copy).resolve() for copy in copies if copy))


def program(name: str) -> Path | None:
    return next(iter(programs(name)), None)


@cache
def assemblers() -> list[Path]:
    """Each ptxas. The first is our wheel's, whose code older drivers load too."""
    return programs("ptxas")


@cache
def libdevice() -> Path | None:
    candidates = (root / "nvvm/libdevice/libdevice.10.bc" for root in _roots())
    return next((path for path in candidates if path.is_file()), None)


def libnvvm() -> Path | None:
    """Loads the libNVVM that `cuda.bindings.nvvm` uses, and says where it is."""
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib  # not installed on macOS

        return Path(load_nvidia_dynamic_lib("nvvm").abs_path or "libnvvm")
    except (ImportError, RuntimeError):
        return None


async def local_gpu() -> Gpu | None:
    """The first one. nvidia-smi is asked, as it answers far sooner than a driver that has to start."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    try:
        capabilities, versions = await asyncio.gather(
            process.run([tool, "--query-gpu=compute_cap", "--format=csv,noheader"], timeout=_PROBE_SECONDS),
            process.run([tool, "--version"], timeout=_PROBE_SECONDS),
        )
    except ToolError:
        return None
    capability = re.match(r"(\d+)\.(\d)\s", capabilities.stdout)
    if capability is None:
        return None
    version = _CUDA_VERSION.search(versions.stdout)
    cuda = (int(version[1]), int(version[2])) if version else None
    return Gpu(f"sm_{capability[1]}{capability[2]}", cuda)


async def assemble(ptx: str, arch: str, options: Sequence[str], timeout: float) -> tuple[bytes, str]:
    """The cubin, and what ptxas printed. A ptxas that is too old for the PTX makes way for the next."""
    failure = ToolError(NO_PTXAS)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        source = Path(scratch, "kernel.ptx")
        cubin = Path(scratch, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        for tool in assemblers():
            done = await process.run([tool, f"-arch={arch}", *options, source, "-o", cubin], timeout=timeout)
            if done.status == 0:
                return cubin.read_bytes(), done.stderr + done.stdout
            if not _needs_newer_ptxas(done.stderr, arch):
                raise PtxasRejectedError(_complaints(done.stderr) or [Complaint(None, done.error_summary)])
            failure = PtxasTooOldError(
                f"it needs a newer ptxas ({done.error_summary}); install the latest CUDA toolkit"
            )
    raise failure


def _complaints(printed: str) -> list[Complaint]:
    return [Complaint(int(line) - 1 if line else None, text.strip()) for line, text in _COMPLAINT.findall(printed)]


def _needs_newer_ptxas(printed: str, arch: str) -> bool:
    if "Unsupported .version" in printed:
        return True
    if "'gpu-name'" in printed and architecture.is_recent(arch):
        return True
    # CUDA 13 allows more static shared memory on these architectures.
    return arch.endswith("a") and len(_complaints(printed)) == 1 and "too much shared data" in printed


async def resources(ptx: str, arch: str, timeout: float) -> Resources:
    """What the one kernel in a module needs."""
    _, report = await assemble(ptx, arch, ["-v"], timeout)
    report = report[report.find("Compiling entry function") :]

    def figure(pattern: str) -> int:
        match = re.search(rf"(\d+) {pattern}", report)
        return int(match[1]) if match else 0

    return Resources(
        figure("registers"),
        figure("bytes smem"),
        figure("bytes stack frame"),
        figure("bytes spill stores"),
        figure("bytes spill loads"),
    )


async def disassemble(cubin: bytes, timeout: float) -> str:
    """Its SASS, with the lines that a `-lineinfo` cubin has."""
    tool = program("nvdisasm")
    if tool is None:
        raise ToolError(NO_NVDISASM)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        file = Path(scratch, "kernel.cubin")
        file.write_bytes(cubin)
        done = await process.run([tool, "--print-code", "--print-line-info", file], timeout=timeout)
    if done.status != 0:
        raise ToolError(f"nvdisasm cannot read this kernel ({done.error_summary}); install a newer one")
    return done.stdout
