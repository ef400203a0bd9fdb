"""Decide which crates a file is analysed with, and load them."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.model.dialect import CUDA_OXIDE
from oxide_analyzers.model.program import CrateSpec, Program
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import cargo, device_crate, settings
from oxide_lsp.workspace.cargo import Package, Target
from oxide_lsp.workspace.device_crate import DeviceCrate
from oxide_lsp.workspace.files import Files, Problem, key, problem
from oxide_lsp.workspace.settings import Settings

BAD_SETTINGS = "invalid-settings"
_MENTIONS = (b"cuda_device", b"cuda_host", b"cuda_core", b"cuda_macros", b"#[kernel")
_MAX_LOCAL_CRATES = 64
_MAX_SIBLINGS = 64


@dataclass(frozen=True)
class Origin:
    """Where a crate comes from. A loose file has no package."""

    package: Package | None
    device: DeviceCrate


@dataclass(eq=False)
class Project:
    """A package with its path dependencies, or a loose file with its modules."""

    key: str
    folder: Path
    program: Program
    origins: dict[str, Origin]
    """By each crate's root file."""
    settings: Settings
    problems: list[Problem] = field(default_factory=list)

    def source(self, path: str) -> Source | None:
        troubled = (problem.source for problem in self.problems if problem.source.path == path)
        return self.program.sources.get(path) or next(troubled, None)

    def own_paths(self) -> set[str]:
        """Its files, without those of its dependencies."""
        packages = {crate: self.origins[crate.spec.root].package for crate in self.program.crates}
        own = (crate for crate, package in packages.items() if package is None or package.folder == self.folder)
        return {*(path for crate in own for path in crate.files), *(problem.source.path for problem in self.problems)}


def load_project(path: Path, files: Files, base: Settings) -> Project | None:
    """The project of a Rust file. None, at little cost, where there can be no kernels."""
    package, source = cargo.find_package(path, files), files.source(key(path))
    mentions = _mentions_cuda(source)
    if package is not None and (mentions or _may_have_kernels(package, files)):
        project = _load(key(package.folder), package, package.targets, files, base)
        if project.source(key(path)) is not None:
            return project
    for root in _possible_roots(path, files, is_loose=package is None):
        if (found := files.source(key(root))) and (mentions or _mentions_cuda(found)):
            library = [target for target in package.targets if target.is_library] if package else []
            project = _load(key(root), package, (*library, Target(root.stem, root, False)), files, base)
            if project.source(key(path)) is not None:
                return project
    return None


def _mentions_cuda(source: Source | Problem | None) -> bool:
    # A file that was refused unread may have kernels, so the user must hear of it.
    data = source.data if isinstance(source, Source) else source.source.data if source else None
    return data is not None and (any(word in data for word in _MENTIONS) or (isinstance(source, Problem) and not data))


def _may_have_kernels(package: Package, files: Files) -> bool:
    if package.problem is not None:
        return any(word in package.problem.source.data for word in (b"cuda-device", b"cuda-host"))
    return any(_is_api(dependency.package) for dependency in package.dependencies.values())


def _is_api(package: str) -> bool:
    return package.replace("-", "_") in CUDA_OXIDE.crates


def _crate_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def _possible_roots(path: Path, files: Files, is_loose: bool) -> Iterator[Path]:
    """The files that may have this one as a module, and then itself."""
    for folder in list(path.parents)[:3]:
        yield from (folder / name for name in ("lib.rs", "main.rs") if folder / name != path)
    module = path.parent if path.name == "mod.rs" else path
    declares = re.compile(rb"\bmod\s+" + re.escape(module.stem.encode()) + rb"\s*;")
    for sibling in sorted(itertools.islice(module.parent.glob("*.rs"), _MAX_SIBLINGS)) if is_loose else ():
        source = files.source(key(sibling)) if sibling != path else None
        if isinstance(source, Source) and declares.search(source.data):
            yield sibling
    yield path


def _load(name: str, package: Package | None, targets: tuple[Target, ...], files: Files, base: Settings) -> Project:
    problems: dict[str, Problem] = {}
    specs: dict[str, CrateSpec] = {}
    origins: dict[str, Origin] = {}

    def add(owner: Package | None, some: tuple[Target, ...]) -> None:
        device = device_crate.find(owner, files) if owner else DeviceCrate(None, None)
        origins.update({key(target.root): Origin(owner, device) for target in some})
        dependencies = owner.dependencies if owner else {}
        local = {t.name: key(t.root) for t in some if t.is_library}
        for alias, dependency in dependencies.items():
            if dependency.folder and not _is_api(dependency.package) and len(origins) < _MAX_LOCAL_CRATES:
                other = cargo.read_package(dependency.folder, files)
                for library in (target for target in other.targets if target.is_library):
                    is_renamed = alias != dependency.package.replace("-", "_")
                    local[alias if is_renamed else library.name] = key(library.root)
                    if key(library.root) not in origins:
                        add(other, (library,))
        renamed = {alias: dependency.package.replace("-", "_") for alias, dependency in dependencies.items()}
        for target in some:
            specs[key(target.root)] = CrateSpec(
                _crate_name(target.name), key(target.root), local, renamed, device.generation
            )

    def provide(path: str) -> Parsed | None:
        found = files.rust(path)
        if isinstance(found, Problem):
            problems[path] = found
        return found if isinstance(found, Parsed) else None

    add(package, targets)
    program = Program(list(specs.values()), provide)
    folder = package.folder if package else targets[-1].root.parent
    configured, trouble = _settings(folder, files, base)
    found = [*problems.values(), *(p for p in (package and package.problem, trouble) if p)]
    return Project(name, folder, program, origins, configured, found)


def _settings(folder: Path, files: Files, base: Settings) -> tuple[Settings, Problem | None]:
    """The nearest `oxide-lsp.toml`, over the editor's settings."""
    for candidate in (folder, *folder.parents):
        path = key(candidate / settings.FILE_NAME)
        table = files.toml(path, BAD_SETTINGS)
        if isinstance(table, Problem):
            return base, table
        if table is not None and isinstance(source := files.source(path), Source):
            try:
                return settings.from_file(base, table), None
            except ToolError as error:
                return base, problem(source, BAD_SETTINGS, f"{error}. This file is ignored until that is fixed")
    return base, None
