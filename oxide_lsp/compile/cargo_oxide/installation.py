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


def search_path() -> str:
    return os.pathsep.join([*os.get_exec_path(), str(folders.cargo_home() / "bin")])


def find(project: Project) -> Installation:
    search = search_path()
    program = shutil.which("cargo-oxide", path=search)
    backend = project.build.backend or built_backend(_homes(project))
    if project.package is None:
        raise NotInstalledError("cargo-oxide needs a Cargo package, and this file is in none")
    if program is None and backend is None:
        raise NotInstalledError(_NOT_INSTALLED)
    # Naming the toolchain keeps every rustup from installing it, or the components that the pin lists.
    channel = os.environ.get("RUSTUP_TOOLCHAIN") or toolchain.pinned_channel(project.folder)
    sysroot = toolchain.installed(channel) if channel else None
    if channel and sysroot is None:
        raise ToolError(f"the project's toolchain is not installed. Run `rustup toolchain install {channel}` in it")
    if backend is None or not backend.is_file():
        lacks = sysroot is not None and not any(sysroot.glob("lib/rustlib/*/lib/librustc_middle-*"))
        first = f"`rustup component add rustc-dev rust-src --toolchain {channel}`, which it needs, and then " * lacks
        raise ToolError(
            f"its back end{f', {backend},' if backend else ''} is not built. Run {first}`cargo oxide setup`"
        )
    _check_revision(project, backend)
    cargo = shutil.which("cargo", path=search)
    if cargo is None:
        raise ToolError("cargo was not found. Install Rust from https://rustup.rs")
    # With the back end named, cargo-oxide never clones or rebuilds it.
    env = {**project.build.env, "RUSTUP_AUTO_INSTALL": "0", "CUDA_OXIDE_BACKEND": str(backend), "PATH": search}
    env |= {"RUSTUP_TOOLCHAIN": sysroot.name} if sysroot else {}
    return Installation(Path(cargo), Path(program) if program else None, backend, env)


def _homes(project: Project) -> list[Path]:
    origin = next((origin for origin in project.origins.values() if origin.device.folder), None)
    beside = [origin.device.folder.parent] if origin and origin.device.folder else []
    return [project.folder, *project.folder.parents, *beside]


def built_backend(homes: Iterable[Path]) -> Path | None:
    """In cargo-oxide's own order: what a checkout of cuda-oxide has built, then its cache."""
    crates = (home / name for home in homes for name in _BACKEND_CRATES if (home / name).is_dir())
    built = [path for c in crates for path in (*c.glob(f"target/*/debug/{_BACKEND}"), c / "target/debug" / _BACKEND)]
    return next((path for path in (*built, folders.cargo_home() / "cuda-oxide" / _BACKEND) if path.is_file()), None)


def _check_revision(project: Project, backend: Path) -> None:
    """Recent versions keep one back end, for the commit that the last project used."""
    record = backend.with_name("source-rev.txt")
    built = record.read_text(encoding="utf-8", errors="replace").strip() if record.is_file() else ""
    pins = {origin.device.revision for origin in project.origins.values()}
    for pin in (pin for pin in pins if built and pin and re.fullmatch(r"[0-9a-f]{7,}", pin)):
        if not built.startswith(pin):
            raise ToolError(
                f"its back end is of commit {built[:7]}, and this project pins {pin[:7]}. Run `cargo oxide setup`"
            )


def cure(printed: str) -> str | None:
    return next((text for pattern, text in _CURES if re.search(pattern, printed)), None)
