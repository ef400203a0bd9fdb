"""Find cargo-oxide, its back end and its toolchain, and name the cure for each way that they can be wrong."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from oxide_lsp.compile import toolchain
from oxide_lsp.errors import NotInstalledError, ToolError
from oxide_lsp.workspace import folders
from oxide_lsp.workspace.project import Project

_BACKEND = "librustc_codegen_cuda.so"
_BACKEND_CRATES = ("crates/rustc-codegen-cuda", "cuda-oxide/crates/rustc-codegen-cuda", "rustc-codegen-cuda")
_NOT_INSTALLED = "it is not installed. Follow cuda-oxide's installation guide, or set `compile.compiler` to `embedded`"
# What a failed build prints when the fault is in the set-up, and what to do about it.
_CURES = [
    (
        r"couldn't load codegen backend|only accepted on the nightly compiler|librustc_driver-\w+\.so",
        "its back end was built for another toolchain than this project's. Pin the toolchain that your "
        "cuda-oxide names in rust-toolchain.toml, then run `cargo oxide setup`",
    ),
    (
        r"No working llc|no runnable LLVM|requires LLVM \d+ or newer|"
        r"llc\S* failed[\s\S]*(?:expected |not a recognized)",
        "it needs `llc` from LLVM 21 or later. Run `rustup component add llvm-tools`, or install LLVM and set "
        "CUDA_OXIDE_LLC to its `llc`",
    ),
    (
        r"Unable to find libclang|'stddef\.h' file not found",
        "it needs libclang with its headers. Install it (`apt install clang libclang-dev`), or set LIBCLANG_PATH",
    ),
    (
        r"could not find cuda\.h|'cuda\.h' file not found|(?:cannot|unable to) find (?:library )?-lcuda\b",
        "it needs the CUDA toolkit. Install it from developer.nvidia.com/cuda-downloads, or set CUDA_TOOLKIT_PATH",
    ),
    (
        r"--frozen was|--offline was|offline mode|--locked was",
        "Cargo.lock is missing or out of date, or a dependency is not downloaded. Run `cargo fetch`",
    ),
]


@dataclass(frozen=True, slots=True)
class Installation:
    cargo: Path
    program: Path | None
    """cargo-oxide itself. A checkout of cuda-oxide may have only the back end."""
    backend: Path
    env: dict[str, str]
    """What every command of a build needs in its environment."""


def search_path() -> str:
    """PATH, and Cargo's own folder, which an editor's PATH may lack."""
    return os.pathsep.join([*os.get_exec_path(), str(folders.cargo_home() / "bin")])


def find(project: Project) -> Installation:
    """The cuda-oxide that builds a project. If something is missing, the error says how to get it."""
    search = search_path()
    program = shutil.which("cargo-oxide", path=search)
    backend = project.build.backend or built_backend(_possible_checkouts(project))
    if project.package is None:
        raise NotInstalledError("cargo-oxide needs a Cargo package, and this file is in none")
    if program is None and backend is None:
        raise NotInstalledError(_NOT_INSTALLED)
    channel = os.environ.get("RUSTUP_TOOLCHAIN") or toolchain.pinned_channel(project.folder)
    sysroot = toolchain.installed(channel) if channel else None
    if channel and sysroot is None:
        raise ToolError(f"the project's toolchain is not installed. Run `rustup toolchain install {channel}` in it")
    if backend is None or not backend.is_file():
        raise _not_built(backend, channel, sysroot)
    _check_revision(project, backend)
    cargo = shutil.which("cargo", path=search)
    if cargo is None:
        raise ToolError("cargo was not found. Install Rust from https://rustup.rs")
    env = _environment(project, backend, sysroot)
    return Installation(Path(cargo), Path(program) if program else None, backend, env)


def _environment(project: Project, backend: Path, sysroot: Path | None) -> dict[str, str]:
    env = {**project.build.env, "PATH": search_path(), "RUSTUP_AUTO_INSTALL": "0"}
    # With the back end named, cargo-oxide never clones or rebuilds it.
    env["CUDA_OXIDE_BACKEND"] = str(backend)
    # cuda-oxide may pin a stable Rust, which loads a back end and compiles `cuda-device` only with this.
    env["RUSTC_BOOTSTRAP"] = "1"
    if sysroot is not None:
        # Naming the toolchain keeps every rustup from installing it, or the components that the pin lists.
        env["RUSTUP_TOOLCHAIN"] = sysroot.name
    return env


def _not_built(backend: Path | None, channel: str | None, sysroot: Path | None) -> ToolError:
    subject = f"its back end, {backend}," if backend else "its back end"
    steps = "`cargo oxide setup`"
    if sysroot is not None and not any(sysroot.glob("lib/rustlib/*/lib/librustc_middle-*")):
        steps = f"`rustup component add rustc-dev rust-src --toolchain {channel}`, which it needs, and then {steps}"
    return ToolError(f"{subject} is not built. Run {steps}")


def _possible_checkouts(project: Project) -> list[Path]:
    """The project may be inside a checkout of cuda-oxide, or take its `cuda-device` from one."""
    device_folders = [origin.device.folder for origin in project.origins.values() if origin.device.folder]
    return [project.folder, *project.folder.parents, *(folder.parent for folder in device_folders[:1])]


def built_backend(checkouts: Iterable[Path]) -> Path | None:
    """In cargo-oxide's own order: what a checkout of cuda-oxide has built, then its cache."""
    candidates = []
    for checkout in checkouts:
        for crate in _BACKEND_CRATES:
            target = checkout / crate / "target"
            candidates += [*target.glob(f"*/debug/{_BACKEND}"), target / "debug" / _BACKEND]
    candidates.append(folders.cargo_home() / "cuda-oxide" / _BACKEND)
    return next((path for path in candidates if path.is_file()), None)


def _check_revision(project: Project, backend: Path) -> None:
    """Recent versions keep one back end, for the commit that the last project used."""
    record = backend.with_name("source-rev.txt")
    built = record.read_text(encoding="utf-8", errors="replace").strip() if record.is_file() else ""
    if not built:
        return
    for origin in project.origins.values():
        pin = origin.device.revision or ""
        if re.fullmatch(r"[0-9a-f]{7,}", pin) and not built.startswith(pin):
            raise ToolError(
                f"its back end is of commit {built[:7]}, and this project pins {pin[:7]}. Run `cargo oxide setup`"
            )


def cure(printed: str) -> str | None:
    """What to do about a failed build, if the fault is in the set-up."""
    return next((text for pattern, text in _CURES if re.search(pattern, printed)), None)
