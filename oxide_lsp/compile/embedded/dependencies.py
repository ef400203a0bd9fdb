"""Have Cargo build the project's `cuda-device` and other dependencies: in our cache, from what it has fetched."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from oxide_lsp.compile.embedded import library
from oxide_lsp.compile.embedded.library import COMMON_FLAGS, INLINED, Library
from oxide_lsp.compile.toolchain import OFFLINE, Toolchain
from oxide_lsp.errors import ToolError
from oxide_lsp.workers import process
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workspace.cargo import Dependency
from oxide_lsp.workspace.device_crate import PACKAGE
from oxide_lsp.workspace.project import Origin

_HOST_CRATES = {"cuda-host", "cuda-core", "cuda-async", "cuda-bindings", "cuda_std", "cust"}
_RAW_STUBS = "cuda_intrinsics"
_RENAMED_STUB = re.compile(r"\buse [\w:]*::(i\d{4}) as (\w+);")
# Lowering reads these crates' IR, and must see the calls into them that cuda-oxide replaces.
_FLAGS = ["--emit=llvm-ir", "-Cno-prepopulate-passes", "-Zcross-crate-inline-threshold=never"]


@dataclass(frozen=True, slots=True)
class Plan:
    """A package that depends on just what a view needs."""

    manifest: str
    device: Path | None
    names: tuple[str, ...]
    """Of the other dependencies."""
    workspace: Path | None
    """Where Cargo is to look for its settings and the versions to use."""
    stamp: tuple[int, ...]


def linkable(origins: Iterable[Origin]) -> set[str]:
    packages = (one.package for origin in origins if origin.package for one in origin.package.dependencies.values())
    return {name.replace("-", "_") for name in packages if name not in {PACKAGE, *_HOST_CRATES}}


def plan(origins: list[Origin], wanted: set[str], device: Path | None) -> Plan:
    """`origins` are those of the crates in a view, with its own first."""
    entries: dict[str, dict[str, Any]] = {}
    watched = []
    for origin in origins:
        for alias, one in origin.package.dependencies.items() if origin.package else ():
            if one.package.replace("-", "_") in wanted:
                entry = entries.setdefault(one.package, {**_entry(one), "default-features": False, "features": []})
                asked = origin.features.asked[alias]
                entry["default-features"] |= "default" in asked
                entry["features"] = sorted({*entry["features"], *asked} - {"default"})
                watched += sorted((one.folder / "src").rglob("*.rs")) if one.folder else []
    names, package = tuple(sorted(entries)), origins[0].package
    patches = {s: {n: _entry(one) for n, one in table.items()} for s, table in origins[0].patches.items() if names}
    if device is not None:
        entries[PACKAGE] = {"path": str(device)}
        own = (one for one in (package.dependencies.values() if package and names else ()) if one.package == PACKAGE)
        for source in (one.source.get("git", "crates-io") for one in own if not one.folder):
            patches.setdefault(source, {})[PACKAGE] = entries[PACKAGE]  # other crates must get this same copy
    release: dict[str, Any] = {"codegen-units": 1, "rustflags": _FLAGS}
    release |= {"build-override": {"opt-level": 0, "debug": False, "rustflags": []}}
    release |= {"package": {PACKAGE: {"rustflags": [INLINED]}}} if device else {}
    manifest = {
        "cargo-features": ["profile-rustflags"],
        "package": {"name": "oxide-lsp-preview", "version": "0.0.0", "edition": "2021"},
        "lib": {"path": "lib.rs"},
        "dependencies": entries,
        "workspace": {},
        "patch": patches,
        "profile": {"release": release},
    }
    workspace = package.workspace if package else None
    watched += [workspace / "Cargo.lock"] if workspace and names else []
    stamp = tuple(path.stat().st_mtime_ns for path in watched if path.exists())
    return Plan(tomlkit.dumps(manifest), device, names, workspace, stamp)


def _entry(dependency: Dependency) -> dict[str, str]:
    return {"path": str(dependency.folder)} if dependency.folder else dict(dependency.source)


async def build(toolchain: Toolchain, wanted: Plan, timeout: float) -> Library:
    folder = library.folder_for(toolchain, str(wanted.device))
    package = folder / hashlib.sha256(repr((wanted.manifest, wanted.stamp)).encode()).hexdigest()[:16]
    if not (package / "Cargo.toml").exists():
        package.mkdir(parents=True, exist_ok=True)
        (package / "lib.rs").touch()
        (package / "Cargo.toml").write_text(wanted.manifest, encoding="utf-8")
    lock = package / "Cargo.lock"
    if wanted.workspace and (wanted.workspace / lock.name).is_file() and not lock.exists():
        shutil.copyfile(wanted.workspace / lock.name, lock)

    async def cargo(*arguments: str) -> list[Any]:
        if toolchain.cargo is None:
            raise ToolError("cargo was not found")
        flags = {"RUSTC": str(toolchain.rustc), "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(COMMON_FLAGS)}
        places = dict.fromkeys(("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"), str(folder / "target"))
        command = [str(toolchain.cargo), *arguments, "--offline", f"--manifest-path={package / 'Cargo.toml'}"]
        done = await process.run(command, timeout=timeout, cwd=wanted.workspace, env=OFFLINE | flags | places)
        printed = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        if done.status != 0:
            said = (one["message"] for one in printed if one.get("reason") == "compiler-message")
            fetch = f"{done.last_words}. Run `cargo fetch` in the project"
            raise ToolError(next((one["message"] for one in said if one["level"] == "error"), fetch))
        return printed

    # Naming the target keeps our flags away from the procedural macros.
    arguments = ("build", "--release", f"--target={toolchain.host}", "--message-format=json")
    try:
        printed = await cargo(*arguments)
    except InterruptionError:
        raise
    except ToolError:  # Cargo may lack the project's versions, and have others that will do
        lock.unlink(missing_ok=True)
        try:
            printed = await cargo(*arguments)
        except ToolError:
            lock.unlink(missing_ok=True)  # so that the next try starts from the project's again
            raise
    artifacts = [one for one in printed if one.get("reason") == "compiler-artifact"]
    (about,) = await cargo("metadata", "--format-version=1", f"--filter-platform={toolchain.host}")
    found = _library([one for one in artifacts if one["target"]["kind"] != ["custom-build"]], about, toolchain.host)
    return await library.completed(toolchain, found, folder, timeout) if wanted.device else found


def _library(artifacts: list[Mapping[str, Any]], about: Mapping[str, Any], host: str) -> Library:
    def crate(artifact: Mapping[str, Any]) -> str:
        return str(artifact["target"]["name"]).replace("-", "_")

    # What a procedural macro uses is built for it too. Our own build of that is the one to link.
    artifacts.sort(key=lambda one: host in Path(one["filenames"][0]).parts[-4:])
    (root,) = (node for node in about["resolve"]["nodes"] if node["id"] == about["resolve"]["root"])
    packages = {one["id"]: one["name"].replace("-", "_") for one in about["packages"]}
    direct = [one for one in artifacts if one["package_id"] in root["dependencies"] or crate(one) == "cuda_macros"]
    externs = {name: Path(one["filenames"][0]) for one in direct for name in (packages[one["package_id"]], crate(one))}
    texts = {crate(one): Path(one["filenames"][0]) for one in artifacts if crate(one) != _RAW_STUBS}
    texts = {name: path.with_name(f"{path.stem.removeprefix('lib')}.ll") for name, path in texts.items()}
    sources = [Path(one["manifest_path"]).parent / "src" for one in direct if crate(one) == _RAW_STUBS]
    listed = "".join(path.read_text(encoding="utf-8") for source in sources for path in source.rglob("*.rs"))
    return Library(
        "the project's cuda-device",
        tuple(externs.items()),
        tuple(dict.fromkeys(Path(one["filenames"][0]).parent for one in artifacts)),
        None,
        frozenset(externs) - {"cuda_device", "cuda_macros"},
        {name: path for name, path in texts.items() if path.exists()},
        dict(_RENAMED_STUB.findall(listed)),
    )
