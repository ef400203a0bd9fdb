"""Trace a kernel, or a host function that launches kernels."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from tree_sitter import Node

# Importing these registers the evaluation of each kind of syntax.
from oxide_analyzers.flow import calls, declared, functions, loops, terms  # noqa: F401
from oxide_analyzers.flow.contract import read_contract
from oxide_analyzers.flow.machine import HostContext, Machine
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.flow.values import Pointer, Value, parts_of
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Program, Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import MAX_NESTING, parse_fragment

# The walk is recursive, and takes about a dozen calls for each level of nesting that the parser allows.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 24 * MAX_NESTING))

log = logging.getLogger(__name__)

Observer = Callable[[Site, Value], object]


def observe(program: Program, kernel: Kernel, trace: Trace) -> dict[Site, Value]:
    """The value of each name in a kernel and its helpers. A name that is passed twice keeps the first."""
    if trace.observed is None:
        trace.observed = {}
        trace_kernel(program, kernel, trace.observed.setdefault)
    return trace.observed


def trace_kernel(
    program: Program, kernel: Kernel, observer: Observer | None = None, generic_arguments: Sequence[str] = ()
) -> Trace:
    """With `generic_arguments`, as Rust spells them, it is the trace of that one instance."""
    m = Machine(program, kernel.item, HostContext(), kernel.is_switched_off)
    m.on_device = m.frame.rewrites_indices = True
    m.observer = observer
    return _run(m, kernel, generic_arguments)


def trace_host(program: Program, item: Item, host: HostContext) -> Trace:
    trace = _run(Machine(program, item, host, item.is_switched_off), None)
    trace.launchers = host.launchers.intersection(trace.bodies)
    if any(attribute.path == ("should_panic",) for attribute in item.declaration.attributes):
        for launch in trace.launches:
            launch.result.inspected, launch.result.demanded = True, False
    return trace


def is_current(trace: Trace, program: Program, same_names: bool) -> bool:
    """Whether tracing again would give the same. `same_names` says that nothing changed outside function bodies."""
    items = program.items
    if not same_names and any(program.digest(name) != digest for name, digest in trace.names.items()):
        return False
    return all(key in items and items[key].text == text for key, text in trace.bodies.items())


def _run(m: Machine, kernel: Kernel | None, generic_arguments: Sequence[str] = ()) -> Trace:
    trace, item = m.trace, m.frame.item
    trace.bodies[item.key] = item.text
    try:
        if item.node.has_error:
            trace.failure = "it has a syntax error"
        else:
            _execute(m, item, kernel, generic_arguments)
    except RecursionError:
        trace = Trace(bodies=trace.bodies, failure="an expression is too long to follow")
    except Exception:  # a fault of ours costs this function, not the others
        log.exception("tracing %s failed", item.key)
        trace = Trace(bodies={item.key: item.text}, failure="of an internal error in oxide-lsp")
    trace.names = {name: m.resolver.program.digest(name) for name in m.resolver.used}
    return trace


def _bind_generics(m: Machine, item: Item, arguments: Sequence[str]) -> None:
    """A constant parameter is a symbol, unless its argument is given and has a value that we can work out."""
    for index, generic in enumerate(nodes.generic_parameters(item.node)):
        if generic.type != "const_parameter":
            m.trace.generics.append(None)
            continue
        name = nodes.name(nodes.field(generic, "name"))
        symbol = terms.make(Op.GENERIC, name)
        m.trace.generics.append(symbol)
        constant = _constant(m, arguments[index], generic) if index < len(arguments) else None
        m.bind(name, symbol if constant is None else constant, mutable=False)


def _constant(m: Machine, text: str, place: Node) -> Term | None:
    """The value of an expression that is in no file, as if it stood at `place`."""
    block = parse_fragment(f"{{ {text} }}".encode())
    if block is None:
        return None
    site = m.frame.item.site(place)
    with m.inside(replace(m.frame, locate=lambda _start, _end: site)):
        value = m.as_term(m.eval(block))
    return None if value.value is None else value


def _execute(m: Machine, item: Item, kernel: Kernel | None, generic_arguments: Sequence[str]) -> None:
    node, trace = item.node, m.trace
    names = kernel.parameter_names if kernel else []
    _bind_generics(m, item, generic_arguments)
    listed = nodes.field(node, "parameters")
    for index, parameter in enumerate(nodes.operands(listed)):
        written = parameter.child_by_field_name("type")
        name = names[index] if index < len(names) else f"{item.name} argument {index}"
        trace.parameters.append(m.foreign() if written is None else declared.parameter(m, name, written))
    trace.buffers = [p.buffer for value in trace.parameters for p in parts_of(value) if isinstance(p, Pointer)]
    functions.bind_parameters(m, listed, trace.parameters)
    if kernel is not None:
        trace.contract = read_contract(m, kernel)
    m.entered.append(item.key)
    m.eval(nodes.field(node, "body"))
