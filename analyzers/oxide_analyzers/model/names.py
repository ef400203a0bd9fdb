"""Resolve a path, through `use`, `as`, globs and modules, to what it names."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple
from weakref import WeakKeyDictionary

from oxide_analyzers.model.dialect import Api, Meaning
from oxide_analyzers.model.program import Crate, Item, Program, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.attributes import Attribute
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.declarations import GLOB, Declaration, Import
from oxide_analyzers.syntax.nodes import Path

_STANDARD_ALIASES = {"std": "core", "alloc": "core"}
_CRATE_MARK = "__crate_of_macro_"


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

    candidates: tuple[Item, ...] = ()


Target = Item | Scope | Path | Ambiguous
"""An item, a module, or the full path of something outside the loaded crates. `std` and `alloc` are called `core`."""


class _Resolution(NamedTuple):
    target: Target | None
    used_names: set[str]
    """Those that were looked up on the way."""


_Resolutions = dict[tuple[Scope, Path, Space], _Resolution]
# The resolvers of one program share their answers, since each traced function has its own resolver.
_RESOLUTIONS: WeakKeyDictionary[Program, dict[bool, _Resolutions]] = WeakKeyDictionary()


def name_for_dollar_crate(crate: Crate) -> str:
    """What to write for `$crate` in the expansion of one of this crate's macros. It resolves in any crate."""
    return f"{_CRATE_MARK}{crate.spec.name}"


class Resolver:
    """Resolves names, and remembers them so that a cached result can tell when it is out of date.

    It leaves out what a `cfg` switches off. Code that is itself switched off belongs to another
    configuration, which we do not know; for that, `in_any_configuration` leaves nothing out.
    """

    def __init__(self, program: Program, in_any_configuration: bool = False) -> None:
        self.program = program
        self.used: set[str] = {GLOB}
        """The names that it has looked up."""
        self._in_any_configuration = in_any_configuration
        self._open: set[tuple[Scope, str, Space]] = set()
        """The lookups that are under way, to cut cycles of imports and aliases."""
        self._resolved = _RESOLUTIONS.setdefault(program, {}).setdefault(in_any_configuration, {})

    def holds(self, crate: Crate, condition: Condition) -> bool | None:
        """Whether code under a condition is compiled; None if that is not known."""
        if condition is ALWAYS:
            return True
        return None if self._in_any_configuration else crate.spec.configuration.holds(condition)

    def resolve(self, scope: Scope, path: Path, space: Space) -> Target | None:
        key = (scope, path, space)
        resolution = self._resolved.get(key)
        if resolution is None:
            resolution = self._resolution(scope, path, space)
            if not self._open:  # an answer found while a cycle of imports was cut may be partial
                self._resolved[key] = resolution
        self.used |= resolution.used_names
        return resolution.target

    def _resolution(self, scope: Scope, path: Path, space: Space) -> _Resolution:
        used_before = self.used
        self.used = set()
        try:
            return _Resolution(self._resolve(scope, path, space) if path else None, self.used)
        finally:
            self.used = used_before

    # The GPU APIs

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
        dialect = self.program.dialect
        dependencies = (*scope.crate.spec.renamed.values(), *scope.crate.root.imports)
        for crate in dialect.macro_use_crates:
            if crate in dependencies and (api := self.api((crate, *path))):
                return api
        return self.api((dialect.default_macro_crate, *path))

    # Associated items

    def members(self, name: str) -> list[Item]:
        """Every associated item of that name."""
        self.used.add(name)
        return self._compiled(item for crate in self.program.crates for item in crate.associated.get(name, ()))

    def member(self, owner: Item, name: str) -> Item | None:
        """The one associated item `name` of a type."""
        candidates = [item for item in self.members(name) if self.self_type(item) is owner]
        return candidates[0] if len(candidates) == 1 else None

    def self_type(self, member: Item) -> Target | None:
        """What `Self` is in an associated item."""
        type_node = member.owner.node.child_by_field_name("type") if member.owner else None
        if type_node is None:
            return None
        return self.resolve(member.scope, nodes.path_of(type_node), Space.TYPE)

    # Paths

    def _resolve(self, scope: Scope, path: Path, space: Space) -> Target | None:
        target: Target | None
        if path[0] == "" and len(path) > 1:  # `::name` is a crate
            target = self._extern(scope, path[1])
            rest = path[2:]
        else:
            rest = path[1:]
            target = self._first_segment(scope, path[0], space, is_whole_path=not rest)
        for number, segment in enumerate(rest, 1):
            if target is None:
                break
            is_last = number == len(rest)
            target = self._step(target, segment, space if is_last else Space.TYPE)
        return target

    def _first_segment(self, scope: Scope, name: str, space: Space, is_whole_path: bool) -> Target | None:
        if name in ("crate", "$crate"):
            return scope.crate.root
        if name in ("self", "super"):
            return self._step(scope.module, name, Space.TYPE)
        if not is_whole_path:
            return self._lexical(scope, name, Space.TYPE) or self._extern(scope, name)
        target = self._lexical(scope, name, space)
        if target is None and space is Space.TYPE and self._is_crate(scope, name):
            return self._extern(scope, name)
        return target

    def _is_crate(self, scope: Scope, name: str) -> bool:
        if name in self.program.dialect.crates or name == "core" or name in _STANDARD_ALIASES:
            return True
        return name in self.program.externs(scope.crate) or name in scope.crate.spec.renamed

    def _extern(self, scope: Scope, name: str) -> Target:
        """The root module of another crate, or its path if it is not loaded."""
        crate = scope.crate
        if local := self.program.externs(crate).get(name):
            return local.root
        if name.startswith(_CRATE_MARK):
            # A binary may have the name of its package's library, which comes later among these.
            owners = [other for other in self.program.with_dependencies(crate) if name_for_dollar_crate(other) == name]
            return owners[-1].root if owners else (name,)
        self.used.add(name)
        for entry in self._imports(crate.root, name):
            if entry.statement.kind == "extern_crate_declaration" and entry.path[-1] != name:
                return self._through(crate.root, entry, Space.TYPE) or (name,)
        return self._outside_crate(crate, name)

    def _outside_crate(self, user: Crate, name: str) -> Path:
        """The path of a crate that is not loaded, by the name of its package."""
        return (_STANDARD_ALIASES.get(name) or user.spec.renamed.get(name, name),)

    def _step(self, target: Target, name: str, space: Space) -> Target | None:
        """What `name` is inside a module, a type or an outside path."""
        if isinstance(target, tuple):
            return (*target, name)
        if isinstance(target, Scope):
            if name == "super":
                return target.parent and target.parent.module
            if name == "self":
                return target
            return self._declared(target, name, space, target) or self._macro(target, name, space)
        if isinstance(target, Ambiguous):
            return Ambiguous()
        if target.kind == "type_item":
            return self._step_through_alias(target, name, space)
        return self.member(target, name) or Ambiguous()

    def _step_through_alias(self, alias: Item, name: str, space: Space) -> Target | None:
        key = (alias.scope, f"={alias.name}", space)
        if key in self._open:
            return None
        self._open.add(key)
        try:
            aliased = self.resolve(alias.scope, nodes.path_of(nodes.field(alias.node, "type")), Space.TYPE)
            return self._step(aliased, name, space) if aliased else None
        finally:
            self._open.discard(key)

    # Single names

    def _lexical(self, scope: Scope, name: str, space: Space) -> Target | None:
        """Looks in a scope, and in the blocks around it up to their module."""
        target = self._declared(scope, name, space, scope)
        if target is None and scope.is_block and scope.parent:
            return self._lexical(scope.parent, name, space)
        return target or self._macro(scope, name, space)

    def _macro(self, scope: Scope, name: str, space: Space) -> Target | None:
        """A `macro_rules!` of the crate, or else of a crate that it has with `#[macro_use]`."""
        if space is not Space.MACRO:
            return None
        if definitions := self._compiled(scope.crate.macros.get(name, ())):
            enclosing = [definition for definition in definitions if scope.is_within(definition.scope)]
            return self._choose(enclosing or definitions)
        for alias, other in self.program.externs(scope.crate).items():
            if name not in other.macros:
                continue
            for entry in self._imports(scope.crate.root, alias):
                if any(attribute.path == ("macro_use",) for attribute in entry.statement.attributes):
                    self._through(scope.crate.root, entry, Space.TYPE)
                    return self._choose(self._compiled(other.macros[name]))
        return None

    def _declared(self, scope: Scope, name: str, space: Space, viewer: Scope) -> Target | None:
        """What a scope declares or imports under a name. Only what `viewer` may see of it counts."""
        self.used.add(name)
        items = []
        if name in scope.items:
            items = self._compiled(item for item in scope.items[name] if item.kind in space.kinds)
        if items and not any(_is_visible(item.declaration, scope, viewer) for item in items):
            return None
        key = (scope, name, space)
        # An item that is certainly compiled hides any import. One that may not be could give way to one.
        is_settled = any(self.holds(scope.crate, item.declaration.condition) for item in items)
        if is_settled or not scope.imports or key in self._open:
            return self._choose(items)
        self._open.add(key)
        try:
            imported = self._named_import(scope, name, space, viewer)
            if items:
                return Ambiguous(tuple(items)) if imported else self._choose(items)
            return imported or self._glob_import(scope, name, space, viewer)
        finally:
            self._open.discard(key)

    def _named_import(self, scope: Scope, name: str, space: Space, viewer: Scope) -> Target | None:
        targets = []
        for entry in self._imports(scope, name):
            if _is_visible(entry.statement, scope, viewer) and (target := self._through(scope, entry, space)):
                targets.append(target)
        if not targets:
            return None
        return targets[0] if all(target == targets[0] for target in targets) else Ambiguous()

    def _glob_import(self, scope: Scope, name: str, space: Space, viewer: Scope) -> Target | None:
        for entry in self._imports(scope, GLOB):
            if _is_visible(entry.statement, scope, viewer) and (target := self._in_glob(scope, entry, name, space)):
                return target
        return None

    def _in_glob(self, scope: Scope, entry: Import, name: str, space: Space) -> Target | None:
        source = self.resolve(scope, entry.path, Space.TYPE)
        if isinstance(source, Scope):
            return self._declared(source, name, space, scope) or self._exported_macro(source, name, space)
        if isinstance(source, tuple) and self.program.dialect.knows((*source, name)):
            return (*source, name)
        return None

    def _exported_macro(self, scope: Scope, name: str, space: Space) -> Target | None:
        """`#[macro_export]` puts a macro in the root module of its crate."""
        if space is not Space.MACRO or scope.parent is not None:
            return None
        definitions = self._compiled(scope.crate.macros.get(name, ()))
        return self._choose([definition for definition in definitions if _is_exported(definition)])

    def _through(self, scope: Scope, entry: Import, space: Space) -> Target | None:
        """What an import brings in."""
        return self.resolve(scope, entry.path, space)

    def _imports(self, scope: Scope, name: str) -> list[Import]:
        """Those of a name that no `cfg` switches off."""
        entries = scope.imports.get(name, ())
        return [entry for entry in entries if self.holds(scope.crate, entry.statement.condition) is not False]

    def _compiled(self, items: Iterable[Item]) -> list[Item]:
        return [item for item in items if self.holds(item.scope.crate, item.condition) is not False]

    def _choose(self, items: list[Item]) -> Target | None:
        """What a name means that these items have."""
        if len(items) > 1:
            return Ambiguous(tuple(items))
        if not items:
            return None
        return items[0].inner or items[0]


def _is_visible(declaration: Declaration, home: Scope, viewer: Scope) -> bool:
    """Whether a glob import in `viewer` brings in what is declared in `home`."""
    if viewer.is_within(home):
        return True
    visibility = declaration.visibility
    if visibility in ("", "pub(self)"):
        return False
    if visibility == "pub(super)":
        return home.parent is not None and viewer.is_within(home.parent)
    return visibility == "pub" or viewer.crate is home.crate


def _is_exported(macro: Item) -> bool:
    return any(attribute.path == ("macro_export",) for attribute in macro.declaration.attributes)
