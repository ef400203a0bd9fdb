"""The dependence graph of a program's items: what each one needs, found when it is first asked for."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from oxide_analyzers.model.loading import included_template
from oxide_analyzers.model.names import Ambiguous, Space, name_for_dollar_crate
from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import includes, nodes
from oxide_analyzers.syntax.nodes import WORD, Path
from oxide_analyzers.text import Source
from oxide_lsp.compile.embedded.slicing.faults import Fault
from oxide_lsp.compile.embedded.slicing.included_code import mentions_in_file
from oxide_lsp.compile.embedded.slicing.mentions import (
    Certainty,
    ItemMentions,
    Mention,
    Mentions,
    generic_names,
    has_separate_body,
    mentions_of,
)
from oxide_lsp.compile.embedded.slicing.routes import Piece, Route, RouteFinder, ScopedImport
from oxide_lsp.compile.embedded.slicing.surroundings import Surroundings

_MACRO_CALL = re.compile(rb"(\w+)\s*!")
# The prelude's names that only the host has.
_HOST_NAMES = frozenset("Box String Vec dbg eprint eprintln format print println vec write writeln".split())
_PRELUDE_WORDS = """
    AsMut AsRef Clone Copy Debug Default DoubleEndedIterator Drop Eq Err ExactSizeIterator Extend Fn FnMut FnOnce
    From FromIterator Hash Into IntoIterator Iterator None Ok Option Ord PartialEq PartialOrd Result Send Sized Some
    Sync ToOwned ToString TryFrom TryInto Unpin align_of drop size_of core std alloc
"""
_PRELUDE = frozenset(_PRELUDE_WORDS.split()) | _HOST_NAMES | nodes.PRIMITIVE_TYPES


@dataclass(frozen=True, slots=True)
class Edge:
    pieces: tuple[Piece, ...]
    """They are of use only together: an item, and the imports and modules that lead to it."""
    is_certain: bool
    """Without them the code does not compile, or means something else. Any other edge is a guess."""
    crates: tuple[Crate, ...] = ()
    """The local crates that the way there names."""
    namespace: Item | None = None
    """A type among the pieces whose fields are not needed, as in `Type::CONSTANT`."""


@dataclass(slots=True)
class Needs:
    """What one part of a piece needs."""

    edges: list[Edge] = field(default_factory=list)
    members: set[str] = field(default_factory=set)
    """The names of the associated items that it may use."""
    scopes: dict[Scope, None] = field(default_factory=dict)
    """Those whose traits and glob imports it may use without naming them."""
    unresolved: set[str] = field(default_factory=set)
    reads_environment: bool = False
    looks_like_host_code: bool = False
    fault: Fault | None = None
    """What is known to be wrong with it before rustc is asked."""


class DependenceGraph:
    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.program = surroundings.project.program
        self.finder = RouteFinder(self.program, surroundings.configurations)
        self._heads: dict[Piece, Needs] = {}
        self._bodies: dict[Item, Needs] = {}
        self._providers: dict[Scope, list[Item]] = {}
        self._seen_through: dict[Crate, set[Item]] = {}
        self._words: dict[Item, frozenset[str]] = {}
        self._import_sources: dict[Crate, dict[object, Source]] = {}

    def holds(self, piece: Piece) -> bool | None:
        """Whether a piece is compiled; None where a build script decides that."""
        condition = piece.condition if isinstance(piece, Item) else piece.entry.statement.condition
        return self.finder.holds(piece.scope.crate, condition)

    def source_of(self, piece: Piece) -> Source:
        if isinstance(piece, Item):
            return piece.source
        crate = piece.scope.crate
        if crate not in self._import_sources:
            self._import_sources[crate] = {entry: source for _, source, entry in crate.imports}
        return self._import_sources[crate][piece.entry]

    def head(self, piece: Piece) -> Needs:
        """What a piece needs even if it is a function without its body."""
        if piece not in self._heads:
            needs = Needs([Edge(tuple(self._containers(piece)), is_certain=True)])
            if isinstance(piece, Item) and self._has_own_needs(piece):
                self._add_mentions(needs, piece, self._mentions(piece).head)
                if piece.kind in ("const_item", "static_item"):
                    self._add_included_code(needs, piece)
            if self.holds(piece) is None or (isinstance(piece, Item) and self._awaits_generated_file(piece)):
                needs.fault = self.surroundings.awaited_script(piece, piece.scope.crate)
            self._heads[piece] = needs
        return self._heads[piece]

    def body(self, item: Item) -> Needs:
        if item not in self._bodies:
            needs = self._bodies[item] = Needs()
            self._add_mentions(needs, item, self._mentions(item).body)
            self._add_included_code(needs, item)
        return self._bodies[item]

    def certainly_needed(self, roots: Iterable[Item], checkpoint: Callable[[], None]) -> list[Piece]:
        """Some functions, and all that they lead to by certain edges."""
        reached: dict[Piece, None] = dict.fromkeys(roots)
        waiting = list(reached)
        for piece in waiting:
            checkpoint()
            edges = list(self.head(piece).edges)
            if isinstance(piece, Item) and has_separate_body(piece):
                edges += self.body(piece).edges
            for needed in (needed for edge in edges if edge.is_certain for needed in edge.pieces):
                if needed not in reached:
                    reached[needed] = None
                    waiting.append(needed)
        return waiting

    def words(self, call: Item) -> frozenset[str]:
        """Those of a macro call among items, and of the macros that it leads to."""
        if call not in self._words:
            crates = self.program.with_dependencies(call.scope.crate)
            words: set[str] = set()
            texts = [call.text]
            for text in texts:
                words.update(word.decode() for word in WORD.findall(text))
                for name in {name.decode() for name in _MACRO_CALL.findall(text)}:
                    definitions = (macro.text for crate in crates for macro in crate.macros.get(name, ()))
                    texts += [definition for definition in definitions if definition not in texts]
            self._words[call] = frozenset(words)
        return self._words[call]

    def may_implement(self, item: Item, type_names: set[str]) -> bool:
        """Whether a macro call or a `const _` may have an `impl` for one of some types and traits."""
        words = self.words(item)
        if words.isdisjoint(type_names):
            return False
        is_ours = item.kind == "const_item" or "macro_rules" in words
        return "impl" in words or not is_ours

    def all_that_may_declare(self, scope: Scope, path: Path) -> list[Edge]:
        """For a path that rustc misses: what it resolves to, or else every macro call where it was looked for."""
        routes = [self.finder.route(scope, path, space) for space in Space]
        edges = [_along(route, is_certain=False) for route in routes if self._missing_crate(route) is None]
        if all(route.target is None or isinstance(route.target, tuple) for route in routes):
            for searched in {searched: None for route in routes for searched, _ in route.misses}:
                edges += [Edge((call,), False) for call in self.opaque_items(searched) if self.is_opaque_call(call)]
        return edges

    def opaque_items(self, scope: Scope) -> list[Item]:
        """What declares names in a scope without our seeing them as its items: macro calls, and `extern` blocks."""
        if scope not in self._providers:
            unnamed = (item for item in scope.items.get("", ()) if self.holds(item) is not False)
            self._providers[scope] = [item for item in unnamed if self._is_opaque(item)]
        return self._providers[scope]

    def is_opaque_call(self, item: Item) -> bool:
        """Whether it is a macro call whose expansion only rustc knows."""
        if item.kind != "macro_invocation" or item.node.has_error:
            return False
        crate = item.scope.crate
        if crate not in self._seen_through:
            self._seen_through[crate] = set(crate.brought_in_by.values())
        return item not in self._seen_through[crate]

    def edge_for(self, holder: Piece, route: Route) -> Edge | None:
        """A guess that some code needs what is on a route. None if that is in a crate which is not there."""
        if self._missing_crate(route) is not None:
            return None
        return Edge((*route.pieces, holder), is_certain=False, crates=tuple(route.crates))

    def _has_own_needs(self, item: Item) -> bool:
        """A macro's text is read for each call, and what we have expanded or included stands for its call."""
        if item.kind == "macro_invocation":
            return self.is_opaque_call(item)
        return item.kind != "macro_definition"

    def _is_opaque(self, item: Item) -> bool:
        return item.kind == "foreign_mod_item" or self.is_opaque_call(item)

    def _mentions(self, item: Item) -> ItemMentions:
        return mentions_of(item, self.surroundings.configurations[item.scope.crate])

    def _containers(self, piece: Piece) -> Iterator[Item]:
        neighbour = piece.beside if isinstance(piece, Item) else None
        file_origin = piece.scope.crate.brought_in_by.get(self.source_of(neighbour or piece).path)
        owner = piece.owner if isinstance(piece, Item) else None
        return filter(None, (piece.scope.item, file_origin, owner))

    def _awaits_generated_file(self, item: Item) -> bool:
        is_include = item.kind == "macro_invocation" and included_template(item) is not None
        return is_include and self._awaits_script(item.scope.crate) and self.is_opaque_call(item)

    def _awaits_script(self, crate: Crate) -> bool:
        return crate.spec.configuration.awaits_build_script

    # From mentions to edges

    def _add_mentions(self, needs: Needs, item: Item, mentions: Mentions, macros: set[Item] | None = None) -> None:
        """`macros` are those whose text is being read for a call in `item`."""
        scope = item.scope
        crate = scope.crate
        if item.kind != "mod_item":
            needs.scopes[scope] = None
        needs.members |= mentions.members
        needs.reads_environment |= bool(mentions.variables)
        lacks_variable = not mentions.variables <= crate.spec.environment.keys()
        if mentions.has_undecided_cfg or (lacks_variable and self._awaits_script(crate)):
            needs.fault = needs.fault or self.surroundings.awaited_script(item, crate)
        for glob in mentions.local_globs:
            module = self.finder.route(scope, glob, Space.TYPE).target
            if isinstance(module, Scope):
                needs.scopes[module] = None
        generics = generic_names(item.owner.node) if item.owner else []
        macros = set() if macros is None else macros
        for mention in mentions.paths:
            if mention.path[0] not in generics:
                self._add_mention(needs, item, mention, mentions.local_globs, macros)

    def _add_included_code(self, needs: Needs, item: Item) -> None:
        """The names in a file that the item has as an expression, with `include!`."""
        crate = item.scope.crate
        parsed = crate.files.get(item.source.path)
        if parsed is None or b"include" not in item.text:
            return
        home = item.source.span(0, 0).path
        for include in includes.includes_in(parsed):
            is_inside = item.node.start_byte <= include.arguments.start_byte < item.node.end_byte
            if include.is_code and is_inside and (path := include.path(home, crate.spec.environment)):
                self._add_mentions(needs, item, mentions_in_file(path))

    def _add_mention(self, needs: Needs, item: Item, mention: Mention, globs: list[Path], macros: set[Item]) -> None:
        routes = [self.finder.route(item.scope, mention.path, space) for space in mention.spaces]
        for glob in globs:
            inside = (self.finder.route(item.scope, glob + mention.path, space) for space in mention.spaces)
            routes += [route for route in inside if route.target and not isinstance(route.target, tuple)]
        resolved = [route for route in routes if route.target is not None]
        # With no target, the way so far may still be needed: a macro may declare the rest.
        for route in resolved or routes:
            self._add_route(needs, item, mention, route)
            for piece in route.pieces:
                if isinstance(piece, Item) and piece.kind == "macro_definition" and piece not in macros:
                    macros.add(piece)
                    self._add_mentions(needs, item, self._mentions_at_call(piece, item.scope.crate), macros)
        if not any(self._is_local(route) for route in resolved):
            self._add_providers(needs, mention, routes)
            needs.looks_like_host_code |= mention.path[0] in _HOST_NAMES

    def _mentions_at_call(self, macro: Item, caller: Crate) -> Mentions:
        """The names in a macro mean what they do where it is called, but for `$crate`."""
        mentions = self._mentions(macro).head
        home = macro.scope.crate
        if home is caller:
            return mentions
        root = (name_for_dollar_crate(home),)
        moved = (
            replace(mention, path=root + mention.path[1:]) if mention.path[0] == "$crate" else mention
            for mention in mentions.paths
        )
        return replace(mentions, paths=dict.fromkeys(moved))

    def _is_local(self, route: Route) -> bool:
        return not isinstance(route.target, tuple)

    def _add_route(self, needs: Needs, item: Item, mention: Mention, route: Route) -> None:
        needs.looks_like_host_code |= any(name in ("std", "alloc") for _, name in route.outside)
        if missing := self._missing_crate(route):
            if mention.certainty is Certainty.SURE and isinstance(route.target, tuple):
                user, name = missing
                needs.fault = needs.fault or self.surroundings.missing_crate(item, user, (name, *route.target[1:]))
            return
        if not route.pieces and not route.crates:
            return
        is_function = isinstance(route.target, Item) and route.target.kind == "function_item"
        may_be_variable = mention.certainty is Certainty.UNLESS_FUNCTION and (is_function or not self._is_item(route))
        is_certain = mention.certainty is not Certainty.GUESS and not may_be_variable
        needs.edges.append(replace(_along(route, is_certain), namespace=_namespace_of(item, route)))

    def _is_item(self, route: Route) -> bool:
        """Whether we can see what it leads to, which an outside path or a broken import does not show."""
        return route.target is not None and self._is_local(route)

    def _missing_crate(self, route: Route) -> tuple[Crate, str] | None:
        """An outside crate on the route that is not linked, as the crate that names it and that name."""
        path = route.target if isinstance(route.target, tuple) else ()
        for user, name in route.outside:
            if self.surroundings.lacks(user, name, path):
                return user, name
        return None

    def _add_providers(self, needs: Needs, mention: Mention, routes: list[Route]) -> None:
        """For a name that no item of ours has: whatever may declare it out of our sight."""
        is_plain_name = len(mention.path) == 1 and not mention.path[0][:1].isupper()
        is_variable = is_plain_name and mention.certainty is not Certainty.SURE
        # On the way, the resolver also looks for the first segments of glob imports.
        imports = (piece for route in routes for piece in route.pieces if isinstance(piece, ScopedImport))
        sought = {*mention.path, *(segment for piece in imports for segment in piece.entry.path)} - _PRELUDE
        for scope, name in {miss: None for route in routes for miss in route.misses}:
            needs.scopes[scope] = None
            if name not in sought or not name:
                continue
            needs.unresolved.add(name)
            for provider in self.opaque_items(scope):
                if provider.kind == "foreign_mod_item":
                    declared = [member for member in scope.crate.associated.get(name, ()) if member.owner is provider]
                    compiled = tuple(member for member in declared if self.holds(member) is not False)
                    needs.edges.append(Edge(compiled, is_certain=False))
                elif self._awaits_generated_file(provider):
                    if not is_variable and not self.surroundings.is_known_crate(scope.crate, name):
                        needs.edges.append(Edge((provider,), is_certain=mention.is_pattern))
                elif name in self.words(provider):
                    is_named_in_call = name.encode() in WORD.findall(provider.text)
                    is_certain = mention.is_pattern and not is_variable and is_named_in_call
                    needs.edges.append(Edge((provider,), is_certain))


def _along(route: Route, is_certain: bool) -> Edge:
    return Edge(tuple(route.pieces), is_certain, tuple(route.crates))


def _namespace_of(user: Item, route: Route) -> Item | None:
    """The type on a route, if the path goes on to a member of it, or is in the header of an `impl`."""
    target = route.target
    if isinstance(target, Ambiguous) and len(target.candidates) == 1:
        return target.candidates[0]
    return target if isinstance(target, Item) and user.kind == "impl_item" else None
