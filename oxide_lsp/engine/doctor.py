"""What is installed, which of our features that allows, and the command that fills each gap."""

import asyncio
import ctypes.util
import os
import re
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from oxide_analyzers.ptx import architecture
from oxide_lsp.compile import cuda, nvidia, toolchain
from oxide_lsp.compile.cargo_oxide import installation
from oxide_lsp.debug import cuda_gdb
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import sanitizer
from oxide_lsp.workers import process
from oxide_lsp.workspace import build_config, folders
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.settings import Settings

_SECONDS = 30.0
_OLDEST_LLC = 21
_COMPONENTS = {"rustc-dev": "lib/rustlib/*/lib/librustc_middle-*", "rust-src": "lib/rustlib/src/rust"}
_TOOLKIT = "sudo apt install cuda-toolkit  # from NVIDIA's repository: https://developer.nvidia.com/cuda-downloads"
_DRIVER = "sudo ubuntu-drivers install  # elsewhere: https://www.nvidia.com/drivers"
_FEATURES = {
    "Diagnostics and quick fixes": (),
    "Compiler errors and PTX": ("rustc",),
    "Registers and occupancy": ("rustc", "ptxas"),
    "Proofs": ("rustc",),
    "Run on the CPU": ("rustc",),
    "Run on the GPU": ("rustc", "driver", "GPU"),
    "Sanitize": ("rustc", "ptxas", "GPU", "compute-sanitizer"),
    "Debug": ("rustc", "ptxas", "GPU", "cuda-gdb"),
    "Rust-CUDA kernels, by the preview": ("rustc",),
    "CUDA C++ kernels of baracuda-forge": ("nvcc or NVRTC",),
    "Build with cargo-oxide": ("pinned toolchain", "cargo-oxide", "back end", "llc", "libclang", "CUDA toolkit"),
    "Your own build with Rust-CUDA": ("pinned toolchain", "CUDA toolkit", "libNVVM"),
    "Your own build with baracuda-forge": ("nvcc",),
}


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str
    fix: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    checks: list[Check]

    @property
    def gaps(self) -> dict[str, list[str]]:
        """What each feature lacks."""
        failed = {check.name for check in self.checks if not check.ok}
        return {feature: [name for name in needs if name in failed] for feature, needs in _FEATURES.items()}

    def as_json(self) -> dict[str, Any]:
        features = [{"name": name, "works": not lacks, "lacks": lacks} for name, lacks in self.gaps.items()]
        return {"features": features, "checks": [asdict(check) for check in self.checks]}

    def as_text(self) -> str:
        lines = ["Features"]
        lines += [
            f"  {'no ' if lacks else 'yes'}  {name}" + f" (needs {', '.join(lacks)})" * bool(lacks)
            for name, lacks in self.gaps.items()
        ]
        lines += ["", "Tools"]
        for check in self.checks:
            lines.append(f"  {'yes' if check.ok else 'no '}  {check.name}: {check.detail}")
            lines += [f"       fix: {check.fix}"] * bool(check.fix)
        return "\n".join(lines)


class _GapError(ToolError):
    """Its fix is not the check's usual one."""

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.fix = fix


async def _version(program: str | Path | None, pattern: str, *options: str) -> str:
    if program is None:
        raise ToolError("not found")
    done = await process.run([program, *options, "--version"], timeout=_SECONDS, cwd=folders.cache())
    if done.status != 0 or (found := re.search(pattern, done.stdout)) is None:
        raise ToolError(f"{program} does not work ({done.last_words})")
    return f"{found[1]}, at {program}"


class _Doctor:
    def __init__(self, tools: Tools, folder: Path, settings: Settings) -> None:
        self._tools, self._folder, self._settings = tools, folder, settings
        self._build = build_config.read(folder, Files())
        self._channel = os.environ.get("RUSTUP_TOOLCHAIN") or toolchain.pinned_channel(folder)
        self._sysroot = toolchain.installed(self._channel) if self._channel else None

    async def rustc(self) -> str:
        found = await toolchain.identify(toolchain.candidate(self._settings.compile.rustc, self._folder), _SECONDS)
        return f"{found.release} with LLVM {found.llvm}, at {found.rustc}"

    async def pinned(self) -> str:
        if self._channel is None:
            raise ToolError("no rust-toolchain.toml at or above this folder names a nightly")
        if self._sysroot is None:
            raise _GapError(
                f"{self._channel} is not installed",
                f"rustup toolchain install {self._channel} -c rustc-dev,rust-src,llvm-tools",
            )
        if missing := [name for name, files in _COMPONENTS.items() if not any(self._sysroot.glob(files))]:
            raise _GapError(
                f"{self._channel} lacks {' and '.join(missing)}",
                f"rustup component add {' '.join(missing)} --toolchain {self._channel}",
            )
        return f"{self._channel}, with {' and '.join(_COMPONENTS)}"

    async def cargo_oxide(self) -> str:
        if (found := shutil.which("cargo-oxide", path=installation.search_path())) is None:
            raise ToolError("not found")
        return found

    async def back_end(self) -> str:
        found = self._build.backend or installation.built_backend([self._folder, *self._folder.parents])
        if found is None or not found.is_file():
            raise ToolError("not built")
        return str(found)

    async def llc(self) -> str:
        own = self._sysroot.glob("lib/rustlib/*/bin/llc") if self._sysroot else ()
        names = (f"llc-{major}" for major in range(_OLDEST_LLC + 9, _OLDEST_LLC - 1, -1))
        found = (self._build.env.get("CUDA_OXIDE_LLC"), *own, *map(shutil.which, (*names, "llc")))
        detail = await _version(next(filter(None, found), None), r"LLVM version (\d+[.\d]*)")
        if int(detail.partition(".")[0]) < _OLDEST_LLC:
            raise ToolError(f"{detail}, is older than LLVM {_OLDEST_LLC}")
        return detail

    async def libclang(self) -> str:
        places = [Path(given)] if (given := os.environ.get("LIBCLANG_PATH")) else Path("/usr/lib").glob("llvm-*/lib")
        files = (file for place in places for file in ([place] if place.is_file() else place.glob("libclang[.-]*so*")))
        found = next((file for file in files if "cpp" not in file.name), None)
        if (name := str(found) if found else ctypes.util.find_library("clang")) is None:
            raise ToolError("not found")
        return name

    async def toolkit(self) -> str:
        if (found := nvidia.toolkit()) is None:
            raise ToolError("no cuda.h was found; set CUDA_TOOLKIT_PATH if it is installed")
        return str(found)

    async def ptxas(self) -> str:
        return await _version(nvidia.program("ptxas"), r"V(\d[.\d]+)")

    async def nvvm(self) -> str:
        if (found := nvidia.libnvvm()) is None:
            raise ToolError("not found")
        return str(found)

    async def nvcc(self) -> str:
        return await _version(nvidia.program(cuda.NVCC), r"V(\d[.\d]+)")

    async def cpp(self) -> str:
        if cuda.compiler() == cuda.NVCC:
            return cuda.NVCC
        return f"NVRTC {await asyncio.to_thread(cuda.nvrtc_version)}, which cannot read host headers; nvcc can"

    async def driver(self) -> str:
        version = (await self._tools.runner.device("gpu", 0)).cuda
        if version < (12, 0):
            raise ToolError("it supports CUDA {}.{}, and 12.0 is needed".format(*version))
        return "CUDA {}.{}, which accepts PTX up to {}".format(*version, architecture.newest_ptx(version))

    async def gpu(self) -> str:
        found = await self._tools.runner.device("gpu", self._settings.run.device)
        return f"{found.name}, sm_{found.capability}" + f" (number {found.index} of {found.count})" * (found.count > 1)

    async def gdb(self) -> str:
        found = await cuda_gdb.find(self._settings.debug.gdb)
        limit = "" if found.has_python else "; it has no Python, so it works only in a terminal"
        return await _version(found.path, r"(?m)^NVIDIA.*?(\d[.\d]+)") + limit

    async def sanitizer(self) -> str:
        return await _version(sanitizer.find(), r"Version (\S+)")


async def _checked(name: str, check: Callable[[], Awaitable[str]], fix: str) -> Check:
    try:
        return Check(name, True, await check())
    except ToolError as error:
        return Check(
            name, False, re.split(r"\. (?=[A-Z])", str(error))[0], error.fix if isinstance(error, _GapError) else fix
        )


async def examine(tools: Tools, folder: Path, settings: Settings) -> Diagnosis:
    """It runs the programs that the folder's configuration names, so the folder must be trusted."""
    doctor, channel = _Doctor(tools, folder, settings), toolchain.pinned_channel(folder)
    checks = [
        ("rustc", doctor.rustc, "rustup toolchain install stable  # rustup is at https://rustup.rs"),
        ("ptxas", doctor.ptxas, "pip install nvidia-cuda-nvcc-cu12"),
        ("libNVVM", doctor.nvvm, _TOOLKIT),
        ("nvcc", doctor.nvcc, _TOOLKIT),
        ("nvcc or NVRTC", doctor.cpp, cuda.INSTALL),
        ("driver", doctor.driver, _DRIVER),
        ("GPU", doctor.gpu, "nvidia-smi  # it must list one, and CUDA_VISIBLE_DEVICES must not hide it"),
        ("cuda-gdb", doctor.gdb, _TOOLKIT),
        ("compute-sanitizer", doctor.sanitizer, _TOOLKIT),
        ("pinned toolchain", doctor.pinned, "cargo oxide new NAME  # and copy its rust-toolchain.toml"),
        (
            "cargo-oxide",
            doctor.cargo_oxide,
            f"cargo +{channel or 'nightly'} install --git https://github.com/NVIDIA/cuda-rust.git cargo-oxide",
        ),
        ("back end", doctor.back_end, "cargo oxide setup"),
        ("llc", doctor.llc, "rustup component add llvm-tools" + f" --toolchain {channel}" * bool(channel)),
        ("libclang", doctor.libclang, "sudo apt install clang libclang-dev"),
        ("CUDA toolkit", doctor.toolkit, _TOOLKIT),
    ]
    return Diagnosis(list(await asyncio.gather(*(_checked(*check) for check in checks))))
