"""Have Cargo build the project's `cuda-device`, and the other outside crates that its kernels need."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from oxide_analyzers.syntax.conditions import Option
from oxide_lsp.compile.cargo import shadow
from oxide_lsp.compile.cargo.shadow import Artifact, ShadowBuild, ShadowPackage
from oxide_lsp.compile.embedded import library
from oxide_lsp.compile.embedded.library import COMMON_FLAGS, INLINED, Library
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.workspace.cargo import MANIFEST, Dependency
from oxide_lsp.workspace.device_crate import PACKAGE
from oxide_lsp.workspace.manifests import CRATES_IO
from oxide_lsp.workspace.project import Project

_DEVICE_KEY = "cuda_device"
_RAW_STUBS = "cuda_intrinsics"
_RENAMED_STUB = re.compile(r"\buse [\w:]*::(i\d{4}) as (\w+);")
# Lowering reads these crates' IR, and must see the calls into them that cuda-oxide replaces.
_FLAGS = ["--emit=llvm-ir", "-Cno-prepopulate-passes", "-Zcross-crate-inline-threshold=never"]


@dataclass(frozen=True, slots=True)
class LinkPlan:
    """What to have Cargo build."""

    shadow: ShadowPackage
    device: Path | None
    """The folder of the project's own `cuda-device`."""
    dependencies: tuple[Dependency, ...]


def plan(project: Project, dependencies: Sequence[Dependency], device: Path | None) -> LinkPlan:
    entries = {f"d{index}": shadow.manifest_entry(dependency) for index, dependency in enumerate(dependencies)}
    patches = shadow.patch_tables(project.patches) if dependencies else {}
    profile: dict[str, Any] = {
        "codegen-units": 1,
        "rustflags": [*_FLAGS, *_cfg_flags(project.options if dependencies else ())],
        "build-override": {"opt-level": 0, "debug": False, "rustflags": []},
    }
    if device is not None:
        entries[_DEVICE_KEY] = {"package": PACKAGE, "path": str(device)}
        profile["package"] = {PACKAGE: {"rustflags": [INLINED]}}
        for source in _sources_of_device(project) if dependencies else ():
            patches.setdefault(source, {})[PACKAGE] = {"path": str(device)}  # other crates must get this same copy
    manifest = {
        "cargo-features": ["profile-rustflags"],
        "package": {"name": "oxide-lsp-preview", "version": "0.0.0", "edition": "2021"},
        "lib": {"path": "lib.rs"},
        "dependencies": entries,
        "workspace": {},
        "patch": patches,
        "profile": {"release": profile},
    }
    workspace = project.package.workspace if project.package else None
    stamps = shadow.stamps_of(dependencies, workspace) if dependencies else ()
    files = ((MANIFEST, tomlkit.dumps(manifest)), ("lib.rs", ""))
    return LinkPlan(ShadowPackage(files, workspace, stamps), device, tuple(dependencies))


async def build(toolchain: Toolchain, wanted: LinkPlan, timeout: float) -> Library:
    folder = library.folder_for(toolchain, str(wanted.device))
    built = await shadow.build(toolchain, wanted.shadow, folder, COMMON_FLAGS, timeout)
    linked = _library(built, wanted)
    return await library.completed(toolchain, linked, folder, timeout) if wanted.device else linked


def _cfg_flags(options: Iterable[Option]) -> list[str]:
    return sorted(f"--cfg={option}" for option in options)


def _sources_of_device(project: Project) -> set[str]:
    dependencies = (dependency for origin in project.origins.values() for dependency in origin.dependencies)
    outside = (dependency for dependency in dependencies if dependency.package == PACKAGE and not dependency.folder)
    return {dependency.source_key("git") or CRATES_IO for dependency in outside}


def _library(built: ShadowBuild, wanted: LinkPlan) -> Library:
    by_name = {artifact.crate: artifact for artifact in built.all}
    api = [by_name[name] for name in (_DEVICE_KEY, "cuda_macros") if name in by_name and wanted.device]
    direct = {
        dependency.identity: artifact
        for index, dependency in enumerate(wanted.dependencies)
        if (artifact := built.direct.get(f"d{index}"))
    }
    return Library(
        label="the project's cuda-device",
        externs=tuple((artifact.crate, file) for artifact in api for file in artifact.files),
        search=built.search_folders,
        kernel_prefix=None,
        dependencies=direct,
        ir=_ir_files(built.all),
        stub_names=_stub_names([artifact for artifact in direct.values() if artifact.crate == _RAW_STUBS]),
    )


def _ir_files(artifacts: Sequence[Artifact]) -> dict[str, Path]:
    """Lowering looks for a key in the symbols that it lacks. Two versions of a crate need two keys that both match."""
    files: dict[str, Path] = {}
    for artifact in artifacts:
        first = artifact.files[0]
        path = first.with_name(f"{first.stem.removeprefix('lib')}.ll")
        if artifact.crate != _RAW_STUBS and path.exists():
            name = artifact.crate
            while name in files:
                name = name[:-1]
            files[name] = path
    return files


def _stub_names(artifacts: Sequence[Artifact]) -> dict[str, str]:
    names: dict[str, str] = {}
    for artifact in artifacts:
        for path in (artifact.source_folder / "src").rglob("*.rs"):
            names.update(_RENAMED_STUB.findall(path.read_text(encoding="utf-8")))
    return names
