"""Literals, operators, casts and constructors."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import (
    arithmetic,
    branching,
    escapes,
    host_arithmetic,
    iterators,
    places,
    pointers,
    stated_types,
)
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import StringLiteral, Term
from oxide_analyzers.flow.trace import WrittenOperation
from oxide_analyzers.flow.values import UNIT, Choice, Pointer, Record, Reference, Value, terms_in, tuple_of
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

# Of a longer array literal, the elements are not followed.
_MAX_ARRAY_ELEMENTS = 64
# The host keeps the address of a device buffer in one of these.
_ADDRESS_TYPES = ("u64", "usize", "CUdeviceptr")


# Literals


def eval_integer(interp: Interpreter, literal: Node) -> Value:
    text = nodes.text(literal)
    number = nodes.integer(text)
    return terms.opaque(text) if number is None else terms.const(number)


def eval_negative_literal(interp: Interpreter, literal: Node) -> Value:
    return interp.eval_term(nodes.parts(literal)[0]) * -1


def eval_boolean(interp: Interpreter, literal: Node) -> Value:
    return terms.boolean(literal.text == b"true")


def eval_string(interp: Interpreter, literal: Node) -> Value:
    text = nodes.text(literal)
    has_prefix = not text.startswith('"')
    return terms.opaque(text if has_prefix else StringLiteral(text[1:-1]))


def eval_other_literal(interp: Interpreter, literal: Node) -> Value:
    return terms.opaque(nodes.text(literal))


def eval_unit(interp: Interpreter, literal: Node) -> Value:
    return UNIT


# Operators


def eval_unary(interp: Interpreter, node: Node) -> Value:
    operator = node.children[0].type
    if operator == "*":
        return places.eval_read(interp, node)
    operand = interp.eval_term(nodes.parts(node)[0])
    return operand * -1 if operator == "-" else arithmetic.complement(operand)


def eval_binary(interp: Interpreter, node: Node) -> Value:
    operator = nodes.field(node, "operator").type
    left_node = nodes.field(node, "left")
    right_node = nodes.field(node, "right")
    left = interp.eval_term(left_node)
    if operator == "&&":
        return terms.both(left, branching.eval_only_if(interp, left, right_node))
    if operator == "||":
        return terms.either(left, branching.eval_only_if(interp, terms.negate(left), right_node))

    right = interp.eval_term(right_node)
    result = stated_types.operate(interp, operator, left, right, left_node)
    # A kernel's product may be `row * stride`, and a host's quotient may be `size / block`.
    if operator == "*" and interp.on_device and (left.value is None or right.value is None):
        interp.trace.products.append(_as_written(interp, node, result, left, right))
    elif operator == "/" and not interp.on_device:
        interp.trace.quotients.append(_as_written(interp, node, result, left, right))
    elif operator in ("&", ">>") and not interp.on_device:
        return host_arithmetic.rounded_down(result, interp.unknowns.types)
    return result


def _as_written(interp: Interpreter, node: Node, result: Term, left: Term, right: Term) -> WrittenOperation:
    left_site = interp.site(nodes.field(node, "left"))
    right_site = interp.site(nodes.field(node, "right"))
    return WrittenOperation(result, left, right, interp.site(node), left_site, right_site)


def eval_cast(interp: Interpreter, node: Node) -> Value:
    value = interp.eval(nodes.field(node, "value"))
    target_type = nodes.field(node, "type")
    if target_type.type == "pointer_type":
        return _cast_to_pointer(interp, value, nodes.field(target_type, "type"))
    if isinstance(value, Pointer | Choice) and not interp.on_device and nodes.text(target_type) in _ADDRESS_TYPES:
        return value
    if isinstance(value, Pointer):
        return terms.opaque("address", *terms_in(value))
    if target_type.type != "primitive_type":
        alias = interp.resolve(target_type, Space.TYPE)
        if isinstance(alias, Item) and alias.kind == "type_item":
            target_type = nodes.field(alias.node, "type")
    number = interp.as_term(value)
    if not interp.on_device:
        return host_arithmetic.cast(number, nodes.text(target_type), interp.unknowns.types)
    return arithmetic.cast(number, nodes.text(target_type))


def _cast_to_pointer(interp: Interpreter, value: Value, element_type: Node) -> Value:
    if isinstance(value, Reference):  # we do not follow raw pointers to local variables
        escapes.escape(interp, value)
    pointer = interp.deref(value)
    if isinstance(pointer, Pointer):
        return pointers.cast(pointer, element_type)
    if interp.on_device:
        return interp.fresh_unknown()
    if isinstance(pointer, Choice):
        then = _cast_to_pointer(interp, pointer.then, element_type)
        return Choice(pointer.condition, then, _cast_to_pointer(interp, pointer.otherwise, element_type))
    return pointer if isinstance(pointer, Term) else interp.fresh_unknown()  # so one address is seen to be passed twice


# Constructors


def eval_tuple(interp: Interpreter, node: Node) -> Value:
    return tuple_of(*[interp.eval(element) for element in nodes.operands(node)])


def eval_array(interp: Interpreter, node: Node) -> Value:
    """`[a, b, c]` or `[element; length]`."""
    elements = nodes.operands(node)
    length = node.child_by_field_name("length")
    if length is None and len(elements) <= _MAX_ARRAY_ELEMENTS:
        return tuple_of(*[interp.eval(element) for element in elements])
    if not interp.on_device:
        return iterators.of_array(interp, node)
    if length is None:
        return interp.fresh_unknown()
    interp.eval(length)  # only for the observer to see its names
    return terms.opaque("array", *terms_in(interp.eval(elements[0])))


def eval_struct(interp: Interpreter, node: Node) -> Value:
    record = _eval_fields(interp, nodes.field(node, "body"))
    struct = interp.resolve(nodes.field(node, "name"), Space.TYPE)
    api = interp.resolver.api(struct)
    if api is not None and api.meaning is Meaning.LAUNCH_CONFIG:
        return Record(record.fields, Meaning.LAUNCH_CONFIG, record.sites)
    if isinstance(struct, Item) and struct.kind == "struct_item":
        return Record(record.fields, struct, record.sites)
    # It is an enum's variant, or a struct of another crate.
    escapes.escape(interp, record)
    return terms.opaque("variant", *terms_in(record))


def _eval_fields(interp: Interpreter, initializers: Node) -> Record:
    fields: dict[str, Value] = {}
    sites = {}
    for initializer in nodes.operands(initializers):
        if initializer.type == "base_field_initializer":  # `..base`
            base = interp.deref(interp.eval(nodes.parts(initializer)[0]))
            if isinstance(base, Record):
                fields = {**base.fields, **fields}
            continue
        # In the shorthand, one name is both the field and its value.
        expression = initializer.child_by_field_name("value") or nodes.parts(initializer)[-1]
        name = nodes.name(initializer.child_by_field_name("field") or expression)
        fields[name] = interp.eval(expression)
        sites[name] = interp.site(expression)
    return Record(fields, sites=sites)
