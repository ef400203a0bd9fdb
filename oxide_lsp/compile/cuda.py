"""CUDA C++ to PTX: through nvcc, or else NVRTC."""

import contextlib
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.syntax import cpp
from oxide_analyzers.text import Source
from oxide_lsp.compile import nvidia
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.worker import Worker

NVCC, NVRTC = "nvcc", "NVRTC"
INSTALL = f"{sys.executable} -m pip install nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12"
_MISSING = f"CUDA C++ needs nvcc or NVRTC; install the CUDA toolkit, or run `{INSTALL}`"
_FOR_NVRTC = ("-I", "-D", "-U", "-G", "-lineinfo", "-std", "--std", "--use_fast_math", "--fmad", "--pre-include")
_OUTPUTS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code")
_HEADERS = Path(__file__).with_name("nvrtc.cuh").read_bytes()
_C_LIBRARY = ("stdint", "stddef", "stdio", "stdlib", "string", "math", "float", "assert")
_STANDARD = ["cuda.h", "cuda_runtime.h", *(form.format(name) for name in _C_LIBRARY for form in ("{}.h", "c{}"))]


class RejectedError(ToolError):
    def __init__(self, message: str, printed: str = "") -> None:
        super().__init__(message, printed)
        self.printed = printed

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, slots=True)
class Job:
    source: Source
    arch: str
    options: tuple[str, ...]
    folder: Path | None = None
    """Where relative paths in the options start."""

    def rejected(self, compiler: str, printed: str) -> RejectedError:
        said = process.Finished(1, "", printed).last_words
        return RejectedError(f"{compiler} cannot compile {Path(self.source.path).name}: {said}", printed)


def compiler() -> str:
    return NVCC if nvidia.program(NVCC) else NVRTC


async def to_ptx(job: Job, worker: Worker, timeout: float) -> str:
    """The text need not be saved. Nothing is written beside it."""
    if (nvcc := nvidia.program(NVCC)) is None:
        return await worker.insist(timeout, with_nvrtc, job)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch:
        copy, made = Path(scratch, "kernel.cu"), Path(scratch, "kernel.ptx")
        copy.write_bytes(f"#line 1 {json.dumps(job.source.path, ensure_ascii=False)}\n".encode() + job.source.data)
        Path(scratch, "beside").symlink_to(home := Path(job.source.path).parent)  # nvcc gives its arguments to a shell
        options = [one for before, one in zip(("", *job.options), job.options, strict=False) if before not in _OUTPUTS]
        options = [one for one in options if not one.startswith(_OUTPUTS)]
        command: list[str | Path] = [
            nvcc,
            "-ptx",
            f"-arch={job.arch}",
            f"-I{scratch}/beside",
            *options,
            copy,
            "-o",
            made,
        ]
        done = await process.run(command, timeout=timeout, cwd=job.folder)
        if done.status != 0:
            raise job.rejected(NVCC, (done.stderr or done.stdout).replace(f"{scratch}/beside", str(home)))
        return made.read_text(encoding="utf-8", errors="replace")


def _device_view(source: Source) -> bytes:
    """NVRTC takes no host code, so that is blanked. Lines stay where they are."""
    data = bytearray(source.data)
    for node in filter(cpp.is_host, cpp.functions(source)):
        whole = (
            node.parent
            if node.parent and node.parent.type in ("template_declaration", "linkage_specification")
            else node
        )
        data[whole.start_byte : whole.end_byte] = bytes(
            b if b == 10 else 32 for b in data[whole.start_byte : whole.end_byte]
        )
    return bytes(data)


def nvrtc_version() -> str:
    try:
        from cuda.bindings import nvrtc

        return "{}.{}".format(*nvrtc.nvrtcVersion()[1:])
    except (ImportError, RuntimeError):
        raise ToolError(_MISSING) from None


def with_nvrtc(job: Job) -> str:
    nvrtc_version()
    from cuda.bindings import nvrtc

    names, file = [name.encode() for name in (*_STANDARD, "oxide-lsp.cuh")], Path(job.source.path)
    texts = [b""] * len(_STANDARD) + [_HEADERS]
    _, program = nvrtc.nvrtcCreateProgram(_device_view(job.source), bytes(file), len(names), texts, names)
    given = [f"-arch={job.arch.replace('sm', 'compute')}", "-default-device", "--pre-include=oxide-lsp.cuh"]
    given += [f"-I{file.parent}", *(one for one in job.options if one.startswith(_FOR_NVRTC))]
    given += [f"-I{folder}" for folder in nvidia.includes()]
    try:
        with contextlib.chdir(job.folder or "."):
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
        raise job.rejected(NVRTC, text)
    return text
