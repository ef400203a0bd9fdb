"""Look for each prerequisite."""

import asyncio
import ctypes.util
import logging
import os
import re
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from oxide_analyzers.ptx import architecture
from oxide_lsp.compile import nvidia, toolchain
from oxide_lsp.compile.cargo_oxide import installation
from oxide_lsp.compile.cuda_cpp import compilers
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.doctor.report import DoctorReport, Prerequisite, PrerequisiteStatus
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import profiler, sanitizer
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.workers import process
from oxide_lsp.workspace import build_config, folders
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30.0
_OLDEST_CUDA = (12, 0)
_OLDEST_LLVM = 21
# Distributions install llc under names such as these. The newest is tried first.
_LLC_NAMES = (*(f"llc-{major}" for major in reversed(range(_OLDEST_LLVM, _OLDEST_LLVM + 10))), "llc")
# What cuda-oxide needs of a Rust toolchain, each with a file that shows it to be installed.
_RUSTUP_COMPONENTS = {"rustc-dev": "lib/rustlib/*/lib/librustc_middle-*", "rust-src": "lib/rustlib/src/rust"}
_TOOLKIT_VERSION = r"V(\d[.\d]+)"

_INSTALL_RUST = "rustup toolchain install stable  # rustup is at https://rustup.rs"
_INSTALL_TOOLKIT = (
    "sudo apt install cuda-toolkit  # from NVIDIA's repository: https://developer.nvidia.com/cuda-downloads"
)
_INSTALL_DRIVER = "sudo ubuntu-drivers install  # elsewhere: https://www.nvidia.com/drivers"
_LIST_GPUS = "nvidia-smi  # it must list one, and CUDA_VISIBLE_DEVICES must not hide it"
_PIN_TOOLCHAIN = "cargo oxide new NAME  # and copy its rust-toolchain.toml"
_CARGO_OXIDE_SOURCE = "https://github.com/NVIDIA/cuda-rust.git"


async def examine(executors: ExecutorPool, folder: Path, settings: Settings) -> DoctorReport:
    """It runs the programs that the folder's configuration names, so the folder must be trusted."""
    checks = _Examination(executors, folder, settings).checks()
    statuses = await asyncio.gather(*(_status_of(check) for check in checks.values()))
    return DoctorReport(dict(zip(checks, statuses, strict=True)))


class _PrerequisiteCheck(NamedTuple):
    find: Callable[[], Awaitable[str]]
    """Describes what it found, or raises `ToolError`."""
    fix: str


class _SpecificFixError(ToolError):
    """A failure that has a better fix than its check's usual one."""

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


async def _status_of(check: _PrerequisiteCheck) -> PrerequisiteStatus:
    try:
        return PrerequisiteStatus(is_met=True, detail=await check.find())
    except _SpecificFixError as error:
        return PrerequisiteStatus(is_met=False, detail=str(error), fix=error.fix)
    except ToolError as error:
        return PrerequisiteStatus(is_met=False, detail=str(error), fix=check.fix)
    except Exception as error:  # a broken library may raise anything as it loads, and must not end the other checks
        log.debug("a check of the doctor failed", exc_info=True)
        return PrerequisiteStatus(is_met=False, detail=f"it does not work ({error})", fix=check.fix)


@dataclass(frozen=True, slots=True)
class _InstalledProgram:
    path: str | Path
    version: str

    def __str__(self) -> str:
        return f"{self.version}, at {self.path}"


async def _ask_version(program: str | Path | None, pattern: str) -> _InstalledProgram:
    """The version is the first group of `pattern`, in what `--version` prints."""
    if program is None:
        raise ToolError("not found")
    finished = await process.run([program, "--version"], timeout=_TIMEOUT_SECONDS, cwd=folders.cache())
    version = re.search(pattern, finished.stdout)
    if finished.status != 0 or version is None:
        raise ToolError(f"{program} does not work ({finished.error_summary})")
    return _InstalledProgram(program, version[1])


def _required(location: str | Path | None) -> str:
    if location is None:
        raise ToolError("not found")
    return str(location)


class _Examination:
    """The checks, for the toolchain and the settings of one folder."""

    def __init__(self, executors: ExecutorPool, folder: Path, settings: Settings) -> None:
        self._executors = executors
        self._folder = folder
        self._settings = settings
        self._build_config = build_config.read(folder, Files())
        self._pinned_channel = toolchain.pinned_channel(folder)
        self._channel = os.environ.get("RUSTUP_TOOLCHAIN") or self._pinned_channel
        self._sysroot = toolchain.installed(self._channel) if self._channel else None

    def checks(self) -> dict[Prerequisite, _PrerequisiteCheck]:
        channel = self._pinned_channel
        install_cargo_oxide = f"cargo +{channel or 'nightly'} install --git {_CARGO_OXIDE_SOURCE} cargo-oxide"
        install_llc = "rustup component add llvm-tools"
        if channel:
            install_llc += f" --toolchain {channel}"
        return {
            Prerequisite.RUSTC: _PrerequisiteCheck(self._rustc, _INSTALL_RUST),
            Prerequisite.PTXAS: _PrerequisiteCheck(self._ptxas, "pip install nvidia-cuda-nvcc-cu12"),
            Prerequisite.LIBNVVM: _PrerequisiteCheck(self._libnvvm, _INSTALL_TOOLKIT),
            Prerequisite.NVCC: _PrerequisiteCheck(self._nvcc, _INSTALL_TOOLKIT),
            Prerequisite.NVCC_OR_NVRTC: _PrerequisiteCheck(self._cpp_compiler, compilers.INSTALL),
            Prerequisite.DRIVER: _PrerequisiteCheck(self._driver, _INSTALL_DRIVER),
            Prerequisite.GPU: _PrerequisiteCheck(self._gpu, _LIST_GPUS),
            Prerequisite.CUDA_GDB: _PrerequisiteCheck(self._cuda_gdb, _INSTALL_TOOLKIT),
            Prerequisite.SANITIZER: _PrerequisiteCheck(self._sanitizer, _INSTALL_TOOLKIT),
            Prerequisite.PROFILER: _PrerequisiteCheck(self._profiler, _INSTALL_TOOLKIT),
            Prerequisite.PINNED_TOOLCHAIN: _PrerequisiteCheck(self._pinned_toolchain, _PIN_TOOLCHAIN),
            Prerequisite.CARGO_OXIDE: _PrerequisiteCheck(self._cargo_oxide, install_cargo_oxide),
            Prerequisite.BACK_END: _PrerequisiteCheck(self._back_end, "cargo oxide setup"),
            Prerequisite.LLC: _PrerequisiteCheck(self._llc, install_llc),
            Prerequisite.LIBCLANG: _PrerequisiteCheck(self._libclang, "sudo apt install clang libclang-dev"),
            Prerequisite.TOOLKIT: _PrerequisiteCheck(self._toolkit, _INSTALL_TOOLKIT),
        }

    # Rust and cuda-oxide

    async def _rustc(self) -> str:
        candidate = toolchain.candidate(self._settings.compile.rustc, self._folder)
        identified = await toolchain.identify(candidate, _TIMEOUT_SECONDS)
        return f"{identified.release} with LLVM {identified.llvm}, at {identified.rustc}"

    async def _pinned_toolchain(self) -> str:
        channel = self._channel
        if channel is None:
            raise ToolError("no rust-toolchain.toml at or above this folder names a nightly")
        if self._sysroot is None:
            fix = f"rustup toolchain install {channel} -c rustc-dev,rust-src,llvm-tools"
            raise _SpecificFixError(f"{channel} is not installed", fix)
        missing = [name for name, file in _RUSTUP_COMPONENTS.items() if not any(self._sysroot.glob(file))]
        if missing:
            fix = f"rustup component add {' '.join(missing)} --toolchain {channel}"
            raise _SpecificFixError(f"{channel} lacks {' and '.join(missing)}", fix)
        return f"{channel}, with {' and '.join(_RUSTUP_COMPONENTS)}"

    async def _cargo_oxide(self) -> str:
        return _required(shutil.which("cargo-oxide", path=installation.search_path()))

    async def _back_end(self) -> str:
        library = self._build_config.backend or installation.built_backend([self._folder, *self._folder.parents])
        if library is None or not library.is_file():
            raise ToolError("not built")
        return str(library)

    async def _llc(self) -> str:
        candidates: list[str | Path | None] = [self._build_config.env.get("CUDA_OXIDE_LLC")]
        if self._sysroot:
            candidates += self._sysroot.glob("lib/rustlib/*/bin/llc")
        candidates += [shutil.which(name) for name in _LLC_NAMES]
        llc = await _ask_version(next(filter(None, candidates), None), r"LLVM version (\d+[.\d]*)")
        major, _, _ = llc.version.partition(".")
        if int(major) < _OLDEST_LLVM:
            raise ToolError(f"{llc}, is older than LLVM {_OLDEST_LLVM}")
        return str(llc)

    async def _libclang(self) -> str:
        """bindgen needs it, to read the CUDA headers. libclang-cpp is another library."""
        if given := os.environ.get("LIBCLANG_PATH"):
            locations = [Path(given)]
        else:
            locations = list(Path("/usr/lib").glob("llvm-*/lib"))
        for location in locations:
            libraries = [location] if location.is_file() else location.glob("libclang[.-]*so*")
            for library in libraries:
                if "cpp" not in library.name:
                    return str(library)
        return _required(ctypes.util.find_library("clang"))

    # The CUDA toolkit

    async def _toolkit(self) -> str:
        root = nvidia.toolkit()
        if root is None:
            raise ToolError("no cuda.h was found; set CUDA_TOOLKIT_PATH if it is installed")
        return str(root)

    async def _ptxas(self) -> str:
        return str(await _ask_version(nvidia.program("ptxas"), _TOOLKIT_VERSION))

    async def _libnvvm(self) -> str:
        return _required(nvidia.libnvvm())

    async def _nvcc(self) -> str:
        return str(await _ask_version(nvidia.program(compilers.NVCC), _TOOLKIT_VERSION))

    async def _cpp_compiler(self) -> str:
        if compilers.compiler() == compilers.NVCC:
            return compilers.NVCC
        version = await asyncio.to_thread(compilers.nvrtc_version)
        return f"NVRTC {version}, which cannot read host headers; nvcc can"

    async def _cuda_gdb(self) -> str:
        gdb = await cuda_gdb.probe(self._settings.debug.gdb)
        detail = str(await _ask_version(gdb.path, r"(?m)^NVIDIA.*?(\d[.\d]+)"))
        if not gdb.has_python:
            detail += "; it has no Python, so it works only in a terminal"
        return detail

    async def _sanitizer(self) -> str:
        return str(await _ask_version(sanitizer.locate(), r"Version (\S+)"))

    async def _profiler(self) -> str:
        detail = str(await _ask_version(profiler.locate(), r"Version (\S+)"))
        if profiler.are_counters_restricted():
            raise _SpecificFixError(f"{detail}; the driver lets only root read its counters", profiler.OPEN_COUNTERS)
        return detail

    # The GPU

    async def _driver(self) -> str:
        gpu = await self._executors.gpu(0)
        version = gpu.device.cuda_version
        if version < _OLDEST_CUDA:
            raise ToolError(f"it supports CUDA {_dotted(version)}, and {_dotted(_OLDEST_CUDA)} is needed")
        return f"CUDA {_dotted(version)}, which accepts PTX up to {architecture.newest_ptx(version)}"

    async def _gpu(self) -> str:
        gpu = await self._executors.gpu(self._settings.run.device)
        device = gpu.device
        detail = f"{device.name}, sm_{device.compute_capability}"
        if device.count > 1:
            detail += f" (number {device.index} of {device.count})"
        return detail


def _dotted(version: tuple[int, int]) -> str:
    major, minor = version
    return f"{major}.{minor}"
