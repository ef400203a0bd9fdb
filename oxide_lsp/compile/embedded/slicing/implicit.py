"""What code uses without naming it: the `impl` blocks of its types, and the traits and globs that are in scope."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.model.names import Space, Target
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.declarations import GLOB, Import
from oxide_lsp.compile.embedded.slicing.dependence import DependenceGraph, Edge
from oxide_lsp.compile.embedded.slicing.mentions import generic_names
from oxide_lsp.compile.embedded.slicing.routes import Route, ScopedImport

TYPE_KINDS = frozenset({"struct_item", "enum_item", "union_item", "trait_item"})
# No method that a kernel can call comes from a trait in these modules of `std`.
_HOST_MODULES = frozenset("collections env ffi fs net os path process rc sync thread time".split())


@dataclass(frozen=True, slots=True, eq=False)
class Implementation:
    block: Item
    required: frozenset[Item]
    """The program's types and traits in its header. Code that names none of them cannot use it."""
    type_name: str
    local_trait: Item | None
    trait_name: str | None
    """None for an inherent `impl`."""


@dataclass(slots=True)
class CrateImplementations:
    by_item: dict[Item, list[Implementation]] = field(default_factory=dict)
    by_unresolved_name: dict[str, list[Implementation]] = field(default_factory=dict)
    """Those for a type that a macro declares."""
    hidden: list[Item] = field(default_factory=list)
    """The macro calls, and the `const _` blocks, that may have an `impl` inside."""


@dataclass(slots=True)
class InScope:
    """What a module brings into scope besides names."""

    outside: list[Edge] = field(default_factory=list)
    """Imports from linked crates that may be traits, or that are globs."""
    traits: list[tuple[Item, Edge]] = field(default_factory=list)
    """The program's traits, each with the import that it comes by."""
    globs: list[tuple[Scope, Edge]] = field(default_factory=list)
    """The program's modules that it imports with `*`."""
    lost: list[tuple[Import, Route]] = field(default_factory=list)
    """Like `outside`, but from crates that are not linked."""


class ImplicitUses:
    def __init__(self, graph: DependenceGraph) -> None:
        self._graph = graph
        self._implementations: dict[Crate, CrateImplementations] = {}
        self._in_scope: dict[Scope, InScope] = {}
        self._extern_crates: dict[Crate, InScope] = {}
        self._members: dict[Crate, dict[Item, list[Item]]] = {}

    def members(self, owner: Item) -> list[Item]:
        """Those that are compiled."""
        crate = owner.scope.crate
        if crate not in self._members:
            self._members[crate] = {}
            for member in (member for same_name in crate.associated.values() for member in same_name):
                assert member.owner is not None
                self._members[crate].setdefault(member.owner, []).append(member)
        return [member for member in self._members[crate].get(owner, ()) if self._graph.holds(member) is not False]

    def implementations(self, crate: Crate) -> CrateImplementations:
        if crate not in self._implementations:
            index = self._implementations[crate] = CrateImplementations()
            for item in crate.items:
                if item.owner is None and item.name in ("", "_") and self._graph.holds(item) is not False:
                    self._add_to_index(index, item)
        return self._implementations[crate]

    def _add_to_index(self, index: CrateImplementations, item: Item) -> None:
        if item.kind == "impl_item" and item.declaration.members is not None:
            implementation = self._read_header(item)
            for required in implementation.required:
                index.by_item.setdefault(required, []).append(implementation)
            if not implementation.required:
                index.by_unresolved_name.setdefault(implementation.type_name, []).append(implementation)
        elif (item.kind == "const_item" and b"impl" in item.text) or (
            item.kind == "macro_invocation" and self._graph.is_opaque_call(item)
        ):
            index.hidden.append(item)

    def _read_header(self, block: Item) -> Implementation:
        own_type = nodes.field(block.node, "type")
        trait = block.node.child_by_field_name("trait")
        generics = generic_names(block.node)
        required: set[Item] = set()
        for written in filter(None, (own_type, trait)):
            required.update(self._types_in(written, block.scope, generics, set()))
        trait_path = nodes.path_of(trait) if trait else ()
        target = self._graph.finder.route(block.scope, trait_path, Space.TYPE).target
        return Implementation(
            block,
            frozenset(required),
            type_name=(nodes.path_of(own_type) or ("",))[-1],
            local_trait=target if isinstance(target, Item) and target.kind == "trait_item" else None,
            trait_name=None if trait is None else (trait_path or ("",))[-1],
        )

    def _types_in(self, written: Node, scope: Scope, generics: list[str], aliases: set[Item]) -> Iterator[Item]:
        """An alias stands for what it names."""
        for node in nodes.descendants(written):
            is_inner_segment = node.parent is not None and node.parent.type == "scoped_type_identifier"
            if node.type not in ("type_identifier", "scoped_type_identifier") or is_inner_segment:
                continue
            path = nodes.path_of(node)
            if not path or path[0] in generics:
                continue
            target = self._graph.finder.route(scope, path, Space.TYPE).target
            if isinstance(target, Item) and target.kind in TYPE_KINDS:
                yield target
            elif isinstance(target, Item) and target.kind == "type_item" and target not in aliases:
                aliased = nodes.field(target.node, "type")
                yield from self._types_in(aliased, target.scope, generic_names(target.node), aliases | {target})

    def in_scope(self, scope: Scope) -> InScope:
        if scope not in self._in_scope:
            contents = self._in_scope[scope] = InScope()
            for item in (item for same_name in scope.items.values() for item in same_name):
                if item.kind == "trait_item" and self._graph.holds(item) is not False:
                    contents.traits.append((item, Edge((item,), is_certain=False)))
            for entry in self._graph.finder.imports(scope):
                if entry.name == GLOB or entry.path[-1][:1].isupper():
                    self._add_import(contents, scope, entry)
        return self._in_scope[scope]

    def extern_crates(self, crate: Crate) -> InScope:
        """What the `extern crate` items of its root module bring in."""
        if crate not in self._extern_crates:
            contents = self._extern_crates[crate] = InScope()
            for entry in self._graph.finder.imports(crate.root):
                if entry.statement.kind == "extern_crate_declaration":
                    self._add_import(contents, crate.root, entry)
        return self._extern_crates[crate]

    def _add_import(self, contents: InScope, scope: Scope, entry: Import) -> None:
        route = self._graph.finder.route(scope, entry.path, Space.TYPE)
        target = route.target
        if entry.name != GLOB and _is_in_host_module(target):
            return
        edge = self._graph.edge_for(ScopedImport(scope, entry), route)
        is_linked = all(self._graph.surroundings.has_crate(user, name) for user, name in route.outside)
        if target is None or isinstance(target, tuple):
            if edge is not None and target is not None and is_linked:
                contents.outside.append(edge)
            else:
                contents.lost.append((entry, route))
        elif edge is not None and isinstance(target, Item) and target.kind == "trait_item":
            contents.traits.append((target, edge))
        elif edge is not None and isinstance(target, Scope) and entry.name == GLOB:
            contents.globs.append((target, edge))


def _is_in_host_module(target: Target | None) -> bool:
    return isinstance(target, tuple) and len(target) > 2 and target[0] == "core" and target[1] in _HOST_MODULES
