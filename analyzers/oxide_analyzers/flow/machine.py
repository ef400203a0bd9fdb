"""The interpreter's state: variables, the path condition, and how branches join."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.terms import FALSE, TRUE, Loop, Op, Term
from oxide_analyzers.flow.trace import Access, Action, Reach, Trace
from oxide_analyzers.flow.values import (
    UNIT,
    BufferKind,
    Function,
    LaunchResult,
    Maybe,
    Pointer,
    Record,
    Reference,
    Value,
    Variable,
    Via,
    alternatives,
    merge,
    parts_of,
    terms_in,
)
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Resolver, Space, Target
from oxide_analyzers.model.program import Item, Program, Scope, Site
from oxide_analyzers.syntax import nodes

Handler = Callable[["Machine", Node], Value]
HANDLERS: dict[str, Handler] = {}
_MAX_STEPS = 60_000
_STEPS_BETWEEN_CHECKPOINTS = 256


def handles(*kinds: str) -> Callable[[Handler], Handler]:
    """Registers the evaluation of some kinds of syntax node."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


@dataclass(slots=True)
class State:
    path: Term
    values: dict[Variable, Value]
    trapped: bool = False
    """Its threads abort the kernel. They are not followed, but do not count as having left."""

    @property
    def is_live(self) -> bool:
        return self.path is not FALSE and not self.trapped

    def under(self, condition: Term) -> "State":
        return State(terms.both(self.path, condition), dict(self.values), self.trapped)


Outcome = tuple[State, Value]


@dataclass(slots=True)
class Exits:
    """Where `break` and `continue` have left a loop or a labelled block."""

    label: str | None
    is_loop: bool
    breaks: list[Outcome] = field(default_factory=list)
    continues: list[Outcome] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Deferred:
    """An expression given to a macro: evaluated at each use, among the names of the caller."""

    node: Node
    frame: "Frame"


@dataclass(slots=True)
class Frame:
    item: Item
    scope: Scope
    locate: Callable[[int, int], Site]
    names: dict[str, Variable | Deferred] = field(default_factory=dict)
    returns: list[Outcome] = field(default_factory=list)
    exits: list[Exits] = field(default_factory=list)
    rewrites_indices: bool = False
    """The kernel macros see this code, so index functions work in it."""
    in_macro: bool = False
    generics: Mapping[str, "Written"] = field(default_factory=dict)
    """The generic arguments that the caller spelled out."""


@dataclass(frozen=True, slots=True)
class Written:
    """Syntax, with what its names meant when it was passed."""

    node: Node
    frame: Frame
    time: int


@dataclass(frozen=True)
class HostContext:
    """What tracing a host function knows of the program's kernels, and of the ways to them."""

    kernels: Mapping[str, Sequence[Kernel]] = field(default_factory=dict)
    """By name."""
    launchers: frozenset[str] = frozenset()
    """The keys of the functions that lead to a launch, and are to be followed whatever their size."""
    launch_words: frozenset[str] = frozenset()
    """The names of the methods, functions and macros that may lead to a launch."""
    checkpoint: Callable[[], None] = lambda: None
    """It is called now and then, and cancels the work by raising what is no `Exception`, as `KeyboardInterrupt` is."""

    @cached_property
    def has_generic_kernel(self) -> bool:
        return any(kernel.is_generic for kernels in self.kernels.values() for kernel in kernels)


class Machine:
    def __init__(self, program: Program, item: Item, host: HostContext, is_switched_off: bool) -> None:
        """`is_switched_off` says that a `cfg` leaves the item out, so that other conditions tell nothing."""
        self.resolver = Resolver(program, in_any_configuration=is_switched_off)
        self.host = host
        self._is_switched_off = is_switched_off
        self.trace = Trace()
        self.frame = Frame(item, item.scope, item.site_at)
        self.returns = self.frame.returns
        self.state = State(TRUE, {})
        self.on_device = False
        self.loops: list[Loop] = []
        self.calls: list[Site] = []
        self.entered: list[object] = []
        self.statics: dict[str, Value] = {}
        self.attempts: dict[Term, LaunchResult] = {}
        self.steps = 0
        self.spells = host.has_generic_kernel
        """It keeps what `spelling` needs to rebuild the instances of generic kernels."""
        self.epoch = self.grid_epoch = 0
        self.writes = 0
        self.has_spun = False
        """A loop has waited for something that we cannot see, such as a lock."""
        self.observer: Callable[[Site, Value], object] | None = None
        self._foreign = 0

    # Evaluation

    def eval(self, node: Node) -> Value:
        self.steps += 1
        if self.steps % _STEPS_BETWEEN_CHECKPOINTS == 0:
            self.host.checkpoint()
        handler = HANDLERS.get(node.type)
        return self.foreign() if handler is None else handler(self, node)

    @property
    def is_exhausted(self) -> bool:
        """Helpers that call helpers can make the work exponential. From here on a call is unknown."""
        return self.steps > _MAX_STEPS

    @property
    def can_expand_macros(self) -> bool:
        """Macros get more room than calls, so that a long function does not lose the launches at its end."""
        return self.steps <= 2 * _MAX_STEPS

    def kernels_named(self, name: str) -> Sequence[Kernel]:
        """Those that the code being traced may mean."""
        self.resolver.used.add(name)
        kernels = self.host.kernels.get(name, ())
        if self._is_switched_off or len(kernels) < 2:
            return kernels
        return [kernel for kernel in kernels if not kernel.is_switched_off]

    def term(self, node: Node) -> Term:
        return self.as_term(self.eval(node))

    def as_term(self, value: Value) -> Term:
        if type(value) is Term:
            return value
        value = self.deref(value)
        if isinstance(value, Pointer) and value.via is not Via.WHOLE:
            return self.load(value)
        return value if isinstance(value, Term) else terms.opaque("value", *terms_in(value))

    def site(self, node: Node) -> Site:
        return self.frame.locate(node.start_byte, node.end_byte)

    def resolve(self, node: Node, space: Space) -> Target | None:
        path = nodes.path_of(node)
        if path[:1] != ("Self",):
            return self.resolver.resolve(self.frame.scope, path, space)
        owner = self.resolver.self_type(self.frame.item)
        if len(path) == 2 and isinstance(owner, Item):
            return self.resolver.member(owner, path[1])
        return owner if len(path) == 1 else None

    def foreign(self) -> Term:
        self._foreign += 1
        return terms.foreign(self._foreign)

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    def scoped(self) -> Frame:
        """A frame for a nested scope: the names that it binds stay in it."""
        f = self.frame
        return Frame(
            f.item, f.scope, f.locate, dict(f.names), f.returns, f.exits, f.rewrites_indices, f.in_macro, f.generics
        )

    def written(self, node: Node | None) -> Written | None:
        if not self.spells or node is None:
            return None
        self.steps += 1
        return Written(node, self.frame, self.steps)

    # Variables

    def bind(
        self, name: str, value: Value | None, mutable: bool, type: str | None = None, at: Written | None = None
    ) -> None:
        variable = Variable(name, None if mutable else value, False, type, at, at and self.frame.names.get(name))
        self.frame.names[name] = variable
        if mutable and value is not None:
            self.state.values[variable] = value

    def read(self, reference: Reference) -> Value:
        variable = reference.variable
        value = None if variable.escaped else variable.value or self.state.values.get(variable)
        for name in reference.path:
            value = self.field_of(value, name) if value else None
        return value or self.foreign()

    def write(self, reference: Reference, value: Value, site: Site | None = None) -> None:
        if reference.path:
            outer = Reference(reference.variable, reference.path[:-1])
            record, name = self.read(outer), reference.path[-1]
            if isinstance(record, Record) and name in record.fields:
                sites = {n: s for n, s in {**record.sites, name: site}.items() if s}
                self.write(outer, Record({**record.fields, name: value}, record.type, sites))
            else:
                self.write(outer, terms.opaque("updated", *terms_in(record), *terms_in(value)))
        else:
            self.state.values[reference.variable] = value

    def deref(self, value: Value) -> Value:
        for _ in range(8):  # a variable can be made to refer to itself in code that does not compile
            if not isinstance(value, Reference):
                return value
            value = self.read(value)
        return self.foreign()

    def field_of(self, value: Value, name: str) -> Value:
        value = self.deref(value)
        if isinstance(value, Record) and name in value.fields:
            return value.fields[name]
        return terms.opaque(f".{name}", self.as_term(value))

    def escape(self, *values: Value) -> None:
        """Hands values to code that is not followed."""
        for value in values:
            for part in () if type(value) is Term else parts_of(value):
                if isinstance(part, Reference):
                    held = self.deref(part)
                    if not (isinstance(held, Pointer) and held.via is Via.WHOLE):
                        part.variable.escaped = True
                elif isinstance(part, Maybe):
                    for attempt in part.attempts:
                        attempt.inspected = True
                elif isinstance(part, Function) and part.item is None:
                    self._run_escaped(part)

    def _run_escaped(self, closure: Function) -> None:
        before = self.state
        self.state = before.under(self.foreign())
        closure.call([])
        for variable, value in before.values.items():
            if self.state.values.get(variable, value) is not value:
                variable.escaped = True
        self.state = before

    def unfollowed(self, *values: Value) -> Term:
        """The result of a call that is not followed."""
        self.escape(*values)
        self.trace.has_unknown_effects = True
        self.synchronise(grid=True)
        return self.foreign()

    # Control

    def branch(self, condition: Term, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        before, outcomes = self.state, []
        for taken, arm in ((condition, then), (terms.negate(condition), otherwise)):
            self.state = before.under(taken)
            value = arm() if self.state.is_live else UNIT
            outcomes.append((self.state, value))
        self.note_demands(condition, outcomes)
        return self.join(outcomes)

    def note_demands(self, condition: Term, outcomes: list[Outcome]) -> None:
        """A launch whose failure ends the function, while its success does not, is meant to succeed."""
        for test in terms.conjuncts(condition) if self.attempts else ():
            if attempt := self.attempts.get(test) or self.attempts.get(terms.negate(test)):
                live = [terms.conjuncts(state.path) for state, _ in outcomes if state.is_live]
                attempt.demanded |= bool(live) and all(attempt.succeeded in path for path in live)

    def note_use_of_results(self) -> None:
        """So is a launch after whose success the host turns to a device buffer."""
        for test in terms.conjuncts(self.state.path):
            if test in self.attempts:
                self.attempts[test].demanded = True

    def join(self, outcomes: Sequence[Outcome]) -> Value:
        """Continues with the threads of all the outcomes."""
        path = FALSE
        for state, _ in reversed(outcomes):
            path = terms.either(state.path, path)
        live = [outcome for outcome in outcomes if outcome[0].is_live]
        if not live:
            self.state = State(path, self.state.values, trapped=True)
            return UNIT
        joined, result = live[-1]
        rest, values = joined.path, dict(joined.values)
        for state, value in reversed(live[:-1]):
            condition = terms.beyond(state.path, rest)
            for variable, held in state.values.items():
                other = values.get(variable)
                if other is not held:
                    values[variable] = held if other is None else merge(condition, held, other)
            result, rest = merge(condition, value, result), terms.either(state.path, rest)
        self.state = State(path, values)
        return result

    def leave(self, outcomes: list[Outcome], value: Value) -> Value:
        """Sends the current threads to a `return`, `break` or `continue`."""
        outcomes.append((self.state, value))
        self.state = State(FALSE, self.state.values)
        return UNIT

    def require(self, condition: Term) -> None:
        if not self.loops and condition is not TRUE:
            self.trace.requirements.append(terms.negate(terms.both(self.state.path, terms.negate(condition))))

    def trap(self) -> Value:
        self.require(FALSE)
        self.state = replace(self.state, trapped=True)
        return UNIT

    def each(self, value: Value, act: Callable[[Value], Value]) -> Value:
        """Acts on a value, or on each value that it may be."""
        options = list(alternatives(self.deref(value)))
        if len(options) == 1:
            return act(options[0][1])
        before, outcomes = self.state, []
        for condition, option in options:
            self.state = before.under(condition)
            result = act(option) if self.state.is_live else UNIT
            outcomes.append((self.state, result))
        result = self.join(outcomes)
        self.state.path = before.path
        return result

    # Events

    def reach(self, condition: Term = TRUE) -> Reach:
        return Reach(terms.both(self.state.path, condition), tuple(self.loops), tuple(self.calls))

    def synchronise(self, grid: bool = False) -> None:
        self.epoch += 1
        self.grid_epoch += grid
        for loop in self.loops:
            loop.synchronises = True

    def load(self, pointer: Pointer) -> Term:
        version = 0 if pointer.buffer.kind is BufferKind.INPUT else (self.epoch, self.writes)
        return terms.make(Op.LOAD, pointer.buffer.name + pointer.part, version, pointer.offset)

    def access(self, site: Site, pointer: Pointer, action: Action, value: Value | None = None) -> Term:
        loaded = self.load(pointer)
        if self.on_device and self.state.is_live:
            reach = self.reach(self.foreign() if self.has_spun else TRUE)
            self.trace.accesses.append(Access(site, reach, pointer, action, value, self.epoch, self.grid_epoch))
            self.trace.origins.setdefault(loaded, site)
            self.writes += action is not Action.READ
        return loaded
