"""Names, literals, operators and constructors."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import arithmetic, declared, functions, iterators, terms
from oxide_analyzers.flow.control import only_if
from oxide_analyzers.flow.machine import Deferred, Frame, Machine, handles
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Operation
from oxide_analyzers.flow.values import UNIT, Maybe, Pointer, Record, Reference, Value, Via, terms_in, tuple_of
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_MAX_FIELDS = 64


@handles("integer_literal")
def _integer(m: Machine, node: Node) -> Value:
    value = nodes.integer(nodes.text(node))
    return terms.opaque(nodes.text(node)) if value is None else terms.const(value)


@handles("negative_literal")
def _negative(m: Machine, node: Node) -> Value:
    return m.term(nodes.parts(node)[0]) * -1


@handles("boolean_literal")
def _boolean(m: Machine, node: Node) -> Value:
    return terms.truth(node.text == b"true")


@handles("float_literal", "string_literal", "raw_string_literal", "char_literal")
def _literal(m: Machine, node: Node) -> Value:
    return terms.opaque(nodes.text(node))


@handles("unit_expression")
def _unit(m: Machine, node: Node) -> Value:
    return UNIT


@handles("identifier", "self", "type_identifier")
def _identifier(m: Machine, node: Node) -> Value:
    variable = m.frame.names.get(nodes.name(node))
    if variable is None:
        value = _path(m, node)
    elif isinstance(variable, Deferred):
        with m.inside(variable.frame):
            return m.eval(variable.node)
    else:
        value = variable.value or m.read(Reference(variable))
    if m.observer is not None:
        m.observer(m.site(node), value)
    return value


@handles("scoped_identifier", "scoped_type_identifier", "generic_function")
def _path(m: Machine, node: Node) -> Value:
    target, path = m.resolve(node, Space.VALUE), nodes.path_of(node)
    if not isinstance(target, Item):
        if path[-1:] == ("None",):
            return Maybe(terms.FALSE, UNIT)
        # An enum variant, or a constant of another crate: the same for all threads.
        return arithmetic.limit(path) or (terms.opaque(nodes.text(node)) if path else m.foreign())
    if target.kind == "function_item":
        return functions.function(m, target, node)
    if target.kind == "struct_item":
        return Record({}, target)
    if target.key not in m.statics:
        m.statics[target.key] = m.foreign()  # what a constant that refers to itself sees
        m.statics[target.key] = declared.static(m, target) if target.kind == "static_item" else _const(m, target)
    return m.statics[target.key]


def _const(m: Machine, item: Item) -> Value:
    written = item.node.child_by_field_name("value")
    if written is None or item.node.has_error:
        return terms.opaque(item.key)
    with m.inside(Frame(item, item.scope, item.site_at)):
        return m.eval(written)


@handles("binary_expression")
def _binary(m: Machine, node: Node) -> Value:
    operator, right = nodes.field(node, "operator").type, nodes.field(node, "right")
    left = m.term(nodes.field(node, "left"))
    if operator == "&&":
        return terms.both(left, only_if(m, left, right))
    if operator == "||":
        return terms.either(left, only_if(m, terms.negate(left), right))
    other = m.term(right)
    result = arithmetic.operate(operator, left, other)
    if operator == ("*" if m.on_device else "/") and (not m.on_device or left.value is None or other.value is None):
        sites = (m.site(node), m.site(nodes.field(node, "left")), m.site(right))
        (m.trace.products if m.on_device else m.trace.quotients).append(Operation(result, left, other, *sites))
    return result


def prefix(m: Machine, operator: str, operand: Node) -> Value:
    value = m.term(operand)
    if operator == "-":
        return value * -1
    is_integer = not value.is_boolean and value.op not in (Op.OPAQUE, Op.LOAD, Op.FOREIGN)
    return terms.make(Op.INVERT, value) if is_integer else terms.negate(value)


@handles("type_cast_expression")
def _cast(m: Machine, node: Node) -> Value:
    value, written = m.eval(nodes.field(node, "value")), nodes.field(node, "type")
    if written.type == "pointer_type":
        if isinstance(value, Reference):
            m.escape(value)
        held = m.deref(value)
        return cast_pointer(held, nodes.field(written, "type")) if isinstance(held, Pointer) else m.foreign()
    if isinstance(value, Pointer):  # an address
        return terms.opaque("address", *terms_in(value))
    target = m.resolve(written, Space.TYPE) if written.type != "primitive_type" else None
    if isinstance(target, Item) and target.kind == "type_item":
        written = nodes.field(target.node, "type")
    return arithmetic.convert(m.as_term(value), nodes.text(written))


def cast_pointer(pointer: Pointer, element: Node | None) -> Pointer:
    """A pointer as `*mut element`."""
    same = element is not None and nodes.text(element) in ("_", pointer.buffer.element)
    via = pointer.via if pointer.via is Via.UNCHECKED else Via.RAW
    return replace(pointer, via=via, length=None, retyped=pointer.retyped or not same)


@handles("tuple_expression")
def _tuple(m: Machine, node: Node) -> Value:
    entries = nodes.operands(node)
    sites = {} if m.on_device else {str(index): m.site(entry) for index, entry in enumerate(entries)}
    return Record({str(index): m.eval(entry) for index, entry in enumerate(entries)}, None, sites)


@handles("array_expression")
def _array(m: Machine, node: Node) -> Value:
    entries, length = nodes.operands(node), node.child_by_field_name("length")
    if length is None and len(entries) <= _MAX_FIELDS:
        return tuple_of(*(m.eval(entry) for entry in entries))
    count: Term = terms.const(len(entries)) if length is None else m.term(length)
    if not m.on_device:
        return iterators.of_length(m, count, declared.type_of(m, entries[0]))
    return m.foreign() if length is None else terms.opaque("array", *terms_in(m.eval(entries[0])))


@handles("struct_expression")
def _struct(m: Machine, node: Node) -> Value:
    fields: dict[str, Value] = {}
    sites = {"": m.site(node)}
    for entry in nodes.operands(nodes.field(node, "body")):
        if entry.type == "base_field_initializer":
            base = m.deref(m.eval(nodes.parts(entry)[0]))
            fields = {**base.fields, **fields} if isinstance(base, Record) else fields
            continue
        written = entry.child_by_field_name("value") or nodes.parts(entry)[-1]
        name = nodes.name(entry.child_by_field_name("field") or written)
        fields[name], sites[name] = m.eval(written), m.site(written)
    target = m.resolve(nodes.field(node, "name"), Space.TYPE)
    api = m.resolver.api(target)
    if api and api.meaning is Meaning.LAUNCH_CONFIG:
        return Record(fields, api.meaning, sites)
    if isinstance(target, Item) and target.kind == "struct_item":
        return Record(fields, target, sites)
    m.escape(*fields.values())
    return terms.opaque("variant", *terms_in(Record(fields)))
