"""A package of ours, in the cache, that has just some of a project's dependencies.

So Cargo builds those, in the project's versions, whether or not it has fetched the others.
"""

import hashlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oxide_lsp.compile.cargo.command import json_lines, run_cargo
from oxide_lsp.compile.toolchain import Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, LOCK_FILE, MANIFEST, Dependency, crate_name
from oxide_lsp.workspace.manifests import Patches

Json = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ShadowPackage:
    files: tuple[tuple[str, str], ...]
    """The name and text of each, with the manifest."""
    workspace: Path | None
    """Where Cargo is to look for its configuration, and for the versions to use."""
    stamps: tuple[int, ...] = ()
    """They change with what it depends on in the project."""


@dataclass(frozen=True, slots=True)
class Artifact:
    crate: str
    files: tuple[Path, ...]
    """The library, and its metadata where that is a file of its own. rustc takes an `--extern` for each."""
    source_folder: Path


@dataclass(frozen=True, slots=True)
class ShadowBuild:
    direct: Mapping[str, Artifact]
    """By their keys in the manifest."""
    all: tuple[Artifact, ...]
    script_runs: tuple[Json, ...]
    """Cargo's messages of the build scripts that ran."""
    root_id: str

    @property
    def search_folders(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(file.parent for artifact in self.all for file in artifact.files))


def manifest_entry(dependency: Dependency) -> dict[str, Any]:
    return {
        "package": dependency.package,
        **_place(dependency),
        "default-features": DEFAULT_FEATURE in dependency.features,
        "features": sorted(dependency.features - {DEFAULT_FEATURE}),
    }


def patch_tables(patches: Patches) -> dict[str, dict[str, Any]]:
    return {
        source: {name: {"package": patch.package, **_place(patch)} for name, patch in entries.items()}
        for source, entries in patches.items()
    }


def stamps_of(dependencies: Iterable[Dependency], workspace: Path | None) -> tuple[int, ...]:
    watched = [workspace / LOCK_FILE] if workspace else []
    for folder in (dependency.folder for dependency in dependencies if dependency.folder):
        watched += [folder / MANIFEST, *sorted((folder / "src").rglob("*.rs"))]
    return tuple(path.stat().st_mtime_ns for path in watched if path.exists())


def _place(dependency: Dependency) -> dict[str, str]:
    return {"path": str(dependency.folder)} if dependency.folder else dict(dependency.source)


async def build(
    toolchain: Toolchain, shadow: ShadowPackage, home: Path, rustflags: Sequence[str], timeout: float
) -> ShadowBuild:
    """`home` is a folder in the cache. The packages in one share their target folder."""
    folder = home / hashlib.sha256(repr(shadow).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in shadow.files:
        if not (folder / name).exists():
            (folder / name).write_text(text, encoding="utf-8")
    lock = folder / LOCK_FILE
    if shadow.workspace and (shadow.workspace / LOCK_FILE).is_file() and not lock.exists():
        shutil.copyfile(shadow.workspace / LOCK_FILE, lock)

    async def cargo(*arguments: str) -> list[dict[str, Any]]:
        printed = await run_cargo(
            toolchain,
            [*arguments, "--offline", f"--manifest-path={folder / MANIFEST}"],
            cwd=shadow.workspace,
            target_folder=home / "target",
            timeout=timeout,
            env={"CARGO_ENCODED_RUSTFLAGS": "\x1f".join(rustflags)},
        )
        return json_lines(printed)

    # Naming the target keeps our flags away from procedural macros and build scripts.
    build_arguments = ("build", "--release", f"--target={toolchain.host}", "--message-format=json")
    try:
        messages = await cargo(*build_arguments)
    except InterruptionError:
        raise
    except ToolError:  # Cargo may lack the project's versions, and have others that will do
        lock.unlink(missing_ok=True)
        try:
            messages = await cargo(*build_arguments)
        except ToolError:
            lock.unlink(missing_ok=True)  # so that the next try starts from the project's again
            raise
    (about,) = await cargo("metadata", "--format-version=1", f"--filter-platform={toolchain.host}")
    return _read_build(messages, about["resolve"], home / "target" / toolchain.host)


def _read_build(messages: list[dict[str, Any]], resolve: Json, for_target: Path) -> ShadowBuild:
    libraries = [
        message
        for message in messages
        if message.get("reason") == "compiler-artifact" and message["target"]["kind"] != ["custom-build"]
    ]
    # What a procedural macro uses is built for it too. The build for the target goes last, and is the one to link.
    libraries.sort(key=lambda message: Path(message["filenames"][0]).is_relative_to(for_target))
    artifacts = [(message["package_id"], _artifact(message)) for message in libraries]
    by_id = dict(artifacts)
    (root,) = (node for node in resolve["nodes"] if node["id"] == resolve["root"])
    direct = {used["name"]: by_id[used["pkg"]] for used in root["deps"] if used["pkg"] in by_id}
    return ShadowBuild(
        direct=direct,
        all=tuple(artifact for _, artifact in artifacts),
        script_runs=tuple(message for message in messages if message.get("reason") == "build-script-executed"),
        root_id=resolve["root"],
    )


def _artifact(message: Json) -> Artifact:
    files = [Path(name) for name in message["filenames"]]
    rust_files = [file for file in files if file.suffix in (".rlib", ".rmeta")]
    return Artifact(
        crate_name(message["target"]["name"]), tuple(rust_files or files[:1]), Path(message["manifest_path"]).parent
    )
