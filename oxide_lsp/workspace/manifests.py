"""Our own reader of Cargo's manifests, for where Cargo cannot be asked.

That is a workspace which is not trusted, a manifest which is not saved, and `check --no-compile`.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from oxide_lsp.workspace import cargo_config, versions
from oxide_lsp.workspace.cargo import (
    BAD_MANIFEST,
    DEFAULT_FEATURE,
    LOCK_FILE,
    MANIFEST,
    Dependency,
    DependencyKind,
    Package,
    Target,
    TargetKind,
    crate_name,
)
from oxide_lsp.workspace.files import Files, Problem, key
from oxide_lsp.workspace.tables import Table, strings, table_in, tables_in

CRATES_IO = "crates-io"

_TARGET_FOLDERS = {
    TargetKind.BINARY: ("src/bin", "autobins"),
    TargetKind.EXAMPLE: ("examples", "autoexamples"),
    TargetKind.TEST: ("tests", "autotests"),
    TargetKind.BENCH: ("benches", "autobenches"),
}
_SOURCE_KEYS = ("version", "git", "rev", "tag", "branch", "registry")

Patches = Mapping[str, Mapping[str, Dependency]]
"""The `[patch]` tables, by the source that each patches."""


def find_package(path: Path, files: Files) -> Package | None:
    """The package of the nearest manifest above a file."""
    for folder in path.parents:
        manifest = _manifest(folder, files)
        if isinstance(manifest, Problem) or (manifest is not None and "package" in manifest):
            return read_package(folder, files)
        if manifest is not None:
            return None
    return None


def read_package(folder: Path, files: Files) -> Package:
    return files.remembered(("package", folder), lambda: _read_package(folder, files))


def neighbours(package: Package, files: Files) -> Iterator[Package]:
    """The other packages of its workspace, and one whose folder it is in."""
    workspace = table_in(_manifest(package.workspace, files), "workspace")
    folders = [package.workspace, package.folder.parent]
    for pattern in strings(workspace.get("members")):
        members = _matching_folders(package.workspace, pattern, files)
        folders += [folder for folder in members if not _is_excluded(folder, package.workspace, workspace)]
    for folder in dict.fromkeys(folders):
        manifest = _manifest(folder, files)
        if folder != package.folder and isinstance(manifest, dict) and "package" in manifest:
            yield read_package(folder, files)


def patches(package: Package, files: Files) -> Patches:
    """Those of its workspace, and over them those of Cargo's configuration."""
    holders = [(package.workspace, table_in(_manifest(package.workspace, files), "patch"))]
    for config in reversed(cargo_config.config_files(package.folder, files)):
        holders.append((config.base, table_in(config.table, "patch")))
    by_source: dict[str, dict[str, Dependency]] = {}
    for base, tables in holders:
        for source in tables:
            entries = table_in(tables, source).items()
            by_source.setdefault(source, {}).update((name, _dependency(name, entry, base)) for name, entry in entries)
    return by_source


def patched(dependency: Dependency, table: Patches, files: Files) -> Dependency:
    """The dependency with the place that a `[patch]` gives it, if one fits."""
    if dependency.folder is not None:
        return dependency
    wanted_source = dependency.source_key("git") or dependency.source_key("registry") or CRATES_IO
    requirement = dependency.source_key("version") or "*"
    for source, entries in table.items():
        for patch in entries.values() if _canonical(source) == _canonical(wanted_source) else ():
            if patch.package != dependency.package:
                continue
            if patch.folder is None:
                return replace(dependency, source=patch.source) if patch.source_key("git") else dependency
            if versions.matches(requirement, read_package(patch.folder, files).version):
                return replace(dependency, folder=patch.folder)
    return dependency


def locked(package: Package, files: Files) -> list[Table]:
    """The entries of its workspace's `Cargo.lock`."""
    return tables_in(files.toml(key(package.workspace / LOCK_FILE), BAD_MANIFEST), "package")


def _manifest(folder: Path, files: Files) -> Table | Problem | None:
    return files.toml(key(folder / MANIFEST), BAD_MANIFEST)


def _within(folder: Path, relative: object) -> Path:
    return Path(os.path.normpath(folder / str(relative)))


def _canonical(source: str) -> str:
    return source.lower().rstrip("/").removesuffix(".git")


def _read_package(folder: Path, files: Files) -> Package:
    manifest = _manifest(folder, files)
    if not isinstance(manifest, dict):
        targets = tuple(_targets(folder, folder.name, "2024", {}, files))
        return Package(folder, folder, folder.name, targets=targets, problem=manifest)
    about = table_in(manifest, "package")
    root = _workspace_root(folder, about, files)
    root_manifest = _manifest(root, files)
    workspace = table_in(root_manifest, "workspace")
    name = str(about.get("name", folder.name))
    edition = _inherited(about, workspace, "edition", "2015")
    dependencies = tuple(_dependencies(manifest, folder, table_in(workspace, "dependencies"), root))
    library = table_in(manifest, "lib")
    return Package(
        folder,
        root,
        name,
        version=_inherited(about, workspace, "version", "0.0.0"),
        edition=edition,
        targets=tuple(_targets(folder, name, edition, manifest, files)),
        dependencies=dependencies,
        feature_table=_features(table_in(manifest, "features"), dependencies),
        build_script=_build_script(folder, about.get("build", True), files),
        links=str(about["links"]) if "links" in about else None,
        is_macro=bool(library.get("proc-macro") or library.get("proc_macro")),
        unifies_all_features=_resolver(root_manifest) == "1",
    )


# Workspaces


def _workspace_root(folder: Path, about: Table, files: Files) -> Path:
    if "workspace" in about:
        return _within(folder, about["workspace"])
    for candidate in (folder, *folder.parents):
        manifest = _manifest(candidate, files)
        if not isinstance(manifest, dict) or "workspace" not in manifest:
            continue
        if candidate == folder or not _is_excluded(folder, candidate, table_in(manifest, "workspace")):
            return candidate
    return folder


def _is_excluded(folder: Path, root: Path, workspace: Table) -> bool:
    """A member that is listed by its path, and not by a pattern, cannot be excluded."""

    def is_under(listed: str) -> bool:
        return any(folder.is_relative_to(_within(root, entry)) for entry in strings(workspace.get(listed)))

    return is_under("exclude") and not is_under("members")


def _matching_folders(root: Path, pattern: str, files: Files) -> list[Path]:
    folders = [root]
    for part in PurePosixPath(pattern).parts:
        if set(part).isdisjoint("*?["):
            folders = [_within(folder, part) for folder in folders]
        else:
            folders = [child for folder in folders for child in files.listing(folder) if fnmatchcase(child.name, part)]
    return folders


def _inherited(about: Table, workspace: Table, name: str, default: str) -> str:
    value = about.get(name, default)
    if isinstance(value, dict):
        value = table_in(workspace, "package").get(name, "2024" if name == "edition" else default)
    return str(value)


def _resolver(root_manifest: object) -> str:
    workspace = table_in(root_manifest, "workspace")
    about = table_in(root_manifest, "package")
    if stated := workspace.get("resolver") or about.get("resolver"):
        return str(stated)
    return "2" if _inherited(about, workspace, "edition", "2015") >= "2021" else "1"


# Dependencies and features


def _dependencies(manifest: Table, folder: Path, shared: Table, workspace_root: Path) -> Iterator[Dependency]:
    for platform, holder in [(None, manifest), *table_in(manifest, "target").items()]:
        for kind in DependencyKind:
            listed = table_in(holder, kind) or table_in(holder, kind.replace("-", "_"))
            for alias, written in listed.items():
                entry = table_in(listed, alias)
                if entry.get("workspace"):
                    dependency = _from_workspace(_dependency(alias, shared.get(alias), workspace_root), entry)
                else:
                    dependency = _dependency(alias, written, folder)
                yield replace(dependency, kind=kind, platform=platform, is_optional=entry.get("optional") is True)


def _dependency(alias: str, written: object, base: Path) -> Dependency:
    entry: dict[str, Any] = {}
    if isinstance(written, dict):
        entry = written
    elif written:
        entry = {"version": written}
    features = set(strings(entry.get("features")))
    if _default_features(entry) is not False:
        features.add(DEFAULT_FEATURE)
    return Dependency(
        alias,
        package=str(entry.get("package", alias)),
        folder=_within(base, entry["path"]) if "path" in entry else None,
        source=tuple((name, str(entry[name])) for name in _SOURCE_KEYS if name in entry),
        features=frozenset(features),
    )


def _from_workspace(shared: Dependency, entry: Table) -> Dependency:
    """A member can add features to the workspace's entry, the default ones too. It cannot take any away."""
    features = shared.features.union(strings(entry.get("features")))
    if _default_features(entry) is True:
        features |= {DEFAULT_FEATURE}
    return replace(shared, features=features)


def _default_features(entry: Table) -> object:
    return entry.get("default-features", entry.get("default_features"))


def _features(table: Table, dependencies: tuple[Dependency, ...]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    features = {name: tuple(strings(entries)) for name, entries in table.items()}
    all_entries = {entry for entries in features.values() for entry in entries}
    for dependency in dependencies:
        entry = f"dep:{dependency.alias}"
        if dependency.is_optional and entry not in all_entries:
            features.setdefault(dependency.alias, (entry,))
    return tuple(sorted(features.items()))


# Targets


def _build_script(folder: Path, written: object, files: Files) -> Path | None:
    if isinstance(written, str):
        return _within(folder, written)
    return folder / "build.rs" if written is True and files.exists(folder / "build.rs") else None


def _targets(folder: Path, package: str, edition: str, manifest: Table, files: Files) -> Iterator[Target]:
    library = table_in(manifest, "lib")
    root = _within(folder, library.get("path", "src/lib.rs"))
    is_wanted = "lib" in manifest or table_in(manifest, "package").get("autolib", True)
    if is_wanted and files.exists(root):
        name = crate_name(str(library.get("name", package)))
        yield Target(name, root, TargetKind.LIBRARY, str(library.get("edition", edition)))
    for kind in _TARGET_FOLDERS:
        yield from _targets_of_kind(kind, folder, package, edition, manifest, files)


def _targets_of_kind(
    kind: TargetKind, folder: Path, package: str, edition: str, manifest: Table, files: Files
) -> Iterator[Target]:
    subfolder, discovery_switch = _TARGET_FOLDERS[kind]
    discovered = _discovered(folder / subfolder, files)
    if kind is TargetKind.BINARY and files.exists(folder / "src/main.rs"):
        discovered = {package: folder / "src/main.rs", **discovered}
    listed = tables_in(manifest, kind)
    taken: set[object] = set()
    for entry in listed:
        name = str(entry.get("name", package))
        root = _within(folder, entry["path"]) if "path" in entry else discovered.get(name)
        taken |= {name, root}
        if root is not None and files.exists(root):
            required = tuple(strings(entry.get("required-features")))
            yield Target(name, root, kind, str(entry.get("edition", edition)), required)
    is_discovery_usual = edition != "2015" or not listed
    if table_in(manifest, "package").get(discovery_switch, is_discovery_usual):
        for name, root in discovered.items():
            if taken.isdisjoint((name, root)):
                yield Target(name, root, kind, edition)


def _discovered(folder: Path, files: Files) -> dict[str, Path]:
    """The roots that Cargo finds by itself in a folder such as `examples`, by the names of their targets."""
    roots = {}
    for path in files.listing(folder):
        if path.name.startswith("."):
            continue
        if path.suffix == ".rs":
            roots[path.stem] = path
        elif files.exists(path / "main.rs"):
            roots[path.name] = path / "main.rs"
    return roots
