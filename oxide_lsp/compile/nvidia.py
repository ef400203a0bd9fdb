"""NVIDIA's tools and libraries: from its wheels, else from an installed toolkit."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from oxide_analyzers.ptx import architecture
from oxide_lsp.compile.result import Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process

NO_PTXAS = "ptxas is not installed; NVIDIA ships it for Linux and Windows (`pip install nvidia-cuda-nvcc-cu12`)"
NO_NVDISASM = "nvdisasm is not installed; `pip install nvidia-cuda-nvdisasm`, or install the CUDA toolkit"
_COMPLAINT = re.compile(r"^ptxas (?:.*, line (\d+); )?(?:error|fatal)\s*: (.*)", re.MULTILINE)
_PROBE_SECONDS = 10.0


class RejectedError(ToolError):
    def __init__(self, complaints: list[tuple[int | None, str]]) -> None:
        """Each complaint has its line of the PTX, from 0, if it is about one."""
        super().__init__(f"ptxas rejects this PTX: {complaints[0][1]}")
        self.complaints = complaints


class TooOldError(ToolError):
    pass


@dataclass(frozen=True, slots=True)
class Gpu:
    arch: str
    cuda: tuple[int, int] | None
    """The version of CUDA that its driver supports."""


def _roots() -> Iterator[Path]:
    wheels = [Path(entry, "nvidia") for entry in sys.path if Path(entry).is_absolute()]
    yield from (folder / name for name in ("cuda_nvcc", "cu13") for folder in wheels)
    names = ("CUDA_TOOLKIT_PATH", "CUDA_HOME", "CUDA_PATH")
    yield from (Path(value) for name in names if (value := os.environ.get(name)))
    yield Path("/usr/local/cuda")


def includes() -> list[Path]:
    """The folders with CUDA's headers, which NVRTC lacks."""
    wheels = (Path(entry, "nvidia/cuda_runtime") for entry in sys.path if Path(entry).is_absolute())
    return [root / "include" for root in (*wheels, *_roots()) if (root / "include").is_dir()]


def toolkit() -> Path | None:
    """One that cuda-oxide's host crates can be built with."""
    found = (root for root in _roots() if root.parent.name != "nvidia" or str(root) in os.environ.values())
    return next((root for root in found if (root / "include/cuda.h").is_file()), None)


def programs(name: str) -> list[Path]:
    folders = [*(str(root / "bin") for root in _roots()), *os.get_exec_path()]
    return list(
        dict.fromkeys(Path(found).resolve() for folder in folders if (found := shutil.which(name, path=folder)))
    )


def program(name: str) -> Path | None:
    return next(iter(programs(name)), None)


@cache
def assemblers() -> list[Path]:
    """Each ptxas. The first is our wheel's, whose code older drivers load too."""
    return programs("ptxas")


@cache
def libdevice() -> Path | None:
    return next((path for root in _roots() if (path := root / "nvvm/libdevice/libdevice.10.bc").is_file()), None)


def libnvvm() -> Path | None:
    found = (
        path
        for root in _roots()
        for name in ("nvvm/lib64/libnvvm.so*", "nvvm/bin/nvvm64*.dll")
        for path in root.glob(name)
    )
    return next(found, None)


async def local_gpu() -> Gpu | None:
    """The first one. nvidia-smi is asked, as it answers far sooner than a driver that has to start."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    try:
        asked = (["--query-gpu=compute_cap", "--format=csv,noheader"], ["--version"])
        listed, about = await asyncio.gather(*(process.run([tool, *words], timeout=_PROBE_SECONDS) for words in asked))
    except ToolError:
        return None
    capability = re.match(r"(\d+)\.(\d)\s", listed.stdout)
    cuda = re.search(r"CUDA Version\s*: (\d+)\.(\d+)", about.stdout)
    return capability and Gpu(f"sm_{capability[1]}{capability[2]}", cuda and (int(cuda[1]), int(cuda[2])))


async def assemble(ptx: str, arch: str, options: Sequence[str], timeout: float) -> tuple[bytes, str]:
    """The cubin, and what ptxas printed."""
    failure = ToolError(NO_PTXAS)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        source, cubin = Path(scratch, "kernel.ptx"), Path(scratch, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        for tool in assemblers():
            done = await process.run([tool, f"-arch={arch}", *options, source, "-o", cubin], timeout=timeout)
            if done.status == 0:
                return cubin.read_bytes(), done.stderr + done.stdout
            found = [(int(line) - 1 if line else None, text.strip()) for line, text in _COMPLAINT.findall(done.stderr)]
            # CUDA 13 allows more static shared memory on these architectures.
            is_large = arch.endswith("a") and len(found) == 1 and "too much shared data" in done.stderr
            is_new = "Unsupported .version" in done.stderr or (
                "'gpu-name'" in done.stderr and architecture.is_recent(arch)
            )
            if not (is_large or is_new):
                raise RejectedError(found or [(None, done.last_words)])
            failure = TooOldError(f"it needs a newer ptxas ({done.last_words}); install the latest CUDA toolkit")
    raise failure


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
        Path(scratch, "kernel.cubin").write_bytes(cubin)
        done = await process.run(
            [tool, "--print-code", "--print-line-info", Path(scratch, "kernel.cubin")], timeout=timeout
        )
    if done.status != 0:
        raise ToolError(f"nvdisasm cannot read this kernel ({done.last_words}); install a newer one")
    return done.stdout
