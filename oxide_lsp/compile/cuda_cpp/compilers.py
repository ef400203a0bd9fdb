"""CUDA C++ to PTX: through nvcc, or else NVRTC."""

import asyncio
import contextlib
import re
import sys
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from oxide_analyzers.syntax import cpp_tree
from oxide_analyzers.syntax.parse import RefusedError
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.cuda_cpp import symbols
from oxide_lsp.compile.cuda_cpp.staging import CudaJob, Stage
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace import cuda_headers
from oxide_lsp.workspace.questions import CudaQuestion

NVCC, NVRTC = "nvcc", "NVRTC"
INSTALL = f"{sys.executable} -m pip install nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12"

_MISSING = f"CUDA C++ needs nvcc or NVRTC; install the CUDA toolkit, or run `{INSTALL}`"
_FLAGS_OF_NVRTC = ("-I", "-D", "-U", "-G", "-lineinfo", "-std", "--std", "--use_fast_math", "--fmad", "--pre-include")
_TARGET_FLAGS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code")
# They only make nvcc accept more, so they do no harm where the real flags are not known.
_PERMISSIVE_FLAGS = ("--expt-relaxed-constexpr", "--expt-extended-lambda")
# baracuda-forge's default. CUDA 11 lacks it, and then gets the one before.
_FORGE_STANDARD, _OLDER_STANDARD = "-std=c++20", "-std=c++17"

_FOLDERS_OF_PLACE = re.compile(r"^\S[^\n]*?/(?=[^/\n]*(?:\(\d+\)|:\d+): )", re.MULTILINE)

_PRELUDE = "oxide-lsp.cuh"
_C_LIBRARY = ("stdint", "stddef", "stdio", "stdlib", "string", "math", "float", "assert")
_EMPTY_HEADERS = (
    "cuda.h",
    "cuda_runtime.h",
    *(f"{name}.h" for name in _C_LIBRARY),
    *(f"c{name}" for name in _C_LIBRARY),
)


class CudaRejectedError(ToolError):
    """The compiler has found fault with the text."""

    def __init__(self, message: str, printed: str = "") -> None:
        super().__init__(message, printed)
        self.printed = printed

    def __str__(self) -> str:
        return str(self.args[0])


def compiler() -> str:
    return NVCC if nvidia.program(NVCC) else NVRTC


def job_of(question: CudaQuestion, arch: str, *options: str) -> CudaJob:
    """The compilation of a project's file, with some more options."""
    build = question.build
    _, flags = cuda_headers.split_flags(build)
    if build.is_by_forge and not any(flag.startswith(("-std", "--std")) for flag in flags):
        flags.append(_FORGE_STANDARD)
    if not build.is_exact:
        flags += _PERMISSIVE_FLAGS
    headers = question.headers
    return CudaJob(question.source, arch, (*flags, *options), build.folder, headers.folders, headers.sources)


async def to_ptx(job: CudaJob, worker: Worker, timeout: float) -> str:
    """`worker` runs NVRTC, if that is needed."""
    nvcc = nvidia.program(NVCC)
    if nvcc is None:
        return await worker.call_with_retries(timeout, with_nvrtc, job)
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-", ignore_cleanup_errors=True) as scratch:
        stage = await asyncio.to_thread(Stage, Path(scratch), job)
        output = Path(scratch, "kernel.ptx")
        command = [str(nvcc), "-ptx", f"-arch={job.arch}", *_nvcc_options(job, stage), str(stage.file), f"-o={output}"]
        finished = await process.run(command, timeout=timeout, cwd=job.folder)
        if "'c++20' is not defined" in finished.stderr:
            command = [_OLDER_STANDARD if word == _FORGE_STANDARD else word for word in command]
            finished = await process.run(command, timeout=timeout, cwd=job.folder)
        if finished.status != 0:
            raise _rejection(NVCC, job, stage.with_real_paths(finished.stderr or finished.stdout))
        return await asyncio.to_thread(_finished, output.read_bytes(), stage)


def _nvcc_options(job: CudaJob, stage: Stage) -> list[str]:
    """Only a quoted `#include` may find a file beside the source. MSVC has no flag for that."""
    beside = "-I" if sys.platform == "win32" else "-Xcompiler=-iquote"
    options = [f"{beside}{folder}" for folder in stage.folders_beside]
    options += [f"-I{folder}" for folder in stage.include_folders]
    return options + _without_targets(job.options)


def _without_targets(options: Sequence[str]) -> list[str]:
    """PTX is made for one architecture, which we choose."""
    kept = []
    words = iter(options)
    for word in words:
        if word in _TARGET_FLAGS:
            next(words, None)
        elif not word.startswith(_TARGET_FLAGS):
            kept.append(word)
    return kept


def _finished(ptx: bytes, stage: Stage) -> str:
    """With nothing left in it that depends on the scratch folder."""
    return symbols.with_stable_names(stage.with_real_line_tables(ptx.decode(errors="replace")))


def _rejection(compiler_name: str, job: CudaJob, printed: str) -> CudaRejectedError:
    reason = process.Finished(1, "", _FOLDERS_OF_PLACE.sub("", printed)).error_summary
    return CudaRejectedError(f"{compiler_name} cannot compile {Path(job.source.path).name}: {reason}", printed)


# NVRTC


def nvrtc_version() -> str:
    try:
        from cuda.bindings import nvrtc

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        raise ToolError(_MISSING) from None
    return f"{major}.{minor}"


def with_nvrtc(job: CudaJob) -> str:
    """It may abort or hang, so a worker runs this."""
    nvrtc_version()
    with tempfile.TemporaryDirectory(prefix="oxide-lsp-") as scratch, contextlib.chdir(job.folder or "."):
        stage = Stage(Path(scratch), job, _device_code)
        folders = [*stage.folders_beside, *stage.include_folders]
        options = [f"-arch={job.arch.replace('sm', 'compute')}", "-default-device", f"--pre-include={_PRELUDE}"]
        options += [f"-I{folder}" for folder in folders]
        options += [option for option in job.options if option.startswith(_FLAGS_OF_NVRTC)]
        options += [f"-I{folder}" for folder in nvidia.includes()]
        has_succeeded, output = _run_nvrtc(stage.file, options)
        if not has_succeeded:
            raise _rejection(NVRTC, job, stage.with_real_paths(output.decode(errors="replace")))
        return _finished(output, stage)


@lru_cache(maxsize=1024)
def _device_code(text: bytes) -> bytes:
    """NVRTC takes no host code."""
    try:
        return cpp_tree.without_host_functions(text)
    except RefusedError:
        return text


def _run_nvrtc(file: Path, options: Sequence[str]) -> tuple[bool, bytes]:
    """Whether it has succeeded, and the PTX or else the log."""
    from cuda.bindings import nvrtc

    headers = dict.fromkeys(_EMPTY_HEADERS, b"") | {_PRELUDE: Path(__file__).with_name("nvrtc.cuh").read_bytes()}
    names = [name.encode() for name in headers]
    _, program = nvrtc.nvrtcCreateProgram(file.read_bytes(), bytes(file), len(names), list(headers.values()), names)
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if status:
            output = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, output)
        else:
            output = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
            nvrtc.nvrtcGetPTX(program, output)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return not status, bytes(output.rstrip(b"\0"))
