"""Decide which crates a file is analysed with, and load them."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oxide_analyzers.model.program import CrateSpec, Program
from oxide_analyzers.model.tables import DIALECT
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace import build_config, cargo, device_crate, features, forge, runs, rust_cuda, settings
from oxide_lsp.workspace.build_config import BuildConfig
from oxide_lsp.workspace.cargo import Dependency, Package, Target
from oxide_lsp.workspace.device_crate import DeviceCrate
from oxide_lsp.workspace.features import Features
from oxide_lsp.workspace.files import Files, Problem, Stamps, key, problem
from oxide_lsp.workspace.forge import CudaFile
from oxide_lsp.workspace.runs import SavedRun
from oxide_lsp.workspace.settings import Settings

BAD_SETTINGS = "invalid-settings"
_MENTIONS = (b"cuda_device", b"cuda_host", b"cuda_core", b"cuda_macros", b"cuda_std", b"#[kernel")
_GENERIC_KERNEL = re.compile(rb"kernel\b[^{;]{0,400}?\bfn\s+\w+\s*<")
_MAX_LOCAL_PACKAGES = 64
_MAX_SIBLINGS = 64


@dataclass(frozen=True)
class Origin:
    """Where a crate comes from. A loose file has no package."""

    package: Package | None
    device: DeviceCrate
    features: Features
    patches: Mapping[str, Mapping[str, Dependency]]


@dataclass(eq=False)
class Project:
    """A package with its path dependencies, or a loose file with its modules."""

    key: str
    folder: Path
    program: Program
    origins: dict[str, Origin]
    """By each crate's root file."""
    settings: Settings
    build: BuildConfig
    stamps: Stamps
    """The files that it was made from."""
    problems: list[Problem] = field(default_factory=list)
    runs: list[SavedRun] = field(default_factory=list)
    cuda: dict[str, CudaFile] = field(default_factory=dict)
    """The CUDA C++ sources of its build script."""
    headers: dict[str, list[str]] = field(default_factory=dict)
    """What each of those includes, as far as that is the project's own."""
    wanted: set[str] = field(default_factory=set)
    """The files that are open or were asked for. Of hundreds of C++ sources, only these are compiled."""

    def saved_run(self, name: str) -> SavedRun:
        if found := next((run for run in self.runs if run.name == name), None):
            return found
        faults = [one.diagnostic.message for one in self.problems if one.diagnostic.code == runs.BAD_RUNS]
        known = f"there is: {', '.join(run.name for run in self.runs)}" if self.runs else "save one first"
        raise ToolError(f"{runs.FILE_NAME} has no usable run `{name}`; {next(iter(faults), known)}")

    @property
    def arch(self) -> str | None:
        """The architecture that the user or the project has named."""
        return self.settings.compile.arch or self.build.arch

    @property
    def package(self) -> Package | None:
        return next((o.package for o in self.origins.values() if o.package and o.package.folder == self.folder), None)

    def source(self, path: str) -> Source | None:
        troubled = (problem.source for problem in self.problems if problem.source.path == path)
        return self.program.sources.get(path) or next(troubled, None)

    def own_paths(self) -> set[str]:
        """Its files, without those of its dependencies."""
        packages = {crate: self.origins[crate.spec.root].package for crate in self.program.crates}
        own = (crate for crate, package in packages.items() if package is None or package.folder == self.folder)
        real = {path for crate in own for path in crate.files} & self.program.sources.keys()
        return real | {problem.source.path for problem in self.problems}


def load_project(path: Path, files: Files, base: Settings, overrides: object = None) -> Project | None:
    """The project of a Rust or CUDA C++ file. None, at little cost, where there can be no kernels.

    Its `oxide-lsp.toml` goes before `base`, and `overrides` before both.
    """
    package, source = cargo.find_package(path, files), files.source(key(path))
    mentions = _mentions_cuda(source)
    if package is not None and (mentions or _may_have_kernels(package, files)):
        project = _load(key(package.folder), package, package.targets, files, base, overrides)
        project.wanted = {key(path), *files.open}
        if project.source(key(path)) is not None:
            return project
    for root in _possible_roots(path, files, is_loose=package is None) if path.suffix != ".cu" else ():
        if (found := files.source(key(root))) and (mentions or _mentions_cuda(found)):
            library = [target for target in package.targets if target.is_library] if package else []
            project = _load(key(root), package, (*library, Target(root.stem, root, False)), files, base, overrides)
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
    return any(_is_api(one.package) for one in package.dependencies.values()) or forge.is_used(package.folder, files)


def _is_for_cpp(package: Package, files: Files) -> bool:
    """Then its dependencies have no device code for it, and may be very large."""
    has_rust_kernels = any(one.package.startswith(("cuda-", "cuda_", "cust")) for one in package.dependencies.values())
    return not has_rust_kernels and forge.is_used(package.folder, files)


def _is_api(package: str) -> bool:
    return package.replace("-", "_") in DIALECT.crates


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


def _load(
    name: str, package: Package | None, targets: tuple[Target, ...], files: Files, base: Settings, overrides: object
) -> Project:
    problems: dict[str, Problem] = {}

    def provide(path: str) -> Parsed | None:
        found = files.rust(path)
        if isinstance(found, Problem):
            problems[path] = found
        return found if isinstance(found, Parsed) else None

    folder = package.folder if package else targets[-1].root.parent
    configured, trouble = settings_of(folder, files, base)
    configured = settings.overlaid(configured, overrides)
    partners = [(other, other.targets) for other in rust_cuda.partners(package, files)] if package else []
    specs, origins = _crates([(package, targets), *partners], files, configured)
    build, cuda, faults = build_config.read(folder, files), dict[str, CudaFile](), list[Problem]()
    if package is not None:
        enabled = features.resolve([package], {package.folder: package}, configured.compile)[package.folder]
        cuda, faults = forge.read(folder, files, enabled.own, configured.cuda, build.env)
        specs += [CrateSpec(_crate_name(Path(path).stem), path) for path in cuda]
        origins |= dict.fromkeys(cuda, Origin(package, DeviceCrate(None, None), enabled, {}))
    program = Program(specs, provide)
    # The instances of a library's generic kernels are made by the packages that launch them.
    if (
        package
        and not cuda
        and any(target.is_library for target in targets)
        and _has_generic_kernel(program, package, origins)
    ):
        users = [(other, other.targets) for other in cargo.neighbours(package, files) if _depends(other, package)]
        if users:
            specs, origins = _crates([(package, targets), *partners, *users], files, configured)
            program = Program(specs, provide)
    headers = forge.headers(cuda, files)
    saved, faulty = runs.read(folder, files)
    found = [*problems.values(), *faulty, *faults, *(p for p in (package and package.problem, trouble) if p)]
    return Project(name, folder, program, origins, configured, build, files.stamps, found, saved, cuda, headers)


def _has_generic_kernel(program: Program, package: Package, origins: Mapping[str, Origin]) -> bool:
    own = (crate for crate in program.crates if origins[crate.spec.root].package is package)
    return any(_GENERIC_KERNEL.search(parsed.source.data) for crate in own for parsed in crate.files.values())


def _depends(user: Package, used: Package) -> bool:
    return any(dependency.folder == used.folder for dependency in user.dependencies.values())


def _crates(
    roots: Sequence[tuple[Package | None, tuple[Target, ...]]], files: Files, configured: Settings
) -> tuple[list[CrateSpec], dict[str, Origin]]:
    """The crates of some targets, and the libraries of their path dependencies."""
    waiting = list(roots)
    local = {package.folder: package for package, _ in roots if package}
    for package, _ in waiting:
        for dependency in package.dependencies.values() if package and not _is_for_cpp(package, files) else ():
            place = dependency.folder
            if place and place not in local and not _is_api(dependency.package) and len(local) < _MAX_LOCAL_PACKAGES:
                other = cargo.read_package(place, files)
                if not other.is_macro:
                    local[place] = other
                    waiting.append((other, tuple(target for target in other.targets if target.is_library)))
    enabled = features.resolve([package for package, _ in roots if package], local, configured.compile)
    specs, origins = [], {}
    for package, targets in reversed(waiting):
        origin = Origin(None, DeviceCrate(None, None), Features(), {})
        if package is not None:
            device = device_crate.find(package, files)
            origin = Origin(package, device, enabled[package.folder], cargo.patches(package, files))
        dependencies = package.dependencies if package else {}
        renamed = {alias: dependency.package.replace("-", "_") for alias, dependency in dependencies.items()}
        libraries = {target.name: key(target.root) for target in targets if target.is_library}
        for alias, dependency in dependencies.items():
            other_targets = local[dependency.folder].targets if dependency.folder in local else ()
            for library in (target for target in other_targets if target.is_library):
                libraries[library.name if alias == renamed[alias] else alias] = key(library.root)
        for target in targets:
            root, device = key(target.root), origin.device
            origins[root] = origin
            specs.append(
                CrateSpec(_crate_name(target.name), root, libraries, renamed, device.generation, device.revision)
            )
    return specs, origins


def settings_of(folder: Path, files: Files, base: Settings) -> tuple[Settings, Problem | None]:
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
