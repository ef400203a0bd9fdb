"""Work out which features a build turns on, as Cargo does. Only packages on a path are looked into."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oxide_lsp.workspace.cargo import Dependency, DependencyKind, Package
from oxide_lsp.workspace.platforms import Platform


@dataclass(frozen=True)
class BuildPlan:
    """All that a build's features depend on, but for those that the user asks for."""

    root: Package
    local: Mapping[Path, Package]
    """By folder."""
    platform: Platform
    has_dev_dependencies: bool = False
    """It builds a test, an example or a benchmark."""


@dataclass(slots=True)
class EnabledFeatures:
    features: dict[object, set[str]] = field(default_factory=dict)
    """For each package of the build: by its folder, or else by the identity of the dependency on it."""
    optional_dependencies: set[tuple[Path, str]] = field(default_factory=set)
    """Those that are on, as the folder of the package that has one, and its alias."""


def resolve(plan: BuildPlan, requested: Iterable[str]) -> EnabledFeatures:
    """`requested` is what `--features` takes, with `default` unless that is switched off."""
    resolver = _FeatureResolver(plan)
    resolver.add_package(plan.root)
    for entry in requested:
        resolver.enable(plan.root, entry)
    return resolver.enabled


def asked_of(package: Package, features: Iterable[str], dependency: Dependency) -> frozenset[str] | None:
    """What a package with these features asks of one of its dependencies. None if that is optional and off."""
    table = package.features
    entries = [entry for name in features for entry in table.get(name, ())]
    asked = set(dependency.features)
    is_on = not dependency.is_optional or f"dep:{dependency.alias}" in entries
    for entry in entries:
        alias, _, feature = entry.partition("/")
        if feature and alias.removesuffix("?") == dependency.alias:
            asked.add(feature)
            is_on = is_on or not alias.endswith("?")
    return frozenset(asked) if is_on else None


class _FeatureResolver:
    def __init__(self, plan: BuildPlan) -> None:
        self.enabled = EnabledFeatures()
        self._plan = plan
        self._waiting: dict[tuple[Path, str], list[str]] = {}
        """What `alias?/feature` has asked of optional dependencies that are not on yet."""

    def add_package(self, package: Package) -> None:
        if package.folder in self.enabled.features:
            return
        self.enabled.features[package.folder] = set()
        for dependency in self._dependencies(package):
            if not dependency.is_optional:
                self._ask(dependency, dependency.features)

    def enable(self, package: Package, entry: str) -> None:
        """Takes one entry of a feature's list."""
        alias, _, feature = entry.partition("/")
        if feature:
            self._enable_in_dependency(package, alias.removesuffix("?"), feature, is_weak=alias.endswith("?"))
        elif entry.startswith("dep:"):
            self._enable_dependency(package, entry.removeprefix("dep:"))
        elif entry in package.features and entry not in self.enabled.features[package.folder]:
            self.enabled.features[package.folder].add(entry)
            for inner in package.features[entry]:
                self.enable(package, inner)

    def _enable_dependency(self, package: Package, alias: str) -> None:
        if (package.folder, alias) in self.enabled.optional_dependencies:
            return
        self.enabled.optional_dependencies.add((package.folder, alias))
        waiting = self._waiting.pop((package.folder, alias), [])
        for dependency in self._dependencies(package, alias):
            self._ask(dependency, [*dependency.features, *waiting])

    def _enable_in_dependency(self, package: Package, alias: str, feature: str, is_weak: bool) -> None:
        for dependency in self._dependencies(package, alias):
            is_on = (package.folder, alias) in self.enabled.optional_dependencies
            if dependency.is_optional and is_weak and not is_on:
                self._waiting.setdefault((package.folder, alias), []).append(feature)
                continue
            if dependency.is_optional and not is_weak:
                self._enable_dependency(package, alias)
                self.enable(package, alias)
            self._ask(dependency, [feature])

    def _ask(self, dependency: Dependency, features: Iterable[str]) -> None:
        package = self._plan.local.get(dependency.folder) if dependency.folder else None
        is_for_compiler = dependency.kind is DependencyKind.BUILD or (package is not None and package.is_macro)
        if is_for_compiler and not self._plan.root.unifies_all_features:
            return
        if package is None:
            self.enabled.features.setdefault(dependency.identity, set()).update(features)
            return
        self.add_package(package)
        for feature in features:
            self.enable(package, feature)

    def _dependencies(self, package: Package, alias: str | None = None) -> list[Dependency]:
        listed = (dependency for dependency in package.dependencies if alias in (None, dependency.alias))
        return [dependency for dependency in listed if self._counts(package, dependency)]

    def _counts(self, package: Package, dependency: Dependency) -> bool:
        plan = self._plan
        if dependency.kind is DependencyKind.DEV:
            wants_dev = plan.has_dev_dependencies or plan.root.unifies_all_features
            if package.folder != plan.root.folder or not wants_dev:
                return False
        return plan.root.unifies_all_features or plan.platform.matches(dependency.platform)
