"""Resolve a path, and tell all that the resolution passed through."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.names import Ambiguous, Resolver, Space, Target
from oxide_analyzers.model.program import Crate, Item, Program, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.conditions import Condition
from oxide_analyzers.syntax.declarations import Import
from oxide_analyzers.syntax.nodes import Path


@dataclass(frozen=True, slots=True)
class ScopedImport:
    """An import in one crate. Crates that share a file share its `Import` objects."""

    scope: Scope
    entry: Import

    @property
    def key(self) -> str:
        return f"{self.scope.key} use {'::'.join(self.entry.path)} as {self.entry.name}"


Piece = Item | ScopedImport
"""What a slice has or lacks as a whole."""


@dataclass(slots=True)
class Route:
    target: Target | None = None
    pieces: dict[Piece, None] = field(default_factory=dict)
    """The modules and imports on the way, and the items at its end, in order."""
    misses: dict[tuple[Scope, str], None] = field(default_factory=dict)
    """The names that were looked for in vain, each with the scope. A macro call may declare one."""
    outside: dict[tuple[Crate, str], None] = field(default_factory=dict)
    """The names that were taken for crates outside the program, as written, each with the crate that wrote it."""
    crates: dict[Crate, None] = field(default_factory=dict)
    """The program's crates that were entered by name."""

    def extend(self, other: "Route") -> None:
        self.pieces |= other.pieces
        self.misses |= other.misses
        self.outside |= other.outside
        self.crates |= other.crates


class RouteFinder(Resolver):
    """Goes by the exact configuration that rustc is given. It stops at a type, whose members are found by name."""

    def __init__(self, program: Program, configurations: Mapping[Crate, Configuration]) -> None:
        super().__init__(program)
        self._configurations = configurations
        self._routes: dict[tuple[Scope, Path, Space], Route] = {}
        self._current = Route()
        self._trying: set[ScopedImport] = set()

    def holds(self, crate: Crate, condition: Condition) -> bool | None:
        return self._configurations[crate].holds(condition)

    def route(self, scope: Scope, path: Path, space: Space) -> Route:
        route = self._routes.get((scope, path, space))
        if route is None:
            outer = self._current
            route = self._current = Route()
            route.target = self._resolve(scope, path, space) if path else None
            self._current = outer
            if not self._open:
                self._routes[scope, path, space] = route
        return route

    def resolve(self, scope: Scope, path: Path, space: Space) -> Target | None:
        route = self.route(scope, path, space)
        if route.target is None:
            self._current.misses |= route.misses
        else:
            self._current.extend(route)
        return route.target

    def imports(self, scope: Scope) -> list[Import]:
        return [entry for name in scope.imports for entry in self._imports(scope, name)]

    def _choose(self, items: list[Item]) -> Target | None:
        self._current.pieces |= dict.fromkeys(items)
        return super()._choose(items)

    def _extern(self, scope: Scope, name: str) -> Target:
        target = super()._extern(scope, name)
        if isinstance(target, Scope):
            self._current.crates[target.crate] = None
        return target

    def _outside_crate(self, user: Crate, name: str) -> Path:
        self._current.outside[user, name] = None
        return super()._outside_crate(user, name)

    def _step(self, target: Target, name: str, space: Space) -> Target | None:
        if isinstance(target, Item):
            return Ambiguous((target,))
        return super()._step(target, name, space)

    def _lexical(self, scope: Scope, name: str, space: Space) -> Target | None:
        """An imported attribute such as `constant` does not hide a `macro_rules!` of that name."""
        target = super()._lexical(scope, name, space)
        if isinstance(target, tuple):
            self._macro(scope, name, space)
        return target

    def _declared(self, scope: Scope, name: str, space: Space, viewer: Scope) -> Target | None:
        target = super()._declared(scope, name, space, viewer)
        if target is None:
            self._current.misses[scope, name] = None
        elif isinstance(target, Ambiguous):
            self._current.pieces |= dict.fromkeys(target.candidates)
        return target

    def _through(self, scope: Scope, entry: Import, space: Space) -> Target | None:
        """An import that we cannot resolve at all is on the route too: a macro may make it right, or it is an error."""
        target = self.resolve(scope, entry.path, space)
        scoped = ScopedImport(scope, entry)
        if target is None and scoped not in self._trying:
            self._trying.add(scoped)
            attempts = [self.route(scope, entry.path, other) for other in Space]
            self._trying.discard(scoped)
            if all(attempt.target is None for attempt in attempts):
                self._current.extend(attempts[0])
                self._current.pieces[scoped] = None
        if target is not None:
            self._current.pieces[scoped] = None
        return target

    def _in_glob(self, scope: Scope, entry: Import, name: str, space: Space) -> Target | None:
        """Only a glob that brings the name in is on the route."""
        outer = self._current
        attempt = self._current = Route()
        target = super()._in_glob(scope, entry, name, space)
        if target is None and _has_variant(self.route(scope, entry.path, Space.TYPE).target, name):
            target = Ambiguous()
        self._current = outer
        outer.misses |= attempt.misses
        if target is not None:
            outer.extend(attempt)
            outer.pieces[ScopedImport(scope, entry)] = None
        return target


def _has_variant(target: Target | None, name: str) -> bool:
    if not isinstance(target, Item) or target.kind != "enum_item":
        return False
    body = target.node.child_by_field_name("body")
    names = (variant.child_by_field_name("name") for variant in (nodes.parts(body) if body else ()))
    return any(variant is not None and nodes.name(variant) == name for variant in names)
