"""Read a Cargo package from its manifest. Cargo itself is not run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from oxide_lsp.workspace.files import Files, Problem, key

MANIFEST = "Cargo.toml"
BAD_MANIFEST = "invalid-manifest"
_TARGET_FOLDERS = {"bin": "src/bin", "example": "examples", "test": "tests", "bench": "benches"}
_SOURCE_KEYS = ("version", "git", "rev", "tag", "branch", "registry")


@dataclass(frozen=True, slots=True)
class Dependency:
    package: str
    folder: Path | None
    """Where a `path` dependency is."""
    source: Mapping[str, str]
    """The keys of its entry that say where it comes from: `version`, `git`, `rev` and so on."""
    features: frozenset[str]
    """With `default`, unless that is switched off."""


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    root: Path
    is_library: bool
    flag: str = "--lib"
    """What tells Cargo to build it."""


@dataclass(frozen=True)
class Package:
    folder: Path
    workspace: Path
    edition: str = "2024"
    targets: tuple[Target, ...] = ()
    dependencies: Mapping[str, Dependency] = field(default_factory=dict)
    """By the name that code uses."""
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_macro: bool = False
    name: str = ""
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
        return Package(
            folder, folder, targets=tuple(_targets(folder, folder.name, {})), name=folder.name, problem=table
        )
    about = _table(table, "package")
    workspace, shared = _workspace(folder, files)
    edition = about.get("edition", "2015")
    if isinstance(edition, dict):
        edition = _table(shared, "package").get("edition", "2024")
    name = str(about.get("name", folder.name))
    dependencies = dict(_dependencies(table, folder, _table(shared, "dependencies"), workspace))
    features = {feature: _strings(listed) for feature, listed in _table(table, "features").items()}
    is_macro = any(_table(table, "lib").get(spelling) for spelling in ("proc-macro", "proc_macro"))
    targets = tuple(_targets(folder, name, table))
    return Package(folder, workspace, str(edition), targets, dependencies, features, is_macro, name)


def neighbours(package: Package, files: Files) -> Iterator[Package]:
    """The other packages of its workspace, and one whose folder it is in."""
    _, shared = _workspace(package.folder, files)
    patterns = [pattern for pattern in _strings(shared.get("members")) if pattern.strip("./") and pattern[0] != "/"]
    members = (folder for pattern in patterns for folder in sorted(package.workspace.glob(pattern)))
    for folder in dict.fromkeys((package.workspace, package.folder.parent, *members)):
        table = files.toml(key(folder / MANIFEST), BAD_MANIFEST)
        if folder != package.folder and isinstance(table, dict) and "package" in table:
            yield read_package(folder, files)


def patches(package: Package, files: Files) -> dict[str, dict[str, Dependency]]:
    """The `[patch]` tables of its workspace, by what each patches."""
    tables = _table(files.toml(key(package.workspace / MANIFEST), BAD_MANIFEST), "patch")
    return {
        source: {name: _dependency(name, entry, package.workspace) for name, entry in _table(tables, source).items()}
        for source in tables
    }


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
        for name, entry in listed.items():
            found = _dependency(name, entry, folder)
            if _table(listed, name).get("workspace"):
                inherited = _dependency(name, shared.get(name), workspace)
                found = replace(inherited, features=inherited.features | (found.features - {"default"}))
            yield name.replace("-", "_"), found


def _dependency(name: str, written: object, base: Path) -> Dependency:
    entry = written if isinstance(written, dict) else {"version": written} if written else {}
    has_default = entry.get("default-features", entry.get("default_features", True))
    return Dependency(
        str(entry.get("package", name)),
        _within(base, entry["path"]) if "path" in entry else None,
        {word: str(entry[word]) for word in _SOURCE_KEYS if word in entry},
        frozenset(_strings(entry.get("features")) + ["default"] * bool(has_default)),
    )


def _strings(listed: object) -> list[str]:
    return [str(entry) for entry in listed] if isinstance(listed, list) else []


def _names(entry: str) -> str:
    return entry.replace("-", "_")


def _targets(folder: Path, name: str, table: dict[str, Any]) -> Iterator[Target]:
    library = _table(table, "lib")
    root = _within(folder, library.get("path", "src/lib.rs"))
    if root.is_file():
        yield Target(_names(str(library.get("name", name))), root, is_library=True)
    roots = {folder / "src/main.rs": ("bin", name)}
    for kind, subfolder in _TARGET_FOLDERS.items():
        if (folder / subfolder).is_dir():
            roots |= {path: (kind, path.stem) for path in sorted((folder / subfolder).glob("*.rs"))}
            roots |= {path: (kind, path.parent.name) for path in sorted((folder / subfolder).glob("*/main.rs"))}
        listed = (entry for entry in _tables(table, kind) if "path" in entry)
        roots |= {_within(folder, entry["path"]): (kind, str(entry.get("name", name))) for entry in listed}
    for path, (kind, title) in roots.items():
        if path != root and path.is_file():
            yield Target(_names(title), path, False, f"--{kind}={title}")
