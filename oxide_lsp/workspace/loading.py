"""Decide which crates a file is analysed with, and load them."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oxide_analyzers.model.kernels import Kernel, KernelFinder
from oxide_analyzers.model.loading import ProgramLoader
from oxide_analyzers.model.program import CrateSpec, Program
from oxide_analyzers.syntax import includes
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Source
from oxide_lsp.workspace import (
    build_config,
    crates,
    cuda_units,
    feature_choice,
    feature_goals,
    forge,
    manifests,
    package_graph,
    runs,
    rust_cuda,
    settings,
    settings_file,
)
from oxide_lsp.workspace.build_config import BuildConfig
from oxide_lsp.workspace.cargo import Package, Target, TargetKind
from oxide_lsp.workspace.crates import CrateRequest, CrateSet, Origin
from oxide_lsp.workspace.cuda_headers import HEADER_SUFFIXES
from oxide_lsp.workspace.cuda_units import CudaLoader, UnlistedBuild
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.feature_goals import GoalReader
from oxide_lsp.workspace.files import Files, OnDisk, Problem, key
from oxide_lsp.workspace.forge import CudaBuild
from oxide_lsp.workspace.package_graph import PackageGraph
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.questions import Answers, CudaAnswers
from oxide_lsp.workspace.settings import Settings

_SIGNS_OF_KERNELS = (b"cuda_device", b"cuda_host", b"cuda_core", b"cuda_macros", b"cuda_std", b"#[kernel", b"cutile")
_MAX_SIBLINGS = 64
_MAX_ROUNDS = 4


@dataclass(frozen=True, slots=True)
class LoadContext:
    """What a project depends on, besides the files on disk."""

    settings: Settings = field(default_factory=Settings)
    """The editor's. A project's `oxide-lsp.toml` goes before them."""
    overrides: object = None
    """Settings that go before all others, as a table."""
    open_files: Mapping[str, Source] = field(default_factory=dict)
    answers: Answers = field(default_factory=Answers)
    cuda_answers: CudaAnswers = field(default_factory=dict)
    wanted: frozenset[str] = frozenset()
    """More files that the user has asked about."""
    arch: str | None = None
    """The architecture that a command asks for. The kernels of a CUDA C++ file may depend on it."""


@dataclass(slots=True)
class _Memory:
    """What is kept between two loads of one project."""

    programs: ProgramLoader = field(default_factory=ProgramLoader)
    kernel_finder: KernelFinder = field(default_factory=KernelFinder)
    goal_reader: GoalReader = field(default_factory=GoalReader)
    cuda: CudaLoader = field(default_factory=CudaLoader)
    request: CrateRequest | None = None
    """The last one. Which crates to load depends on their kernels, so each load starts from this guess."""


class ProjectLoader:
    """Loads successive versions of projects. Use it from one thread."""

    def __init__(self) -> None:
        self.files = Files()
        self._memories: dict[str, _Memory] = {}
        self._includers: dict[Path, Path] = {}
        """The `.cu` file that each header was last shown with."""

    def load(self, path: Path, context: LoadContext) -> Project | None:
        """The project of a Rust or CUDA C++ file. None, at little cost, where there can be no kernels."""
        if path.suffix == cuda_units.SUFFIX:
            return self._of_cuda_file(path, context)
        if path.suffix in HEADER_SUFFIXES:
            return self._of_header(path, context)
        return self._of_rust_file(path, context)

    def _of_rust_file(self, path: Path, context: LoadContext) -> Project | None:
        files = self.files
        files.start(context.open_files)
        package = manifests.find_package(path, files)
        has_signs = _has_signs_of_kernels(files.source(key(path)))
        if package is not None and (has_signs or _may_have_kernels(package, files)):
            project = self._load(key(package.folder), package, None, path, context)
            if project.source(key(path)) is not None:
                return project
        for root in _possible_roots(path, files, is_loose=package is None):
            source = files.source(key(root))
            if source is not None and (has_signs or _has_signs_of_kernels(source)):
                project = self._load(key(root), package, root, path, context)
                if project.source(key(path)) is not None:
                    return project
        return None

    def _of_cuda_file(self, path: Path, context: LoadContext) -> Project | None:
        """That of its package if the build script lists it, and else one of its own."""
        files = self.files
        files.start(context.open_files)
        if files.source(key(path)) is None:
            return None
        package = manifests.find_package(path, files)
        alone = _Load(files, self._memories.setdefault(key(path), _Memory()), package, path, path, context)
        unlisted = alone.unlisted_build()
        if package is not None and unlisted.is_listed_with_some_features:
            project = self._load(key(package.folder), package, None, path, context)
            if key(path) in project.origins:
                return project
        return alone.cuda_project(unlisted.build)

    def _of_header(self, path: Path, context: LoadContext) -> Project | None:
        """That of a `.cu` file that includes it: an open one, if there is any."""
        files = self.files
        files.start(context.open_files)
        header = files.source(key(path))
        if not isinstance(header, Source):
            return None
        package = manifests.find_package(path, files)
        known = [*sorted(context.open_files), key(self._includers.get(path, path))]
        for includer in cuda_units.possible_includers(header, known, package, files):
            project = self._of_cuda_file(includer, context)
            unit = project.cuda.get(key(includer)) if project else None
            if unit is not None and key(path) in unit.question.headers.entrances:
                self._includers[path] = includer
                return project
        return None

    def keep_only(self, project_keys: Collection[str]) -> None:
        self._memories = {name: memory for name, memory in self._memories.items() if name in project_keys}

    def _load(self, name: str, package: Package | None, root: Path | None, path: Path, context: LoadContext) -> Project:
        memory = self._memories.setdefault(name, _Memory())
        return _Load(self.files, memory, package, root, path, context).project(name)


def load_project(path: Path, context: LoadContext | None = None) -> Project | None:
    return ProjectLoader().load(path, context or LoadContext())


class _Load:
    """One load of one project. `root` is a file that is a crate by itself, as it is no part of a package's targets."""

    def __init__(
        self,
        files: Files,
        memory: _Memory,
        package: Package | None,
        root: Path | None,
        path: Path,
        context: LoadContext,
    ) -> None:
        self._files = files
        self._memory = memory
        self._package = package
        self._root = root
        self._path = key(path)
        self._context = context
        self._folder = package.folder if package else (root or path).parent
        configured, self._settings_problem = settings_file.settings_of(self._folder, files, context.settings)
        self._settings = settings.overlaid(configured, context.overrides)
        self._build: BuildConfig = files.remembered(("build", self._folder), self._read_build_config)
        self._unreadable: dict[str, Problem] = {}
        self._graph: PackageGraph | None = None
        self._cuda = memory.cuda
        self._forge_problems: list[Problem] = []

    def _read_build_config(self) -> BuildConfig:
        return build_config.read(self._folder, self._files)

    def project(self, name: str) -> Project:
        request = self._memory.request or CrateRequest((), self._configured_choice())
        for _ in range(_MAX_ROUNDS):
            request, crate_set = self._crates(request)
            self._unreadable = {}
            program = self._memory.programs.load(crate_set.specs, self._provide)
            self._memory.request = loaded = request
            request = self._revised(request, program, crate_set.origins)
            if request == loaded:
                break
        self._watch_included_data(program)
        return self._finished(name, program, crate_set, loaded.choice)

    def unlisted_build(self) -> UnlistedBuild:
        """For a `.cu` file as the root."""
        choice = self._configured_choice()
        return cuda_units.build_on_its_own(
            Path(self._path), self._package, choice, self._files, self._settings.cuda, self._build.env
        )

    def cuda_project(self, build: CudaBuild) -> Project:
        """A `.cu` file by itself. It has its package's settings and saved runs, and none of its Rust."""
        crate_set = self._with_cuda_files(CrateSet(), {self._path: build}, package=None)
        program = self._memory.programs.load(crate_set.specs, self._provide)
        return self._finished(self._path, program, crate_set, FeatureChoice())

    def _finished(self, name: str, program: Program, crate_set: CrateSet, choice: FeatureChoice) -> Project:
        saved_runs, run_problems = runs.read(self._folder, self._files)
        package = self._graph.roots[0] if self._graph else None
        problems = [*self._relevant_unreadable(crate_set), *run_problems, *self._forge_problems, *self._cuda.problems]
        problems += filter(None, (package.problem if package else None, self._settings_problem))
        units = self._cuda.with_wanted({self._path, *self._context.open_files, *self._context.wanted}, program)
        return Project(
            name,
            self._folder,
            package,
            program,
            crate_set.origins,
            self._settings,
            self._build,
            features=choice,
            options=crate_set.options,
            patches=self._graph.patches if self._graph else {},
            stamps=self._files.stamps,
            open_questions=tuple(crate_set.open_questions),
            problems=problems,
            runs=saved_runs,
            cuda=units,
            outlines=self._cuda.outlines(program, units),
        )

    def _provide(self, path: str) -> Parsed | None:
        if path.endswith(cuda_units.SUFFIX) or self._cuda.sketch(path):
            return self._cuda.sketch(path)
        parsed = self._files.rust(path)
        if isinstance(parsed, Problem):
            self._unreadable[path] = parsed
            return None
        return parsed

    def _relevant_unreadable(self, crate_set: CrateSet) -> list[Problem]:
        """A file of another package is no concern of ours. If a kernel needs it, that kernel's status says so."""
        packages = (origin.package for origin in crate_set.origins.values() if origin.package)
        folders = sorted({package.folder for package in packages}, key=lambda folder: -len(folder.parts))
        relevant = []
        for path, problem in self._unreadable.items():
            home = next((folder for folder in folders if Path(path).is_relative_to(folder)), self._folder)
            if home == self._folder:
                relevant.append(problem)
        return relevant

    def _watch_included_data(self, program: Program) -> None:
        for crate in program.crates:
            for parsed in crate.files.values():
                for path in includes.files_named_in(parsed, crate.spec.environment):
                    self._files.stamp(OnDisk(path))

    # Crates

    def _crates(self, request: CrateRequest) -> tuple[CrateRequest, CrateSet]:
        """The request with its targets filled in, and its crates."""
        files = self._files
        request = replace(request, extra_rustflags=self._build.rustflags)
        if self._package is None:
            request = replace(request, targets=self._targets(None))
            return request, crates.loose_crates(request, self._folder, files)
        partners = [partner.folder for partner in rust_cuda.partners(self._package, files)]
        folders = list(dict.fromkeys([self._folder, *partners, *sorted(request.users)]))
        packages = self._graph = package_graph.read(folders, files, self._context.answers)
        request = replace(request, targets=self._targets(packages.roots[0]))
        answers = self._context.answers
        crate_set = files.remembered(
            ("crates", packages, request, answers), lambda: crates.package_crates(packages, request, files, answers)
        )
        return request, self._with_listed_cuda_files(crate_set, packages.roots[0])

    def _targets(self, package: Package | None) -> tuple[Target, ...]:
        if self._root is None:
            return package.targets if package else ()
        single_file = Target(self._root.stem, self._root, TargetKind.BINARY, package.edition if package else "2024")
        return (package.library, single_file) if package and package.library else (single_file,)

    def _with_listed_cuda_files(self, rust: CrateSet, package: Package) -> CrateSet:
        own_origins = (origin for origin in rust.origins.values() if origin.package is package)
        features = next((origin.features for origin in own_origins), frozenset[str]())
        reading = forge.read(self._folder, self._files, features, self._settings.cuda, self._build.env)
        self._forge_problems = reading.problems
        return self._with_cuda_files(rust, reading.listed, package)

    def _with_cuda_files(self, rust: CrateSet, builds: Mapping[str, CudaBuild], package: Package | None) -> CrateSet:
        """`package` is the one whose build script lists them."""
        compile_settings = self._settings.compile
        arch = self._context.arch or compile_settings.arch or self._build.arch
        answers = self._context.cuda_answers
        self._cuda.load(builds, self._files, answers, arch, compile_settings.timeout, is_listed=package is not None)
        whole = CrateSet(list(rust.specs), dict(rust.origins), rust.open_questions, rust.options)
        for path in builds:
            target = Target(Path(path).stem, Path(path), TargetKind.LIBRARY)
            whole.add(CrateSpec(crates.identifier(target.name), path), Origin(package, target))
        return whole

    # What depends on the kernels

    def _revised(self, request: CrateRequest, program: Program, origins: Mapping[str, Origin]) -> CrateRequest:
        """The request that the kernels of a program call for."""
        kernels = self._memory.kernel_finder.find(program)
        own_kernels = [kernel for kernel in kernels if self._is_own(origins[kernel.crate.spec.root])]
        in_libraries = [kernel for kernel in own_kernels if origins[kernel.crate.spec.root].target.is_library]
        exported = [] if self._cuda.units else in_libraries
        has_dev_dependencies = self._needs_dev_dependencies(own_kernels, origins)
        users = self._users() if exported else frozenset[Path]()
        return replace(
            request,
            choice=self._choose_features(program, kernels, origins, has_dev_dependencies),
            has_dev_dependencies=has_dev_dependencies,
            users=users,
            users_add_features=bool(users) and any(kernel.is_generic for kernel in exported),
        )

    def _is_own(self, origin: Origin) -> bool:
        return origin.package is None or origin.package.folder == self._folder

    def _needs_dev_dependencies(self, kernels: Sequence[Kernel], origins: Mapping[str, Origin]) -> bool:
        """Whether the kernels that the user is looking at, or else all, are in tests, examples or benchmarks."""
        in_view = [kernel for kernel in kernels if kernel.name_span.path == self._path] or kernels
        targets = [origins[kernel.crate.spec.root].target for kernel in in_view]
        return bool(targets) and all(target.has_dev_dependencies for target in targets)

    def _users(self) -> frozenset[Path]:
        """The packages nearby that depend on this one. They have its kernels' launches, and make their instances."""
        if self._package is None:
            return frozenset()
        users = set()
        for neighbour in manifests.neighbours(self._package, self._files):
            if any(dependency.folder == self._folder for dependency in neighbour.dependencies):
                users.add(neighbour.folder)
        return frozenset(users)

    def _configured_choice(self) -> FeatureChoice:
        """The settings hold for many packages, so a feature that this one lacks is left out."""
        compile_settings = self._settings.compile
        names = list(compile_settings.features)
        if (package := self._package) is not None:
            names = [name.removeprefix(f"{package.name}/") for name in names]
            known = {*package.features, *(dependency.alias for dependency in package.dependencies)}
            names = [name for name in names if name.partition("/")[0] in known]
        return FeatureChoice(tuple(names), compile_settings.default_features)

    def _choose_features(
        self, program: Program, kernels: Sequence[Kernel], origins: Mapping[str, Origin], has_dev_dependencies: bool
    ) -> FeatureChoice:
        start = self._configured_choice()
        effects = None
        if (packages := self._graph) is not None:
            if not packages.roots[0].features:
                return start
            plan = crates.build_plan(packages, packages.roots[0], has_dev_dependencies)
            name = ("effects", packages, has_dev_dependencies)
            effects = self._files.remembered(name, lambda: feature_goals.effects_in(plan))
        elif not any(b"feature" in source.data for source in program.sources.values()):
            return start
        is_chosen = bool(start.features) or not start.has_default or "default" in self._settings.compile.features
        goals = self._memory.goal_reader.read(program, kernels, origins, effects, self._path, is_chosen)
        return feature_choice.choose(start, goals, may_drop_default=not is_chosen)


def _has_signs_of_kernels(source: Source | Problem | None) -> bool:
    if isinstance(source, Problem):
        # A file that was refused unread may have kernels, so the user must hear of it.
        return not source.source.data or _has_signs_of_kernels(source.source)
    return source is not None and any(sign in source.data for sign in _SIGNS_OF_KERNELS)


def _may_have_kernels(package: Package, files: Files) -> bool:
    if package.problem is not None:
        return any(word in package.problem.source.data for word in (b"cuda-device", b"cuda-host"))
    uses_api = any(package_graph.is_api(dependency.package) for dependency in package.dependencies)
    uses_cutile = any(dependency.package == "cutile" for dependency in package.dependencies)
    return uses_api or uses_cutile or forge.is_used(package.folder, files)


def _possible_roots(path: Path, files: Files, is_loose: bool) -> Iterator[Path]:
    """The files that may have this one as a module, and then itself."""
    for folder in list(path.parents)[:3]:
        yield from (folder / name for name in ("lib.rs", "main.rs") if folder / name != path)
    module = path.parent if path.name == "mod.rs" else path
    declaration = re.compile(rb"\bmod\s+" + re.escape(module.stem.encode()) + rb"\s*;")
    for sibling in sorted(itertools.islice(module.parent.glob("*.rs"), _MAX_SIBLINGS)) if is_loose else ():
        source = files.source(key(sibling)) if sibling != path else None
        if isinstance(source, Source) and declaration.search(source.data):
            yield sibling
    yield path
