"""Read a Cargo package from its manifest. Cargo itself is not run."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oxide_lsp.workspace.files import Files, Problem, key

MANIFEST = "Cargo.toml"
BAD_MANIFEST = "invalid-manifest"
_TARGET_FOLDERS = {"bin": "src/bin", "example": "examples", "test": "tests", "bench": "benches"}


@dataclass(frozen=True, slots=True)
class Dependency:
    package: str
    folder: Path | None
    """Where a `path` dependency is."""
    tag: str


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    root: Path
    is_library: bool


@dataclass(frozen=True)
class Package:
    folder: Path
    workspace: Path
    edition: str = "2024"
    targets: tuple[Target, ...] = ()
    dependencies: Mapping[str, Dependency] = field(default_factory=dict)
    """By the name that code uses."""
    features: frozenset[str] = frozenset()
    """The default features, and those that turn on an optional `cuda-device`."""
    problem: Problem | None = None


def find_package(path: Path, files: Files) -> Package | None:
    """The package of the nearest manifest above a file."""
    for folder in path.parents:
        if (table := files.toml(key(folder / MANIFEST), BAD_MANIFEST)) is not None:
            return read_package(folder, files) if isinstance(table, Problem) or "package" in table else None
    return None


def read_package(folder: Path, files: Files) -> Package:
    table = files.toml(key(folder / MANIFEST), BAD_MANIFEST)
    if not isinstance(table, dict):
        return Package(folder, folder, targets=tuple(_targets(folder, folder.name, {})), problem=table)
    about = _table(table, "package")
    workspace, shared = _workspace(folder, files)
    edition = about.get("edition", "2015")
    if isinstance(edition, dict):
        edition = _table(shared, "package").get("edition", "2024")
    name = str(about.get("name", folder.name))
    dependencies = dict(_dependencies(table, folder, _table(shared, "dependencies"), workspace))
    features = _features(_table(table, "features"), dependencies)
    return Package(folder, workspace, str(edition), tuple(_targets(folder, name, table)), dependencies, features)


def locked(package: Package, name: str, files: Files) -> list[dict[str, Any]]:
    """The entries of `Cargo.lock` for a package name."""
    table = files.toml(key(package.workspace / "Cargo.lock"), BAD_MANIFEST)
    return [entry for entry in _tables(table, "package") if entry.get("name") == name]


def _table(parent: object, name: str) -> dict[str, Any]:
    found = parent.get(name) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}


def _tables(parent: object, name: str) -> list[dict[str, Any]]:
    found = parent.get(name) if isinstance(parent, dict) else None
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _workspace(folder: Path, files: Files) -> tuple[Path, dict[str, Any]]:
    for candidate in (folder, *folder.parents):
        table = files.toml(key(candidate / MANIFEST), BAD_MANIFEST)
        if isinstance(table, dict) and "workspace" in table:
            return candidate, _table(table, "workspace")
    return folder, {}


def _within(folder: Path, relative: object) -> Path:
    return Path(os.path.normpath(folder / str(relative)))


def _dependencies(
    table: dict[str, Any], folder: Path, shared: dict[str, Any], workspace: Path
) -> Iterator[tuple[str, Dependency]]:
    for holder in (*_table(table, "target").values(), table):
        listed = {**_table(holder, "dev-dependencies"), **_table(holder, "dependencies")}
        for name in listed:
            entry, base = _table(listed, name), folder
            if entry.get("workspace"):
                entry, base = _table(shared, name), workspace
            path = _within(base, entry["path"]) if "path" in entry else None
            yield (name.replace("-", "_"), Dependency(str(entry.get("package", name)), path, str(entry.get("tag", ""))))


def _features(table: dict[str, Any], dependencies: Mapping[str, Dependency]) -> frozenset[str]:
    lists = {name: [str(e) for e in entries] for name, entries in table.items() if isinstance(entries, list)}
    device = {name for name, dependency in dependencies.items() if dependency.package == "cuda-device"}
    waiting = [name for name, entries in lists.items() if any(_names(entry) in device for entry in entries)]
    waiting.append("default")
    enabled: set[str] = set()
    while waiting:
        if (name := waiting.pop()) not in enabled and "/" not in name and ":" not in name:
            enabled.add(name)
            waiting += lists.get(name, [])
    return frozenset(enabled)


def _names(entry: str) -> str:
    return entry.removeprefix("dep:").replace("-", "_")


def _targets(folder: Path, name: str, table: dict[str, Any]) -> Iterator[Target]:
    library = _table(table, "lib")
    root = _within(folder, library.get("path", "src/lib.rs"))
    if root.is_file():
        yield Target(_names(str(library.get("name", name))), root, is_library=True)
    roots = {folder / "src/main.rs": name}
    for kind, subfolder in _TARGET_FOLDERS.items():
        if (folder / subfolder).is_dir():
            roots |= {path: path.stem for path in sorted((folder / subfolder).glob("*.rs"))}
            roots |= {path: path.parent.name for path in sorted((folder / subfolder).glob("*/main.rs"))}
        roots |= {_within(folder, e["path"]): str(e.get("name", name)) for e in _tables(table, kind) if "path" in e}
    yield from (Target(_names(title), path, False) for path, title in roots.items() if path != root and path.is_file())
