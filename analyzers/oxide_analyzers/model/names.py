"""Resolve a path, through `use`, `as`, globs and modules, to what it names."""

from dataclasses import dataclass
from enum import Enum

from oxide_analyzers.model.dialect import Api, Meaning
from oxide_analyzers.model.program import Item, Program, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Attribute
from oxide_analyzers.syntax.nodes import Path


class Space(Enum):
    """Rust's namespaces, as the kinds of item in each."""

    TYPE = frozenset({"mod_item", "struct_item", "enum_item", "union_item", "trait_item", "type_item"})
    VALUE = frozenset({"function_item", "const_item", "static_item", "struct_item"})
    MACRO = frozenset({"macro_definition"})

    __hash__ = object.__hash__  # Enum's own is slow

    def __init__(self, kinds: frozenset[str]) -> None:
        self.kinds = kinds


@dataclass(frozen=True, slots=True)
class Ambiguous:
    """Several items under different `cfg`s, or a member that the source does not show."""


Target = Item | Scope | Path | Ambiguous
"""An item, a module, or the full path of something outside the loaded crates."""

_ALIASES = {"std": "core", "alloc": "core"}


class Resolver:
    """Resolves names, and remembers them so that a cached result can tell when it is out of date."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.used: set[str] = {GLOB}
        self._open: set[tuple[Scope, str, Space]] = set()
        self._known: dict[tuple[Scope, Path, Space], Target | None] = {}

    def resolve(self, scope: Scope, path: Path, space: Space) -> Target | None:
        key = (scope, path, space)
        if key in self._known:
            return self._known[key]
        target = self._resolve(scope, path, space) if path else None
        if not self._open:  # an answer found while a cycle of imports was cut may be partial
            self._known[key] = target
        return target

    def api(self, target: Target | None) -> Api | None:
        return self.program.dialect.names.get(target) if isinstance(target, tuple) else None

    def meaning(self, scope: Scope, path: Path, space: Space) -> Meaning | None:
        api = self.api(self.resolve(scope, path, space))
        return None if api is None else api.meaning

    def attribute(self, scope: Scope, attribute: Attribute) -> Meaning | None:
        return self.macro(scope, attribute.path)

    def macro(self, scope: Scope, path: Path) -> Meaning | None:
        api = self.macro_api(scope, path)
        return None if api is None else api.meaning

    def macro_api(self, scope: Scope, path: Path) -> Api | None:
        """A macro that nothing declares is a dependency's, as with `#[macro_use]`."""
        if target := self.resolve(scope, path, Space.MACRO):
            return self.api(target)
        used = (*scope.crate.spec.renamed.values(), *scope.crate.root.imports)
        crates = [*(name for name in ("cuda_std", "cust") if name in used), "cuda_macros"]
        return next(filter(None, (self.api((crate, *path)) for crate in crates)), None)

    def members(self, name: str) -> list[Item]:
        """Every associated item of that name."""
        self.used.add(name)
        return [item for crate in self.program.crates for item in crate.associated.get(name, ())]

    def member(self, owner: Item, name: str) -> Item | None:
        """The one associated item `name` of a type."""
        found = [item for item in self.members(name) if self.self_type(item) is owner]
        return found[0] if len(found) == 1 else None

    def self_type(self, member: Item) -> Target | None:
        written = member.owner.node.child_by_field_name("type") if member.owner else None
        return None if written is None else self.resolve(member.scope, nodes.path_of(written), Space.TYPE)

    def _resolve(self, scope: Scope, path: Path, space: Space) -> Target | None:
        head, rest = path[0], path[1:]
        target: Target | None
        if head == "" and rest:
            target, rest = self._extern(scope, rest[0]), rest[1:]
        elif head in ("crate", "$crate"):
            target = scope.crate.root
        elif head in ("self", "super"):
            target = self._step(scope.module, head, Space.TYPE)
        else:
            target = self._lexical(scope, head, Space.TYPE if rest else space)
            if target is None and (rest or (space is Space.TYPE and self._is_crate(scope, head))):
                target = self._extern(scope, head)
        for index, segment in enumerate(rest, 1):
            if target is None:
                break
            target = self._step(target, segment, space if index == len(rest) else Space.TYPE)
        return target

    def _is_crate(self, scope: Scope, name: str) -> bool:
        crate = scope.crate
        known = name in self.program.dialect.crates or name in ("core", *_ALIASES)
        return known or name in crate.externs or name in crate.spec.renamed

    def _extern(self, scope: Scope, name: str) -> Target:
        crate = scope.crate
        if name in crate.externs:
            return crate.externs[name].root
        self.used.add(name)
        for entry in crate.root.imports.get(name, ()):
            if entry.statement.kind == "extern_crate_declaration" and entry.path[-1] != name:
                return self.resolve(crate.root, entry.path, Space.TYPE) or (name,)
        return (_ALIASES.get(name) or crate.spec.renamed.get(name, name),)

    def _step(self, target: Target, name: str, space: Space) -> Target | None:
        if isinstance(target, tuple):
            return (*target, name)
        if isinstance(target, Scope):
            if name == "super":
                return target.parent and target.parent.module
            if name == "self":
                return target
            return self._declared(target, name, space) or self._macro(target, name, space)
        if isinstance(target, Item) and target.kind == "type_item":
            key = (target.scope, f"={target.name}", space)
            if key in self._open:
                return None
            self._open.add(key)
            aliased = self.resolve(target.scope, nodes.path_of(nodes.field(target.node, "type")), Space.TYPE)
            found = aliased and self._step(aliased, name, space)
            self._open.discard(key)
            return found or None
        return (isinstance(target, Item) and self.member(target, name)) or Ambiguous()

    def _lexical(self, scope: Scope, name: str, space: Space) -> Target | None:
        found = self._declared(scope, name, space)
        if found is None and scope.is_block and scope.parent:
            return self._lexical(scope.parent, name, space)
        return found or self._macro(scope, name, space)

    def _macro(self, scope: Scope, name: str, space: Space) -> Target | None:
        return _one(scope.crate.macros.get(name, [])) if space is Space.MACRO else None

    def _declared(self, scope: Scope, name: str, space: Space) -> Target | None:
        self.used.add(name)
        found = _one([item for item in scope.items[name] if item.kind in space.kinds]) if name in scope.items else None
        key = (scope, name, space)
        if found is not None or not scope.imports or key in self._open:
            return found
        self._open.add(key)
        try:
            return self._imported(scope, name, space)
        finally:
            self._open.discard(key)

    def _imported(self, scope: Scope, name: str, space: Space) -> Target | None:
        named = [t for entry in scope.imports.get(name, ()) if (t := self.resolve(scope, entry.path, space))]
        if named:
            return named[0] if all(target == named[0] for target in named) else Ambiguous()
        for entry in scope.imports.get(GLOB, ()):
            source = self.resolve(scope, entry.path, Space.TYPE)
            if isinstance(source, Scope) and (found := self._declared(source, name, space)):
                return found
            if isinstance(source, tuple) and self.program.dialect.knows((*source, name)):
                return (*source, name)
        return None


def _one(items: list[Item]) -> Target | None:
    if len(items) > 1:
        return Ambiguous()
    return (items[0].inner or items[0]) if items else None
