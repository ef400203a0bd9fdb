"""The packages on a path that a project is made of, as Cargo reads them or else as we do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oxide_analyzers.model.tables import DIALECT
from oxide_analyzers.text import Source
from oxide_lsp.workspace import cargo_config, device_crate, forge, manifests, platforms
from oxide_lsp.workspace.cargo import LOCK_FILE, MANIFEST, Dependency, DependencyKind, Package, crate_name
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.manifests import Patches
from oxide_lsp.workspace.platforms import Platform
from oxide_lsp.workspace.questions import Answers, Metadata, MetadataQuestion
from oxide_lsp.workspace.tables import strings

_MAX_LOCAL_PACKAGES = 256


@dataclass(frozen=True, eq=False)
class PackageGraph:
    roots: tuple[Package, ...]
    """The project's own package, and then the others whose targets are loaded."""
    local: Mapping[Path, Package]
    """Those, and all that they depend on by a path, by folder."""
    patches: Patches
    host: Platform
    question: MetadataQuestion | None
    """None where Cargo would not see what we see, since a manifest is not saved."""
    metadata: Metadata | None
    """None until Cargo has been asked."""


def is_api(package: str) -> bool:
    """Whether it is a GPU library that we know by a table, and not by its source."""
    return crate_name(package) in DIALECT.crates


def read(folders: Sequence[Path], files: Files, answers: Answers) -> PackageGraph:
    """`folders` are those of the root packages."""
    ours = files.remembered(("graph", *folders), lambda: _our_graph(folders, files))
    metadata = answers.metadata.get(ours.question) if ours.question else None
    if metadata is None:
        return ours
    return files.remembered(("graph by Cargo", ours), lambda: _cargos_graph(ours, metadata, files))


def _our_graph(folders: Sequence[Path], files: Files) -> PackageGraph:
    patches = manifests.patches(manifests.read_package(folders[0], files), files)
    local = _reached(folders, patches, Metadata(), files)
    roots = tuple(local[folder] for folder in folders)
    host = _with_rustflags(platforms.likely_host(), roots[0], files)
    return PackageGraph(roots, local, patches, host, _question(roots[0], local, files), None)


def _cargos_graph(ours: PackageGraph, metadata: Metadata, files: Files) -> PackageGraph:
    # The question holds only the manifests that we had read, so the answer may be out of date for any other.
    trusted = {folder: package for folder, package in metadata.packages.items() if folder in ours.local}
    folders = [package.folder for package in ours.roots]
    local = _reached(folders, ours.patches, replace(metadata, packages=trusted), files)
    roots = tuple(local[folder] for folder in folders)
    host = _with_rustflags(metadata.host, roots[0], files) if metadata.host else ours.host
    return PackageGraph(roots, local, ours.patches, host, ours.question, metadata)


def _with_rustflags(host: Platform, root: Package, files: Files) -> Platform:
    """What `--cfg` sets also decides which `[target.'cfg(...)']` tables apply."""
    flags = cargo_config.rustflags(cargo_config.config_files(root.folder, files), host)
    return replace(host, options=host.options | cargo_config.cfg_options(flags))


def _reached(folders: Sequence[Path], patches: Patches, metadata: Metadata, files: Files) -> dict[Path, Package]:
    root = manifests.read_package(folders[0], files)
    shared_with_outside = _needed_by_outside_packages(root, files) if patches else set()
    local: dict[Path, Package] = {}
    waiting = list(folders)
    for folder in waiting:
        if folder in local or (len(local) >= _MAX_LOCAL_PACKAGES and folder not in folders):
            continue
        package = _read(folder, metadata, files)
        dependencies = []
        for dependency in package.dependencies:
            # Cargo does not resolve an optional dependency that the default features leave off.
            is_settled = dependency.resolved is not None
            if not is_settled and (is_api(dependency.package) or dependency.package not in shared_with_outside):
                dependency = manifests.patched(dependency, patches, files)
            dependencies.append(dependency)
        local[folder] = replace(package, dependencies=tuple(dependencies))
        if not _is_only_for_cpp(package, files):
            wanted = (entry for entry in dependencies if _is_followed(entry, is_root=folder in folders))
            waiting += [dependency.folder for dependency in wanted if dependency.folder]
    return local


def _read(folder: Path, metadata: Metadata, files: Files) -> Package:
    ours = manifests.read_package(folder, files)
    cargos = metadata.packages.get(folder)
    if cargos is None:
        return ours
    # `cargo metadata` does not tell which resolver a workspace has, nor the workspace of another's package.
    return replace(cargos, workspace=ours.workspace, unifies_all_features=ours.unifies_all_features)


def _is_followed(dependency: Dependency, is_root: bool) -> bool:
    return not is_api(dependency.package) and (is_root or dependency.kind is not DependencyKind.DEV)


def _needed_by_outside_packages(root: Package, files: Files) -> set[str]:
    """A patch of one of these is left to Cargo, so that the kernels and those packages get the same copy."""
    outside = (entry for entry in manifests.locked(root, files) if "source" in entry)
    return {needed.split()[0] for entry in outside for needed in strings(entry.get("dependencies")) if needed.strip()}


def _is_only_for_cpp(package: Package, files: Files) -> bool:
    """Then its dependencies have no device code for it, and may be very large."""
    has_rust_kernels = any(entry.package.startswith(("cuda-", "cuda_", "cust")) for entry in package.dependencies)
    return not has_rust_kernels and forge.is_used(package.folder, files)


def _question(root: Package, local: Mapping[Path, Package], files: Files) -> MetadataQuestion | None:
    paths = [root.workspace / LOCK_FILE, *(config.path for config in cargo_config.config_files(root.folder, files))]
    for package in local.values():
        paths += [package.folder / MANIFEST, package.workspace / MANIFEST]
    names = [key(path) for path in dict.fromkeys(paths)]
    if root.problem is not None or not all(files.is_saved(name) for name in names):
        return None
    texts = [tuple(source.data.splitlines()) for source in map(files.source, names) if isinstance(source, Source)]
    fetched = [device_crate.find(package, root, files).folder for package in local.values()]
    return MetadataQuestion(root.folder, root.workspace, hash((*texts, *local.values(), *fetched)))
