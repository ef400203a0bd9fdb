"""CUDA C++ to PTX: through nvcc, or else NVRTC."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.worker import Worker

_MISSING = "CUDA C++ needs nvcc or NVRTC; install the CUDA toolkit, or run `pip install nvidia-cuda-nvrtc-cu12`"


async def to_ptx(file: Path, arch: str, options: Sequence[str], timeout: float) -> tuple[str, str]:
    """The PTX and the compiler's name. It is not optimised, since an optimiser deletes many a racing write."""
    if (nvcc := shutil.which("nvcc") or nvidia.program("nvcc")) is None:
        worker = Worker("NVRTC", kill_on_cancel=True)
        try:
            return await worker.call(timeout, with_nvrtc, file, arch, options), "NVRTC"
        finally:
            await worker.stop()
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        made = Path(scratch, "kernel.ptx")
        done = await process.run([nvcc, "-ptx", "-G", f"-arch={arch}", *options, file, "-o", made], timeout=timeout)
        if done.status != 0:
            raise ToolError(f"nvcc cannot compile {file.name}: {done.last_words}")
        return made.read_text(encoding="utf-8", errors="replace"), "nvcc"


def with_nvrtc(file: Path, arch: str, options: Sequence[str]) -> str:
    try:
        from cuda.bindings import nvrtc

        _, program = nvrtc.nvrtcCreateProgram(file.read_bytes(), bytes(file), 0, [], [])
    except (ImportError, RuntimeError):
        raise ToolError(_MISSING) from None
    given = [f"-arch={arch.replace('sm', 'compute')}", "-G", "-default-device", f"-I{file.parent}", *options]
    given += [f"-I{folder}" for folder in nvidia.includes()]
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(given), [option.encode() for option in given])
        size, get = (
            (nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            if status
            else (nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        )
        data = bytearray(size(program)[1])
        get(program, data)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    text = data.rstrip(b"\0").decode(errors="replace")
    if status:
        raise ToolError(f"NVRTC cannot compile {file.name}: {process.Finished(1, '', text).last_words}")
    return text
