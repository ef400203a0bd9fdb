"""Cargo's packages, targets and dependencies. Both Cargo's answers and our own reader fill these in."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from oxide_lsp.workspace.files import Problem

MANIFEST = "Cargo.toml"
LOCK_FILE = "Cargo.lock"
BAD_MANIFEST = "invalid-manifest"
DEFAULT_FEATURE = "default"


def crate_name(name: str) -> str:
    """How code spells the name of a package or a target."""
    return name.replace("-", "_")


class DependencyKind(StrEnum):
    """The values are the names of the manifest's tables."""

    NORMAL = "dependencies"
    DEV = "dev-dependencies"
    BUILD = "build-dependencies"


class TargetKind(StrEnum):
    LIBRARY = "lib"
    BINARY = "bin"
    EXAMPLE = "example"
    TEST = "test"
    BENCH = "bench"


@dataclass(frozen=True, slots=True)
class Resolved:
    """The package that Cargo has picked for a dependency that is not on a path."""

    version: str
    folder: Path
    library: str | None


@dataclass(frozen=True, slots=True)
class Dependency:
    alias: str
    """Its key in the manifest."""
    package: str
    folder: Path | None = None
    """Where it is, for a `path` dependency or one that `[patch]` puts on a path."""
    source: tuple[tuple[str, str], ...] = ()
    """The keys of its entry that say where it comes from: `version`, `git`, `rev` and so on."""
    features: frozenset[str] = frozenset()
    """With `default`, unless that is switched off."""
    kind: DependencyKind = DependencyKind.NORMAL
    platform: str | None = None
    """A target triple or a `cfg(...)`, if it is only for some targets."""
    is_optional: bool = False
    resolved: Resolved | None = None

    @property
    def identity(self) -> object:
        """The same for the entries that Cargo builds once, with the features of them all."""
        if self.folder is not None:
            return self.folder
        return (self.package, self.resolved.version) if self.resolved else (self.package, _series(self))

    @property
    def name_in_code(self) -> str:
        """Unless its package is on a path and gives its library another name."""
        if self.alias == self.package and self.resolved and self.resolved.library:
            return self.resolved.library
        return crate_name(self.alias)

    def source_key(self, name: str) -> str | None:
        return dict(self.source).get(name)


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    root: Path
    kind: TargetKind
    edition: str = "2024"
    required_features: tuple[str, ...] = ()

    @property
    def is_library(self) -> bool:
        return self.kind is TargetKind.LIBRARY

    @property
    def has_dev_dependencies(self) -> bool:
        return self.kind not in (TargetKind.LIBRARY, TargetKind.BINARY)

    @property
    def flag(self) -> str:
        """What tells Cargo to build it."""
        return "--lib" if self.is_library else f"--{self.kind}={self.name}"


@dataclass(frozen=True, slots=True)
class Package:
    folder: Path
    workspace: Path
    name: str
    version: str = "0.0.0"
    edition: str = "2024"
    targets: tuple[Target, ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    feature_table: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """With the features that optional dependencies imply."""
    build_script: Path | None = None
    links: str | None = None
    is_macro: bool = False
    unifies_all_features: bool = False
    """Its workspace has Cargo's first resolver, for which all platforms and all kinds of dependency count."""
    problem: Problem | None = None

    @property
    def features(self) -> dict[str, tuple[str, ...]]:
        return dict(self.feature_table)

    @property
    def library(self) -> Target | None:
        return next((target for target in self.targets if target.is_library), None)

    def depends_on(self, *packages: str) -> bool:
        return any(crate_name(dependency.package) in packages for dependency in self.dependencies)


def _series(dependency: Dependency) -> object:
    """Its source, with a version cut to the part that compatible versions share."""
    if dependency.source_key("git"):
        return tuple(entry for entry in dependency.source if entry[0] != "version")
    numbers = (dependency.source_key("version") or "").lstrip("^~=> ").partition(",")[0].split(".")
    return tuple(numbers[:2] if numbers[0] == "0" else numbers[:1])
