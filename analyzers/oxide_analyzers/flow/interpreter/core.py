"""The interpreter's state, and the steps that all of its parts take: evaluate syntax, and read and write variables."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.flow import budget, terms
from oxide_analyzers.flow.interpreter.environment import CapturedSyntax, Environment
from oxide_analyzers.flow.interpreter.host_context import HostContext
from oxide_analyzers.flow.interpreter.state import PathState
from oxide_analyzers.flow.interpreter.syntax_log import SyntaxLog
from oxide_analyzers.flow.terms import TRUE, LoadSource, LoopRecurrence, Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.flow.values import BufferKind, LaunchResult, Pointer, Record, Reference, Value, Variable, terms_in
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.names import Resolver, Space, Target
from oxide_analyzers.model.program import Item, Program, Site
from oxide_analyzers.syntax import nodes

Evaluator = Callable[["Interpreter", Node], Value]
NameObserver = Callable[[Site, Value], object]
"""It is told the value of each name that is bound or read."""

MAX_REFERENCE_DEPTH = 8
"""In code that does not compile, a variable can be made to refer to itself."""
_MAX_STEPS = 60_000


@dataclass(slots=True)
class MemoryClock:
    """Counts the events that may order threads, or change what memory holds."""

    epoch: int = 0
    """It goes up at whatever may order the threads of a block."""
    grid_epoch: int = 0
    """It goes up at whatever may order all threads."""
    writes: int = 0
    has_spun: bool = False
    """A loop has waited for something that we cannot see, such as a lock, so what follows may be ordered by it."""


@dataclass(slots=True)
class HostUnknowns:
    """What has been learned of the unknowns of a host function. `HostPath` says what the first three hold."""

    types: dict[Term, str] = field(default_factory=dict)
    sources: dict[Term, tuple[Term, ...]] = field(default_factory=dict)
    passed_over: set[Term] = field(default_factory=set)
    passed_errors: int = 0
    """How many times a `?` may have returned for a reason that is not followed."""

    def note_type(self, value: Value, type_name: str | None) -> None:
        """The first type of an unknown is its own. A later one is that of a cast, which leaves no mark in a term."""
        if type_name is None or not isinstance(value, Term):
            return
        if value.op is Op.IF:
            _, then, otherwise = value.inputs
            for arm in (then, otherwise):
                if arm.op is not Op.IF:
                    self.note_type(arm, type_name)
        elif value.op in (*terms.UNINTERPRETED, *terms.SYMBOLS, Op.CARRIED):
            self.types.setdefault(value, type_name)


class Interpreter:
    """One execution of one function."""

    def __init__(
        self,
        program: Program,
        function: Item,
        evaluators: Mapping[str, Evaluator],
        host: HostContext | None,
        is_switched_off: bool,
    ) -> None:
        """With no `host`, the function is a kernel.

        `is_switched_off` says that a `cfg` leaves it out, so that other `cfg` conditions tell nothing.
        """
        self.on_device = host is None
        self.host = host or HostContext()
        self.resolver = Resolver(program, in_any_configuration=is_switched_off)
        self.trace = Trace()
        self.observer: NameObserver | None = None

        self.env = Environment.of_item(function)
        self.env.rewrites_indices = self.on_device
        self.state = PathState(TRUE, {})
        self.top_level_returns = self.env.returns
        self.loops: list[LoopRecurrence] = []
        self.call_sites: list[Site] = []
        self.call_stack: list[str | Site] = []
        """The keys of the functions and macros that are being followed, and the sites of such closures."""

        self.clock = MemoryClock()
        self.item_values: dict[str, Value] = {}
        """Of each `const` and `static` that has been used, by key."""
        self.launch_results: dict[Term, LaunchResult] = {}
        """By the term that says whether the launch succeeded."""
        self.unknowns = HostUnknowns()
        self.syntax_log = SyntaxLog(is_enabled=self.host.has_generic_kernel)

        self._evaluators = evaluators
        self._is_switched_off = is_switched_off
        self._steps = 0
        self._unknown_numbers = itertools.count(1)

    # Evaluation

    def eval(self, node: Node) -> Value:
        self._steps += 1
        budget.step()
        evaluator = self._evaluators.get(node.type)
        return self.fresh_unknown() if evaluator is None else evaluator(self, node)

    def eval_term(self, node: Node) -> Term:
        return self.as_term(self.eval(node))

    def as_term(self, value: Value) -> Term:
        """A value as the number or the boolean that its use shows it to be."""
        if type(value) is Term:
            return value
        value = self.deref(value)
        if isinstance(value, Term):
            return value
        if isinstance(value, Pointer) and not value.is_slice:
            return self.pointee(value)
        return terms.opaque("value", *terms_in(value))

    def pointee(self, pointer: Pointer) -> Term:
        """What is now in memory at an address. It records no access."""
        source = LoadSource(pointer.buffer.name, pointer.field_path)
        if pointer.buffer.kind is BufferKind.INPUT:
            return terms.load(source, pointer.offset)
        return terms.load(source, pointer.offset, version=(self.clock.epoch, self.clock.writes))

    def fresh_unknown(self) -> Term:
        """A value of which nothing is known, unrelated to any other."""
        return terms.unknown(next(self._unknown_numbers))

    @property
    def can_follow_calls(self) -> bool:
        """Helpers that call helpers can make the work exponential, so it has a budget."""
        return self._steps <= _MAX_STEPS

    @property
    def can_expand_macros(self) -> bool:
        """Macros get more room than calls, so that a long function does not lose the launches at its end."""
        return self._steps <= 2 * _MAX_STEPS

    # Syntax and names

    @contextmanager
    def inside(self, env: Environment) -> Iterator[None]:
        outer = self.env
        self.env = env
        try:
            yield
        finally:
            self.env = outer

    def site(self, node: Node) -> Site:
        return self.env.locate(node.start_byte, node.end_byte)

    def capture(self, node: Node) -> CapturedSyntax | None:
        return self.syntax_log.capture(node, self.env)

    def resolve(self, path_node: Node, space: Space) -> Target | None:
        """The item that a path names here."""
        path = nodes.path_of(path_node)
        if path[:1] != ("Self",):
            return self.resolver.resolve(self.env.scope, path, space)
        self_type = self.resolver.self_type(self.env.item)
        if len(path) == 1:
            return self_type
        if len(path) == 2 and isinstance(self_type, Item):
            return self.resolver.member(self_type, path[1])
        return None

    def kernels_named(self, name: str) -> Sequence[Kernel]:
        """Those that the host code being traced may mean."""
        self.resolver.used.add(name)
        kernels = self.host.kernels.get(name, ())
        if self._is_switched_off or len(kernels) < 2:
            return kernels
        return [kernel for kernel in kernels if not kernel.is_switched_off]

    # Variables

    def bind(
        self,
        name: str,
        value: Value,
        is_mutable: bool = False,
        type_name: str | None = None,
        pattern: CapturedSyntax | None = None,
    ) -> None:
        """Declares a new variable. `pattern` is where its name is written."""
        variable = Variable(name, None if is_mutable else value, type_name)
        if not self.on_device:
            self.unknowns.note_type(value, type_name)
        if is_mutable:
            self.state.variables[variable] = value
        if pattern is not None:
            self.syntax_log.add_variable(variable, pattern, shadowed=self.env.names.get(name))
        self.env.names[name] = variable

    def bind_unknown(self, name: str) -> None:
        self.bind(name, self.fresh_unknown(), is_mutable=True)

    def read(self, reference: Reference) -> Value:
        variable = reference.variable
        value = variable.fixed_value or self.state.variables.get(variable)
        if value is None or variable.has_escaped:
            return self.fresh_unknown()
        for name in reference.path:
            value = self.field_of(value, name)
        return value

    def write(self, reference: Reference, value: Value, site: Site | None = None) -> None:
        """`site` is where the new value is written."""
        if not reference.path:
            self.state.variables[reference.variable] = value
            return
        container = Reference(reference.variable, reference.path[:-1])
        self.write(container, _with_field(self.read(container), reference.path[-1], value, site))

    def deref(self, value: Value) -> Value:
        """Follows references to local variables."""
        for _ in range(MAX_REFERENCE_DEPTH):
            if not isinstance(value, Reference):
                return value
            value = self.read(value)
        return self.fresh_unknown()

    def field_of(self, value: Value, name: str) -> Value:
        value = self.deref(value)
        if isinstance(value, Record) and name in value.fields:
            return value.fields[name]
        return terms.opaque(f".{name}", self.as_term(value))


def _with_field(container: Value, name: str, value: Value, site: Site | None) -> Value:
    """A value after one of its fields has been assigned."""
    if not isinstance(container, Record) or name not in container.fields:
        return terms.opaque("updated", *terms_in(container), *terms_in(value))
    sites = dict(container.sites)
    if site is None:
        sites.pop(name, None)
    else:
        sites[name] = site
    return Record({**container.fields, name: value}, container.type, sites)
