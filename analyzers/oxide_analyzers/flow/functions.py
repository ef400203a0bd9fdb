"""Follow a call into a function or a closure of the program."""

from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import declared, patterns, terms
from oxide_analyzers.flow.machine import Frame, Machine, Written, handles
from oxide_analyzers.flow.values import Function, Value, Variable
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.kernels import attributes_of
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_MAX_DEPTH = 12
# A longer host function that launches nothing is a reference computation or a report.
_MAX_HOST_HELPER_BYTES = 1500


def function(m: Machine, item: Item, path: Node | None = None) -> Function:
    written = [] if path is None else nodes.generic_arguments(path)
    generics = tuple(m.eval(argument) for argument in written)
    pairs = zip(nodes.generic_parameters(item.node), map(m.written, written), strict=False) if written else ()
    spelled = {nodes.name(nodes.field(parameter, "name")): given for parameter, given in pairs if given}
    return Function(lambda arguments: _call(m, item, arguments, generics, spelled), item, generics, m.written(path))


def _call(
    m: Machine, item: Item, arguments: list[Value], generics: tuple[Value, ...], spelled: dict[str, Written]
) -> Value:
    node, attributes = item.node, attributes_of(item, m.resolver)
    is_worthwhile = m.on_device or item.key in m.host.launchers or item.locate is not None
    is_worthwhile = is_worthwhile or node.end_byte - node.start_byte <= _MAX_HOST_HELPER_BYTES
    if item.locate is None and Meaning.KERNEL not in attributes:
        m.trace.bodies[item.key] = item.text
    if Meaning.KERNEL in attributes or node.has_error or not is_worthwhile:
        return m.unfollowed(*arguments)
    frame = Frame(item, item.scope, item.site_at, rewrites_indices=Meaning.DEVICE in attributes, generics=spelled)
    frame.rewrites_indices |= item.locate is not None and m.frame.rewrites_indices

    def body() -> Value:
        for index, parameter in enumerate(nodes.generic_parameters(node)):
            if parameter.type == "const_parameter":
                given = generics[index] if index < len(generics) else m.foreign()
                m.bind(nodes.name(nodes.field(parameter, "name")), given, mutable=False)
        bind_parameters(m, nodes.field(node, "parameters"), arguments)
        return m.eval(nodes.field(node, "body"))

    return _enter(m, item.key, frame, arguments, body)


def bind_parameters(m: Machine, parameters: Node, arguments: list[Value]) -> None:
    written = [p for p in parameters.children if p.type == "_" or (p.is_named and not p.is_extra)]
    for index, parameter in enumerate(p for p in written if p.type != "attribute_item"):
        value = arguments[index] if index < len(arguments) else m.foreign()
        mutable = nodes.has_child(parameter, "mutable_specifier")
        if parameter.type == "self_parameter":
            by_reference = nodes.has_child(parameter, "&")
            m.bind("self", value if by_reference and mutable else m.deref(value), mutable and not by_reference)
        elif parameter.type == "parameter":
            kind = declared.primitive(parameter.child_by_field_name("type"))
            patterns.match(m, nodes.field(parameter, "pattern"), value, mutable, kind)
        else:
            patterns.match(m, parameter, value)


@handles("closure_expression")
def _closure(m: Machine, node: Node) -> Value:
    captured, identity = m.scoped(), m.site(node)
    if nodes.has_child(node, "move"):  # it keeps the values of now
        with m.inside(captured):
            for name, variable in list(captured.names.items()):
                if isinstance(variable, Variable) and (value := m.state.values.get(variable)) is not None:
                    m.bind(name, value, True, at=variable.declared)

    def run(arguments: list[Value]) -> Value:
        def body() -> Value:
            bind_parameters(m, nodes.field(node, "parameters"), arguments)
            return m.eval(nodes.field(node, "body"))

        frame = replace(captured, names=dict(captured.names), returns=[], exits=[])
        return _enter(m, identity, frame, arguments, body)

    return Function(run, written=m.written(node))


def _enter(m: Machine, identity: object, frame: Frame, arguments: list[Value], body: Callable[[], Value]) -> Value:
    if identity in m.entered or len(m.entered) >= _MAX_DEPTH or m.is_exhausted:
        return m.unfollowed(*(a for a in arguments if not isinstance(a, Function)))
    path, known = m.state.path, set(m.state.values)
    m.entered.append(identity)
    m.trace.entered.add(identity)
    with m.inside(frame):
        last = body()
        result = m.join([*frame.returns, (m.state, last)])
    m.entered.pop()
    if m.state.is_live:  # every thread that went in comes out
        m.state.path = path
        m.state.values = {variable: value for variable, value in m.state.values.items() if variable in known}
    elif m.state.path is terms.FALSE:
        m.state.path = path
    return result
