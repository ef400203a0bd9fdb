"""From packages and a choice of features to the crates of a program."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.program import CrateSpec
from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import Option
from oxide_analyzers.text import Source
from oxide_lsp.workspace import cargo_config, device_crate, features, platforms, rust_cuda
from oxide_lsp.workspace.cargo import DEFAULT_FEATURE, Dependency, DependencyKind, Package, Target, crate_name
from oxide_lsp.workspace.device_crate import DeviceCrate
from oxide_lsp.workspace.feature_choice import FeatureChoice
from oxide_lsp.workspace.features import BuildPlan
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.package_graph import PackageGraph
from oxide_lsp.workspace.platforms import Platform
from oxide_lsp.workspace.questions import Answers, FeatureQuestion, Question, ScriptOutcome, ScriptQuestion

_KERNEL_OUTSIDE_COMMENT = re.compile(rb"^(?![ \t]*//).*#\[(?:\w+::)?kernel\b", re.MULTILINE)


@dataclass(frozen=True)
class Origin:
    """Where a crate comes from. A loose file has no package."""

    package: Package | None
    target: Target
    device: DeviceCrate = field(default_factory=DeviceCrate)
    features: frozenset[str] = frozenset()
    dependencies: tuple[Dependency, ...] = ()
    """Those that it can use on this platform, each with all the features that the build gives it."""
    script: ScriptQuestion | None = None
    """What would run its package's build script."""
    script_outcome: ScriptOutcome | None = None
    is_only_for_launches: bool = False
    """It is loaded because it uses the project's kernels, and is no part of what they need."""


@dataclass(slots=True)
class CrateSet:
    specs: list[CrateSpec] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    """By each crate's root file."""
    open_questions: list[Question] = field(default_factory=list)
    options: frozenset[Option] = frozenset()
    """Those that `--cfg` flags set for every crate."""

    def add(self, spec: CrateSpec, origin: Origin) -> None:
        if spec.root not in self.origins:
            self.specs.append(spec)
            self.origins[spec.root] = origin


@dataclass(frozen=True, slots=True)
class CrateRequest:
    """Which crates are wanted, and how they are built."""

    targets: tuple[Target, ...]
    """Of the project's own package."""
    choice: FeatureChoice
    has_dev_dependencies: bool = False
    users: frozenset[Path] = frozenset()
    """The root packages that are there because they depend on the project's own."""
    users_add_features: bool = False
    """The kernels are generic, so their users decide how they are built."""
    extra_rustflags: tuple[str, ...] = ()


def identifier(name: str) -> str:
    """A crate name that rustc takes."""
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def loose_crates(request: CrateRequest, folder: Path, files: Files) -> CrateSet:
    """For files that belong to no package."""
    flags = cargo_config.rustflags(cargo_config.config_files(folder, files), platforms.likely_host())
    options = cargo_config.cfg_options([*flags, *request.extra_rustflags])
    configuration = Configuration(options.union(map(conditions.feature, request.choice.features)))
    crates = CrateSet()
    for target in request.targets:
        spec = CrateSpec(identifier(target.name), key(target.root), configuration=configuration)
        crates.add(spec, Origin(None, target, features=frozenset(request.choice.features)))
    return crates


def package_crates(graph: PackageGraph, request: CrateRequest, files: Files, answers: Answers) -> CrateSet:
    """The targets of the root packages, after the libraries that they depend on."""
    return _CratePlanner(graph, request, files, answers).crates()


def build_plan(graph: PackageGraph, root: Package, has_dev_dependencies: bool) -> BuildPlan:
    platform = platforms.RUST_CUDA_DEVICE if rust_cuda.has_kernels(root) else graph.host
    return BuildPlan(root, graph.local, platform, has_dev_dependencies)


class _CratePlanner:
    def __init__(self, graph: PackageGraph, request: CrateRequest, files: Files, answers: Answers) -> None:
        self._graph = graph
        self._request = request
        self._files = files
        self._answers = answers
        self._root = graph.roots[0]
        configs = cargo_config.config_files(self._root.folder, files)
        flags = [*cargo_config.rustflags(configs, graph.host), *request.extra_rustflags]
        self._options = cargo_config.cfg_options(flags)
        self._result = CrateSet(options=self._options)
        self._variables = cargo_config.variables(configs)
        self._features: dict[object, frozenset[str]] = {}
        self._platforms: dict[object, Platform] = {}
        self._other_builds: set[Path] = set()

    def crates(self) -> CrateSet:
        graph = self._graph
        if graph.question is not None and graph.metadata is None:
            self._result.open_questions.append(graph.question)
        self._resolve_features()
        root_folders = {package.folder for package in graph.roots}
        needed = self._reached_from([package for package in graph.roots if package.folder not in self._request.users])
        for package in reversed(self._reached_from(graph.roots)):
            targets: Sequence[Target] = [package.library] if package.library else []
            if package is self._root:
                targets = self._request.targets
            elif package.folder in root_folders:
                targets = package.targets
            self._add_package(package, targets, is_only_for_launches=package not in needed)
        return self._result

    def _reached_from(self, roots: Sequence[Package]) -> list[Package]:
        """Without the packages that only the compiler runs: macros, and what build scripts use."""
        reached = list(roots)
        folders = {package.folder for package in roots}
        for package in reached:
            for dependency in self._usable(package, has_dev_dependencies=package in roots):
                used = self._graph.local.get(dependency.folder) if dependency.folder else None
                if used is not None and not used.is_macro and used.folder not in folders:
                    folders.add(used.folder)
                    reached.append(used)
        return reached

    # Features

    def _resolve_features(self) -> None:
        """Each root package is a build of its own. A package that several builds have gets the first one's features."""
        graph = self._graph
        request = self._request
        for root in sorted(graph.roots, key=lambda package: not rust_cuda.has_kernels(package)):
            is_own = root is self._root
            requested = request.choice.requested if is_own else (DEFAULT_FEATURE,)
            for has_dev_dependencies in (is_own and request.has_dev_dependencies, True):
                plan = build_plan(graph, root, has_dev_dependencies)
                enabled = features.resolve(plan, requested).features
                for identity, names in enabled.items():
                    self._features.setdefault(identity, frozenset(names))
                    self._platforms.setdefault(identity, plan.platform)
            if root.folder in request.users:
                self._compare_with_user(root, enabled)
        if not request.users_add_features and not rust_cuda.has_kernels(self._root):
            self._take_cargos_features()

    def _compare_with_user(self, user: Package, enabled: Mapping[object, set[str]]) -> None:
        for package in self._reached_from([self._root]):
            alone = self._features.get(package.folder, frozenset())
            users = frozenset(enabled.get(package.folder, alone))
            if self._request.users_add_features:
                self._features[package.folder] = alone | users
            elif users - {DEFAULT_FEATURE} != alone - {DEFAULT_FEATURE}:
                self._other_builds.add(user.folder)

    def _take_cargos_features(self) -> None:
        """Cargo also sees what the packages of registries ask of each other."""
        graph = self._graph
        if graph.question is None or graph.metadata is None or not graph.metadata.is_resolved:
            return
        question = FeatureQuestion(graph.question, self._request.choice, self._request.has_dev_dependencies)
        answer = self._answers.features.get(question)
        if answer is None:
            self._result.open_questions.append(question)
            return
        for package in graph.local.values():
            if (package.name, package.version) in answer:
                self._features[package.folder] = answer[package.name, package.version]
            for dependency in package.dependencies:
                if dependency.resolved and (dependency.package, dependency.resolved.version) in answer:
                    self._features[dependency.identity] = answer[dependency.package, dependency.resolved.version]

    def _usable(self, package: Package, has_dev_dependencies: bool) -> list[Dependency]:
        """Optional ones that are off count too, so that code which is switched off can be followed."""
        platform = self._platforms.get(package.folder, self._graph.host)
        kinds = [DependencyKind.NORMAL, DependencyKind.DEV] if has_dev_dependencies else [DependencyKind.NORMAL]
        return [entry for entry in package.dependencies if entry.kind in kinds and platform.matches(entry.platform)]

    # Crates

    def _add_package(self, package: Package, targets: Sequence[Target], is_only_for_launches: bool) -> None:
        own_features = self._features.get(package.folder, frozenset())
        environment = self._variables | _cargos_variables(package)
        script = self._script_question(package, own_features, environment)
        outcome = self._script_outcome(script)
        options = self._options.union(map(conditions.feature, own_features))
        has_run = outcome is not None and outcome.failure is None
        if outcome is not None and has_run:
            options |= outcome.options
            environment |= outcome.environment
        device = device_crate.find(package, self._root, self._files)
        is_root = any(root is package for root in self._graph.roots)
        usable = self._usable(package, has_dev_dependencies=is_root)
        dependencies = [replace(entry, features=self._features.get(entry.identity, entry.features)) for entry in usable]
        # Where a name has a normal entry and one for development, the normal one goes last, and so wins.
        dependencies.sort(key=lambda entry: entry.kind is DependencyKind.NORMAL)
        for target in targets:
            name = identifier(target.name)
            spec = CrateSpec(
                name,
                key(target.root),
                local=self._local_libraries(package, target, dependencies),
                renamed={entry.name_in_code: crate_name(entry.package) for entry in (*package.dependencies, *usable)},
                generation=device.generation,
                revision=device.revision,
                configuration=Configuration(options, awaits_build_script=script is not None and not has_run),
                environment=environment | {"CARGO_CRATE_NAME": name},
                is_other_build=package.folder in self._other_builds,
            )
            origin = Origin(
                package, target, device, own_features, tuple(dependencies), script, outcome, is_only_for_launches
            )
            self._result.add(spec, origin)

    def _local_libraries(self, package: Package, target: Target, dependencies: list[Dependency]) -> dict[str, str]:
        libraries = {}
        if package.library is not None and not target.is_library:
            libraries[package.library.name] = key(package.library.root)
        for dependency in dependencies:
            used = self._graph.local.get(dependency.folder) if dependency.folder else None
            if used is not None and used.library is not None and not used.is_macro:
                name = used.library.name if dependency.alias == dependency.package else dependency.name_in_code
                libraries[name] = key(used.library.root)
        return libraries

    # Build scripts

    def _script_question(
        self, package: Package, own_features: frozenset[str], environment: Mapping[str, str]
    ) -> ScriptQuestion | None:
        if package.build_script is None:
            return None
        dependencies = []
        for dependency in package.dependencies:
            if dependency.kind is DependencyKind.BUILD and self._graph.host.matches(dependency.platform):
                asked = features.asked_of(package, own_features, dependency)
                if asked is not None:
                    dependencies.append(replace(dependency, features=asked))
        return ScriptQuestion(package, own_features, tuple(dependencies), self._options, tuple(environment.items()))

    def _script_outcome(self, question: ScriptQuestion | None) -> ScriptOutcome | None:
        """An outcome that is out of date stands in until the script has run again, which compiling waits for."""
        outcome = self._answers.scripts.get(question) if question else None
        if question is not None and outcome is not None:
            changed = [path for path, stamp in outcome.watched.items() if self._files.stamp(path) != stamp]
            if changed:
                self._result.open_questions.append(question)
        elif question is not None and self._writes_kernels(question.package):
            self._result.open_questions.append(question)
        return outcome

    def _writes_kernels(self, package: Package) -> bool:
        """Such a script runs at once, since no kernel that we know of would ask for it."""
        script = self._files.source(key(package.build_script)) if package.build_script else None
        return isinstance(script, Source) and _KERNEL_OUTSIDE_COMMENT.search(script.data) is not None


def _cargos_variables(package: Package) -> dict[str, str]:
    numbers, _, label = package.version.partition("+")[0].partition("-")
    major, minor, patch = (*numbers.split("."), "0", "0")[:3]
    return {
        "CARGO_MANIFEST_DIR": str(package.folder),
        "CARGO_MANIFEST_PATH": str(package.folder / "Cargo.toml"),
        "CARGO_PKG_NAME": package.name,
        "CARGO_PKG_VERSION": package.version,
        "CARGO_PKG_VERSION_MAJOR": major,
        "CARGO_PKG_VERSION_MINOR": minor,
        "CARGO_PKG_VERSION_PATCH": patch,
        "CARGO_PKG_VERSION_PRE": label,
    }
