"""Trace a kernel, or a host function that launches kernels."""

import logging
import sys
from collections.abc import Callable

# Importing these registers the evaluation of each kind of syntax.
from oxide_analyzers.flow import calls, declared, functions, loops, terms  # noqa: F401
from oxide_analyzers.flow.contract import read_contract
from oxide_analyzers.flow.machine import HostContext, Machine
from oxide_analyzers.flow.terms import Op
from oxide_analyzers.flow.trace import Trace
from oxide_analyzers.flow.values import Pointer, Value, parts_of
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Item, Program, Site
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import MAX_NESTING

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


def trace_kernel(program: Program, kernel: Kernel, observer: Observer | None = None) -> Trace:
    m = Machine(program, kernel.item, HostContext(), kernel.is_switched_off)
    m.on_device = m.frame.rewrites_indices = True
    m.observer = observer
    return _run(m, kernel)


def trace_host(program: Program, item: Item, host: HostContext) -> Trace:
    trace = _run(Machine(program, item, host, item.is_switched_off), None)
    trace.launchers = host.launchers.intersection(trace.bodies)
    if any(attribute.path == ("should_panic",) for attribute in item.declaration.attributes):
        for launch in trace.launches:
            launch.attempt.inspected, launch.attempt.demanded = True, False
    return trace


def is_current(trace: Trace, program: Program, same_names: bool) -> bool:
    """Whether tracing again would give the same. `same_names` says that nothing changed outside function bodies."""
    items = program.items
    if not same_names and any(program.digest(name) != digest for name, digest in trace.names.items()):
        return False
    return all(key in items and items[key].text == text for key, text in trace.bodies.items())


def _run(m: Machine, kernel: Kernel | None) -> Trace:
    trace, item = m.trace, m.frame.item
    trace.bodies[item.key] = item.text
    try:
        if item.node.has_error:
            trace.failure = "it has a syntax error"
        else:
            _execute(m, item, kernel)
    except RecursionError:
        trace = Trace(bodies=trace.bodies, failure="an expression is too long to follow")
    except Exception:  # a fault of ours costs this function, not the others
        log.exception("tracing %s failed", item.key)
        trace = Trace(bodies={item.key: item.text}, failure="of an internal error in oxide-lsp")
    trace.names = {name: m.resolver.program.digest(name) for name in m.resolver.used}
    return trace


def _execute(m: Machine, item: Item, kernel: Kernel | None) -> None:
    node, trace = item.node, m.trace
    names = kernel.parameter_names if kernel else []
    for generic in nodes.generic_parameters(node):
        name = nodes.name(nodes.field(generic, "name"))
        symbol = terms.make(Op.GENERIC, name) if generic.type == "const_parameter" else None
        trace.generics.append(symbol)
        if symbol is not None:
            m.bind(name, symbol, mutable=False)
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
