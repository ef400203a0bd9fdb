"""Grow a slice from some kernels.

We have no types, so which method a call means is a guess by its name. A guess must cost nothing if it is wrong.
So a function that is only guessed at may go in as a stub, without its body, and is left out if even its signature
does not compile. Whether a kernel does call it is for rustc to say.

Likewise a struct with fields that only the host has goes in hollow, for the sake of its constants and functions.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from oxide_analyzers.model.program import Crate, Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_lsp.compile.embedded.slicing.dependence import DependenceGraph, Edge, Needs
from oxide_lsp.compile.embedded.slicing.faults import HAS_ERRORS, Fault
from oxide_lsp.compile.embedded.slicing.implicit import TYPE_KINDS, Implementation, ImplicitUses
from oxide_lsp.compile.embedded.slicing.mentions import has_separate_body
from oxide_lsp.compile.embedded.slicing.routes import Piece

# How much source of guessed functions gets its body before anything shows that a kernel calls it.
_GUESSED_BYTES = 48_000


@dataclass(slots=True)
class Faults:
    """The code that cannot be compiled. It only grows."""

    heads: dict[Piece, Fault] = field(default_factory=dict)
    """Pieces that must be left out."""
    bodies: dict[Item, Fault] = field(default_factory=dict)
    """Functions and structs that can still be stubs."""
    remembered: frozenset[str] = frozenset()
    """The keys of the pieces that had to be left out of an earlier view."""

    def of(self, piece: Piece) -> Fault | None:
        return self.heads.get(piece) or (self.bodies.get(piece) if isinstance(piece, Item) else None)

    def add(self, piece: Piece, fault: Fault, is_in_body: bool) -> bool:
        """Tells whether that is news."""
        if piece in self.heads or (is_in_body and piece in self.bodies):
            return False
        if is_in_body and isinstance(piece, Item) and can_be_stub(piece):
            self.bodies[piece] = fault
        else:
            self.heads[piece] = fault
        return True


@dataclass(slots=True)
class Experience:
    """What rustc has shown of a crate's kernels, by the keys of items. It saves rounds, and decides no result."""

    called: frozenset[str] = frozenset()
    """Guessed functions that a kernel turned out to call."""
    troublesome: frozenset[str] = frozenset()
    """Guessed functions whose bodies did not compile."""
    left_out: frozenset[str] = frozenset()
    """Pieces that did not compile, whatever is in the bodies of functions."""
    bad_features: frozenset[bytes] = frozenset()
    """The names in `#![feature(...)]` that rustc has refused."""
    also_needs: dict[str, frozenset[tuple[str, ...]]] = field(default_factory=dict)
    """For a piece, the paths that rustc missed in it and that its text does not show."""
    also_members: frozenset[str] = frozenset()
    _outline: object = None

    def begin(self, outline: object) -> None:
        """`outline` changes with all but the bodies of functions. What failed may compile once it has."""
        if outline != self._outline:
            self._outline = outline
            self.left_out = frozenset()
            self.bad_features = frozenset()

    def note_failure(self, piece: Piece, is_left_out: bool) -> None:
        self.called -= {piece.key}
        if is_left_out:
            self.left_out |= {piece.key}
        else:
            self.troublesome |= {piece.key}


@dataclass(slots=True)
class Slice:
    pieces: dict[Piece, None] = field(default_factory=dict)
    """In the order in which they were reached."""
    with_body: set[Item] = field(default_factory=set)
    """The functions and structs that are no stubs."""
    hollow: dict[Item, Fault] = field(default_factory=dict)
    """The structs that are stubs, each with what is wrong with the real one."""
    left_out: dict[Piece, Fault] = field(default_factory=dict)
    """What was guessed at, and could not be had."""
    member_names: set[str] = field(default_factory=set)
    """Those that its code may use."""
    scopes: set[Scope] = field(default_factory=set)
    passed_crates: set[Crate] = field(default_factory=set)
    """The local crates that its paths name. One may have no piece in it, as in `use helpers as h;`."""
    reads_environment: bool = False

    @property
    def items(self) -> list[Item]:
        return [piece for piece in self.pieces if isinstance(piece, Item)]

    def is_stub(self, item: Item) -> bool:
        return has_separate_body(item) and item not in self.with_body


def can_be_stub(item: Item) -> bool:
    """The compiler needs the body of a `const fn`, and of one that returns `impl Trait`."""
    if item.kind != "function_item":
        return has_separate_body(item)
    modifiers = next((child for child in item.node.children if child.type == "function_modifiers"), None)
    if modifiers is not None and nodes.has_child(modifiers, "const"):
        return False
    result = item.node.child_by_field_name("return_type")
    return result is None or all(node.type != "abstract_type" for node in nodes.descendants(result))


class Slicer:
    """Makes the slices of one version of a program."""

    def __init__(self, graph: DependenceGraph, experience: Experience, checkpoint: Callable[[], None]) -> None:
        self.graph = graph
        self.implicit = ImplicitUses(graph)
        self.experience = experience
        self.checkpoint = checkpoint

    def slice(self, roots: Sequence[Item], faults: Faults, bodies: frozenset[str] | None = None) -> Slice:
        """What some functions need, as far as that has no fault. The faults that it comes upon are added.

        `bodies` has the keys of the guessed functions that are to get their bodies; without it we choose.
        """
        while True:
            growth = _Growth(self, faults, bodies)
            growth.run([root for root in roots if faults.of(root) is None])
            if not growth.spread_faults():
                return growth.result


@dataclass(frozen=True, slots=True)
class _Dependant:
    """Code with a certain edge to some piece."""

    piece: Piece
    is_in_body: bool
    """The edge starts in its body."""
    accepts_stub: bool = False


class _Growth:
    def __init__(self, slicer: Slicer, faults: Faults, bodies: frozenset[str] | None) -> None:
        self.result = Slice()
        self._graph = slicer.graph
        self._implicit = slicer.implicit
        self._experience = slicer.experience
        self._checkpoint = slicer.checkpoint
        self._faults = faults
        self._chosen_bodies = bodies
        self._room = _GUESSED_BYTES
        self._waiting: deque[tuple[Piece, bool]] = deque()
        """Each with whether a kernel is sure to need it. Those come first."""
        self._roots: set[Item] = set()
        self._sure: set[Piece] = set()
        self._dependants: dict[Piece, list[_Dependant]] = {}
        self._required_members: dict[Item, Item] = {}
        """A member without which its `impl` is incomplete, and that `impl`."""
        self._unresolved_names: set[str] = set()
        self._by_member_name: dict[str, list[Callable[[], None]]] = {}
        """What to do once some code names a member."""
        self._by_live_scope: dict[Scope, list[Edge]] = {}
        """The glob imports of a module, which matter once the module has anything."""
        self._live_scopes: set[Scope] = set()
        self._implementations: set[Implementation] = set()
        self._types: dict[str, Item] = {}
        self._indexed_crates: dict[Crate, None] = {}

    def run(self, roots: Sequence[Item]) -> None:
        self._roots = set(roots)
        self._waiting.extend((root, True) for root in roots)
        self._name_members(self._experience.also_members)
        while self._waiting:
            while self._waiting:
                self._checkpoint()
                self._visit(*self._waiting.popleft())
            self._add_hidden_implementations()

    def spread_faults(self) -> bool:
        """Gives each fault to the code that is certain to need its culprit. Tells whether the slice must grow anew."""
        faults = self._faults
        for member, block in self._required_members.items():
            if member in faults.heads:
                faults.add(block, faults.heads[member], is_in_body=False)
        waiting = [piece for piece in self._dependants if faults.of(piece)]
        for piece in waiting:
            for dependant in self._dependants.get(piece, ()):
                fault = faults.heads.get(piece) if dependant.accepts_stub else faults.of(piece)
                if fault is not None and faults.add(dependant.piece, fault, dependant.is_in_body):
                    waiting.append(dependant.piece)
        has_broken_head = any(piece in faults.heads for piece in self.result.pieces)
        return has_broken_head or any(item in faults.bodies for item in self.result.with_body)

    # Following edges

    def _visit(self, piece: Piece, is_sure: bool) -> None:
        is_new = piece not in self.result.pieces
        is_sure = is_sure or piece.key in self._experience.called
        if not is_new and (not is_sure or piece in self._sure):
            return
        if fault := self._head_fault(piece):
            self.result.left_out[piece] = fault
            return
        self.result.pieces[piece] = None
        if is_sure:
            self._sure.add(piece)
        self._follow(piece, self._graph.head(piece), is_sure, is_in_body=False)
        if isinstance(piece, Item) and has_separate_body(piece):
            self._visit_body(piece, is_sure)
        if is_new:
            self._on_new(piece)

    def _visit_body(self, item: Item, is_sure: bool) -> None:
        is_struct = item.kind == "struct_item"
        if self._gets_body(item, is_sure or is_struct):
            self.result.with_body.add(item)
            self._follow(item, self._graph.body(item), is_sure, is_in_body=True)
        elif is_struct:
            self.result.hollow[item] = self._faults.bodies[item]

    def _head_fault(self, piece: Piece) -> Fault | None:
        faults = self._faults
        if piece not in faults.heads:
            if fault := self._graph.head(piece).fault:
                faults.add(piece, fault, is_in_body=False)
            elif piece.key in faults.remembered and piece not in self._roots:
                faults.add(piece, Fault(piece, HAS_ERRORS, is_remembered=True), is_in_body=False)
        return faults.heads.get(piece)

    def _gets_body(self, item: Item, is_wanted: bool) -> bool:
        if item in self._faults.bodies:
            return False
        if not is_wanted and can_be_stub(item) and not self._is_worth_guessing(item):
            return False
        if fault := self._graph.body(item).fault:
            self._faults.add(item, fault, is_in_body=True)
            return False
        return True

    def _is_worth_guessing(self, function: Item) -> bool:
        if self._chosen_bodies is not None:
            return function.key in self._chosen_bodies
        size = function.node.end_byte - function.node.start_byte
        if size > self._room or function.key in self._experience.troublesome or function.node.has_error:
            return False
        if self._graph.head(function).looks_like_host_code or self._graph.body(function).looks_like_host_code:
            return False
        self._room -= size
        return True

    def _follow(self, piece: Piece, needs: Needs, is_sure: bool, is_in_body: bool) -> None:
        for edge in needs.edges:
            if edge.is_certain:
                for needed in edge.pieces:
                    dependant = _Dependant(piece, is_in_body, accepts_stub=needed is edge.namespace)
                    self._dependants.setdefault(needed, []).append(dependant)
            self._take(edge, is_sure and edge.is_certain)
        self.result.reads_environment |= needs.reads_environment
        self._name_members(needs.members)
        for scope in needs.scopes:
            self._enter(scope)
        for name in sorted(needs.unresolved - self._unresolved_names):
            self._unresolved_names.add(name)
            for crate in self._indexed_crates:
                self._consider(self._implicit.implementations(crate).by_unresolved_name.get(name, ()))

    def _take(self, edge: Edge, is_sure: bool = False) -> None:
        faulty = {piece: fault for piece in edge.pieces if (fault := self._head_fault(piece))}
        self.result.left_out |= faulty
        if not faulty:
            self.result.passed_crates.update(edge.crates)
        if is_sure and not faulty:
            self._waiting.extendleft((piece, True) for piece in edge.pieces)
        elif not faulty:
            self._waiting.extend((piece, False) for piece in edge.pieces)

    def _guess(self, item: Item) -> None:
        self._take(Edge((item,), is_certain=False))

    # What is used without being named

    def _on_new(self, piece: Piece) -> None:
        scope = piece.scope
        if scope not in self._live_scopes:
            self._live_scopes.add(scope)
            for edge in self._by_live_scope.pop(scope, ()):
                self._take(edge)
            self._enter_crate(scope.crate)
        for path in sorted(self._experience.also_needs.get(piece.key, ())):
            for edge in self._graph.all_that_may_declare(scope, path):
                self._take(edge)
        if not isinstance(piece, Item):
            return
        if piece.kind in TYPE_KINDS or piece.kind == "macro_invocation":
            self._index(scope.crate)
        if piece.kind in TYPE_KINDS:
            self._types[piece.name] = piece
            for crate in self._indexed_crates:
                self._consider(self._implicit.implementations(crate).by_item.get(piece, ()))
        if piece.kind == "trait_item":
            for member in self._implicit.members(piece):
                self._add_trait_member(member)

    def _enter_crate(self, crate: Crate) -> None:
        """An `extern crate` in the root module holds everywhere."""
        for edge in self._implicit.extern_crates(crate).outside:
            self._take(edge)

    def _enter(self, scope: Scope) -> None:
        if scope in self.result.scopes:
            return
        self.result.scopes.add(scope)
        contents = self._implicit.in_scope(scope)
        for edge in contents.outside:
            self._take(edge)
        for trait, edge in contents.traits:
            for member in self._implicit.members(trait):
                self._when_named(member.name, partial(self._take, edge))
        for module, edge in contents.globs:
            self._enter(module)
            if module in self._live_scopes:
                self._take(edge)
            else:
                self._by_live_scope.setdefault(module, []).append(edge)

    def _name_members(self, names: Set[str]) -> None:
        for name in sorted(names - self.result.member_names):
            self.result.member_names.add(name)
            for action in self._by_member_name.pop(name, ()):
                action()

    def _when_named(self, name: str, action: Callable[[], None]) -> None:
        if name in self.result.member_names:
            action()
        else:
            self._by_member_name.setdefault(name, []).append(action)

    def _index(self, crate: Crate) -> None:
        """An `impl` is in the crate of one of the types or traits in its header, so only those crates are read."""
        if crate not in self._indexed_crates:
            self._indexed_crates[crate] = None
            for name, implementations in self._implicit.implementations(crate).by_unresolved_name.items():
                if name in self._unresolved_names:
                    self._consider(implementations)

    def _consider(self, implementations: Iterable[Implementation]) -> None:
        for implementation in implementations:
            is_usable = all(required in self.result.pieces for required in implementation.required)
            if is_usable and implementation not in self._implementations:
                self._implementations.add(implementation)
                self._add_implementation(implementation)

    def _add_implementation(self, implementation: Implementation) -> None:
        block = implementation.block
        if implementation.trait_name is not None:
            self._guess(block)
        if implementation.trait_name == "Drop":  # leaving it out would change the program, and be no error
            for dropped in implementation.required:
                self._dependants.setdefault(block, []).append(_Dependant(dropped, is_in_body=True))
        if implementation.trait_name is not None and block in self._faults.heads:
            return
        for member in self._implicit.members(block):
            if implementation.trait_name is None:
                self._add_inherent_member(member)
            elif implementation.local_trait is None or _is_always_needed(member):
                self._require(member, block)
            else:
                self._when_named(member.name, partial(self._require_if_declared, member, implementation))

    def _add_inherent_member(self, member: Item) -> None:
        if member.kind != "macro_invocation":
            self._when_named(member.name, partial(self._guess, member))
            return
        for word in sorted(self._graph.words(member)):
            self._when_named(word, partial(self._guess, member))

    def _add_trait_member(self, member: Item) -> None:
        if _is_always_needed(member):
            self._guess(member)
        else:
            self._when_named(member.name, partial(self._guess, member))

    def _require_if_declared(self, member: Item, implementation: Implementation) -> None:
        """A member that its trait has to go without is left out of each `impl` too."""
        assert implementation.local_trait is not None
        declared = (other for other in self._implicit.members(implementation.local_trait) if other.name == member.name)
        if not any(self._head_fault(other) for other in declared):
            self._require(member, implementation.block)

    def _require(self, member: Item, block: Item) -> None:
        self._required_members[member] = block
        self._guess(member)

    def _add_hidden_implementations(self) -> None:
        """The macro calls that name a type or a trait of the slice, and may implement something for it."""
        for crate in list(self._indexed_crates):
            for item in self._implicit.implementations(crate).hidden:
                is_settled = item in self.result.pieces or item in self.result.left_out
                if not is_settled and self._graph.may_implement(item, set(self._types)):
                    self._guess(item)
                    self._tie_hidden_destructor(item)

    def _tie_hidden_destructor(self, item: Item) -> None:
        words = self._graph.words(item)
        for name in words & self._types.keys() if "Drop" in words else ():
            self._dependants.setdefault(item, []).append(_Dependant(self._types[name], is_in_body=True))


def _is_always_needed(member: Item) -> bool:
    return member.kind in ("associated_type", "type_item", "macro_invocation")
