"""NVIDIA's tools and libraries: from its wheels, else from an installed toolkit."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from oxide_lsp.compile.result import Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process

NO_PTXAS = "ptxas is not installed; NVIDIA ships it for Linux and Windows (`pip install nvidia-cuda-nvcc-cu12`)"


def _roots() -> Iterator[Path]:
    yield from (Path(entry, "nvidia", "cuda_nvcc") for entry in sys.path if Path(entry).is_absolute())
    yield from (Path(value) for name in ("CUDA_HOME", "CUDA_PATH") if (value := os.environ.get(name)))
    yield Path("/usr/local/cuda")


def program(name: str) -> Path | None:
    folders = [*(str(root / "bin") for root in _roots()), *os.get_exec_path()]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


@cache
def ptxas() -> Path | None:
    return program("ptxas")


@cache
def libdevice() -> Path | None:
    return next((path for root in _roots() if (path := root / "nvvm/libdevice/libdevice.10.bc").is_file()), None)


async def assemble(ptx: str, arch: str, options: Sequence[str], timeout: float) -> tuple[bytes, str]:
    """The cubin, and what ptxas printed."""
    tool = ptxas()
    if tool is None:
        raise ToolError(NO_PTXAS)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        source, cubin = Path(scratch, "kernel.ptx"), Path(scratch, "kernel.cubin")
        source.write_text(ptx, encoding="utf-8")
        done = await process.run([tool, f"-arch={arch}", *options, source, "-o", cubin], timeout=timeout)
        if done.status != 0:
            raise ToolError(f"ptxas rejects this PTX: {done.last_words.rpartition('; ')[2]}")
        return cubin.read_bytes(), done.stderr + done.stdout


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
