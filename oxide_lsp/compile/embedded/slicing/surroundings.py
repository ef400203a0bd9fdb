"""What a device view is compiled with: the exact configuration of each crate, and the outside crates that are there."""

from collections.abc import Mapping
from dataclasses import dataclass

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax.conditions import Option
from oxide_analyzers.syntax.nodes import Path
from oxide_lsp.compile.embedded import reexports
from oxide_lsp.compile.embedded.library import HOST_API_NAMES, Library
from oxide_lsp.compile.embedded.slicing.faults import Fault
from oxide_lsp.compile.embedded.slicing.routes import Piece
from oxide_lsp.compile.embedded.source import SUPPORT_CRATE
from oxide_lsp.workspace.cargo import Dependency, crate_name
from oxide_lsp.workspace.project import Project

API = frozenset({"cuda_device", "cuda_macros", "cuda_std", "cuda_std_macros"})
"""The GPU libraries that every device view has."""
STANDARD = frozenset({"core", "std", "alloc"})
HOST_API = frozenset({"cuda_host", "cuda_core", "cuda_async", "cuda_bindings", "cust"})


@dataclass(frozen=True, eq=False)
class Surroundings:
    project: Project
    library: Library
    configurations: Mapping[Crate, Configuration]
    compiler_options: frozenset[Option]
    """Those that rustc sets by itself."""

    def dependencies_named(self, user: Crate, name: str) -> list[Dependency]:
        """`name` is the name in code, or that of the package."""
        dependencies = self.project.origin(user).dependencies
        by_own_name = [entry for entry in dependencies if entry.name_in_code == name]
        return by_own_name or [entry for entry in dependencies if crate_name(entry.package) == name]

    def has_crate(self, user: Crate, name: str) -> bool:
        """Whether rustc finds an outside crate by the name that code, or the resolver, has for it."""
        if name in STANDARD or name == SUPPORT_CRATE or user.spec.renamed.get(name, name) in API:
            return True
        linked = self.library.dependencies
        if dependencies := self.dependencies_named(user, name):
            return any(dependency.identity in linked for dependency in dependencies)
        return any(artifact.crate == name for artifact in linked.values())

    def is_known_crate(self, user: Crate, name: str) -> bool:
        """Whether a name is that of a crate, linked or not. Any other name may be a type, or a mistake."""
        return name in user.spec.renamed or name in self.project.program.dialect.crates or self.has_crate(user, name)

    def lacks(self, user: Crate, name: str, path: Path) -> bool:
        """Whether a path that starts with the crate `name` is sure to be missing."""
        if user.spec.renamed.get(name, name) in HOST_API:
            return HOST_API_NAMES.isdisjoint(path[-1:]) or path[0] not in ("cuda_host", "cuda_core")
        return self.is_known_crate(user, name) and not self.has_crate(user, name)

    def missing_crate(self, culprit: Piece | None, user: Crate, path: Path, doing: str = "uses") -> Fault:
        """For code that needs something of a crate which is not linked."""
        name = path[0]
        problem = f"{doing} `{'::'.join(path)}`, and the preview does not link `{name}`"
        if name in HOST_API:
            return Fault(culprit, f"{problem}, which is for the host; keep it out of what the kernel calls")
        dependencies = self.dependencies_named(user, name)
        if not dependencies:
            return Fault(culprit, f"{problem}; list it under [dependencies] in a Cargo.toml")
        return self._unlinked(culprit, problem, dependencies)

    def missing_reexport(self, culprit: Piece, name: str) -> Fault | None:
        """For code that needs a crate which `cuda_std` exports. None if that is linked."""
        crates = self.project.program.with_dependencies(culprit.scope.crate)
        listed = (entry for crate in crates for entry in self.project.origin(crate).dependencies)
        dependency = reexports.dependencies(listed)[name]
        if dependency.identity in self.library.dependencies and dependency.identity not in self.library.unavailable:
            return None
        return self._unlinked(
            culprit, f"needs `cuda_std::{name}`, and the preview does not link `{name}`", [dependency]
        )

    def _unlinked(self, culprit: Piece | None, problem: str, dependencies: list[Dependency]) -> Fault:
        failure = self.library.unavailable.get(dependencies[-1].identity)
        if failure is None:
            return Fault(culprit, problem, dependencies=tuple(dependencies))
        return Fault(culprit, f"{problem}: {failure.reason}", needs_fetch=failure.needs_fetch)

    def awaited_script(self, culprit: Piece, crate: Crate) -> Fault:
        """For code that depends on a build script which has not run, or has failed."""
        origin = self.project.origin(crate)
        assert origin.package is not None
        problem = f"depends on the build script of `{origin.package.name}`"
        if (outcome := origin.script_outcome) is not None:
            return Fault(culprit, f"{problem}, and that {outcome.failure}", needs_fetch=outcome.needs_fetch)
        return Fault(culprit, f"{problem}, and that is being run", script=origin.script)
