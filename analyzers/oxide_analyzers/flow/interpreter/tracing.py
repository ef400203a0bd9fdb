"""Trace a kernel, or a host function that launches kernels."""

import logging
import sys
from collections.abc import Callable, Sequence

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.budget import BudgetSpent
from oxide_analyzers.flow.interpreter import contract, functions, parameters
from oxide_analyzers.flow.interpreter.core import Interpreter, NameObserver
from oxide_analyzers.flow.interpreter.dispatch import EVALUATORS
from oxide_analyzers.flow.interpreter.environment import Environment
from oxide_analyzers.flow.interpreter.host_context import HostContext
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace, TraceFailure
from oxide_analyzers.flow.values import Pointer, ThreadIndex, Value, parts_of, terms_in
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Program, Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import MAX_NESTING, parse_fragment

# The walk is recursive, and takes about a dozen calls for each level of nesting that the parser allows.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 24 * MAX_NESTING))

log = logging.getLogger(__name__)


def trace_kernel(
    program: Program, kernel: Kernel, observer: NameObserver | None = None, generic_arguments: Sequence[str] = ()
) -> Trace:
    """With `generic_arguments`, as Rust spells them, it is the trace of that one instance."""
    interp = Interpreter(program, kernel.item, EVALUATORS, host=None, is_switched_off=kernel.is_switched_off)
    interp.observer = observer

    def set_up() -> None:
        _bind_generics(interp, generic_arguments)
        _bind_parameters(interp, kernel.parameter_names)
        interp.trace.contract = contract.read_contract(interp, kernel)

    return _run(interp, set_up)


def trace_host(program: Program, function: Item, host: HostContext) -> Trace:
    interp = Interpreter(program, function, EVALUATORS, host, function.is_switched_off)

    def set_up() -> None:
        _bind_generics(interp, arguments=())
        _bind_parameters(interp, names=())

    trace = _run(interp, set_up)
    trace.launchers = host.launchers.intersection(trace.bodies)
    if any(attribute.path == ("should_panic",) for attribute in function.declaration.attributes):
        for launch in trace.launches:
            launch.result.is_inspected = True
            launch.result.is_required = False
    return trace


def observe(program: Program, kernel: Kernel, trace: Trace) -> dict[Site, Value]:
    """The value of each name in a kernel and its helpers. One that is passed twice depends on both its values."""
    if trace.observed is None:
        observed: dict[Site, Value] = {}

        def note(site: Site, value: Value) -> None:
            earlier = observed.setdefault(site, value)
            if isinstance(earlier, Term | ThreadIndex) and earlier != value:
                observed[site] = terms.opaque("either", *terms_in(earlier), *terms_in(value))

        has_failed = trace_kernel(program, kernel, note).failure is not None
        trace.observed = {} if has_failed else observed
    return trace.observed


def is_current(trace: Trace, program: Program, same_names: bool) -> bool:
    """Whether tracing again would give the same. `same_names` says that nothing changed outside function bodies."""
    if not same_names and any(program.digest(name) != digest for name, digest in trace.name_digests.items()):
        return False
    items = program.items
    return all(key in items and items[key].text == text for key, text in trace.bodies.items())


def _run(interp: Interpreter, set_up: Callable[[], None]) -> Trace:
    """Executes the interpreter's function. If that fails, the trace says so and holds no events."""
    function = interp.env.item
    trace = interp.trace
    trace.bodies[function.key] = function.text
    try:
        if function.node.has_error:
            trace.failure = TraceFailure.SYNTAX_ERROR
        else:
            set_up()
            interp.call_stack.append(function.key)
            interp.eval(nodes.field(function.node, "body"))
    except RecursionError:
        trace = Trace(bodies=trace.bodies, failure=TraceFailure.TOO_DEEP)
    except BudgetSpent:
        trace = Trace(bodies=trace.bodies, failure=TraceFailure.TOO_LARGE)
    except Exception:  # a fault of ours costs this function, not the others
        log.exception("tracing %s failed", function.key)
        trace = Trace(bodies={function.key: function.text}, failure=TraceFailure.INTERNAL_ERROR)
    program = interp.resolver.program
    trace.name_digests = {name: program.digest(name) for name in interp.resolver.used}
    return trace


def _bind_generics(interp: Interpreter, arguments: Sequence[str]) -> None:
    """A constant parameter is a symbol, unless its argument is given and has a value that we can work out."""
    for position, generic in enumerate(nodes.generic_parameters(interp.env.item.node)):
        if generic.type != "const_parameter":
            interp.trace.generics.append(None)
            continue
        name = nodes.declared_name(generic)
        symbol = terms.make(Op.GENERIC, name)
        interp.trace.generics.append(symbol)
        constant = _constant(interp, arguments[position], generic) if position < len(arguments) else None
        interp.bind(name, constant or symbol)


def _constant(interp: Interpreter, expression: str, generic: Node) -> Term | None:
    """The value of an expression that is in no file, as if it stood at a generic parameter."""
    block = parse_fragment(f"{{ {expression} }}".encode())
    if block is None:
        return None
    env = Environment.located_at(interp.site(generic), interp.env.item, interp.env.scope)
    env.names = interp.env.names
    with interp.inside(env):
        term = interp.eval_term(block)
    return None if term.value is None else term


def _bind_parameters(interp: Interpreter, names: Sequence[str]) -> None:
    """Gives each parameter a value that stands for any of its type. Its symbols are called by these names."""
    function = interp.env.item
    trace = interp.trace
    parameter_list = nodes.field(function.node, "parameters")
    for position, parameter in enumerate(nodes.operands(parameter_list)):
        type_node = parameter.child_by_field_name("type")
        name = names[position] if position < len(names) else f"{function.name} argument {position}"
        value = interp.fresh_unknown() if type_node is None else parameters.symbolic_value(interp, name, type_node)
        trace.parameters.append(value)
        trace.buffers += [part.buffer for part in parts_of(value) if isinstance(part, Pointer)]
    functions.bind_arguments(interp, parameter_list, trace.parameters)
