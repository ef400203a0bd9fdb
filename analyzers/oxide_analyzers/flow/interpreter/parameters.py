"""A value that stands for any argument of a parameter's type. It is made of symbols named after the parameter."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import Environment
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.values import Addressing, Buffer, BufferKind, OptionValue, Pointer, Record, Value
from oxide_analyzers.model import grid_constants, primitives
from oxide_analyzers.model.dialect import IndexSpace, Meaning
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import FLOAT_TYPES

_MAX_TYPE_DEPTH = 4
_WIDTH_FROM_HOST = (IndexSpace.RUNTIME_2D, IndexSpace.RUNTIME_ROW_MAJOR_TILES)
_WIDTH_IN_TYPE = (IndexSpace.INDEX_2D, IndexSpace.ROW_MAJOR_TILES)


def symbolic_value(interp: Interpreter, name: str, type_node: Node, depth: int = 0) -> Value:
    """`depth` counts the types that this one is inside of."""
    scalar = primitives.scalar_type(type_node)
    if scalar in FLOAT_TYPES:
        return terms.opaque(name)
    if scalar is not None:
        return terms.make(Op.FLAG if scalar == "bool" else Op.PARAMETER, name)
    if depth > _MAX_TYPE_DEPTH:
        return terms.opaque(name)
    if type_node.type in ("reference_type", "pointer_type"):
        return _reference_or_pointer(interp, name, type_node, depth)
    if type_node.type == "tuple_type":
        field_types = {str(position): element for position, element in enumerate(nodes.parts(type_node))}
        return Record(_fields(interp, name, field_types, depth))
    return _of_named_type(interp, name, type_node, depth)


def _of_named_type(interp: Interpreter, name: str, type_node: Node, depth: int) -> Value:
    target = interp.resolve(type_node, Space.TYPE)
    if isinstance(target, Item) and target.kind in ("type_item", "struct_item"):
        with interp.inside(Environment.located_at(interp.site(type_node), target, target.scope)):
            if target.kind == "type_item":
                return symbolic_value(interp, name, nodes.field(target.node, "type"), depth + 1)
            return Record(_fields(interp, name, _field_types(target), depth), target)

    if arguments := nodes.generic_arguments(type_node):
        api = interp.resolver.api(target)
        meaning = api.meaning if api else None
        if meaning is Meaning.DISJOINT_SLICE:
            return _disjoint_slice(interp, name, type_node, arguments)
        if meaning is Meaning.UNIFORM:
            return symbolic_value(interp, name, arguments[0], depth + 1)
        if nodes.path_of(type_node) == ("Option",):
            return OptionValue(terms.opaque(name), symbolic_value(interp, name, arguments[0], depth + 1))
    # All threads get the same argument of a kernel.
    return terms.opaque(name) if interp.on_device else interp.fresh_unknown()


def _reference_or_pointer(interp: Interpreter, name: str, type_node: Node, depth: int) -> Value:
    pointee = nodes.field(type_node, "type")
    parameter = type_node.parent
    is_grid_constant = parameter is not None and grid_constants.passed_type(parameter) is not None
    if is_grid_constant or not interp.on_device:
        return symbolic_value(interp, name, pointee, depth + 1)

    site = interp.site(type_node)
    if type_node.type == "pointer_type":
        buffer = Buffer(name, BufferKind.RAW, None, primitives.scalar_type(pointee), site)
        return Pointer(buffer, addressing=Addressing.RAW)
    if pointee.type != "array_type":  # any thread may write what is behind a `&mut`
        return interp.fresh_unknown() if nodes.has_child(type_node, "mutable_specifier") else terms.opaque(name)

    kind = BufferKind.MUTABLE if nodes.has_child(type_node, "mutable_specifier") else BufferKind.INPUT
    array_length = pointee.child_by_field_name("length")
    length = terms.make(Op.LENGTH, name) if array_length is None else interp.eval_term(array_length)
    element = primitives.scalar_type(nodes.field(pointee, "element"))
    return Pointer(Buffer(name, kind, length, element, site), length=length)


def _disjoint_slice(interp: Interpreter, name: str, type_node: Node, arguments: list[Node]) -> Pointer:
    """`DisjointSlice<T>` or `DisjointSlice<T, Space>`."""
    length = terms.make(Op.LENGTH, name)
    index_space = IndexSpace.INDEX_1D
    width = None
    if len(arguments) > 1:
        api = interp.resolver.api(interp.resolve(arguments[1], Space.TYPE))
        index_space = IndexSpace.UNKNOWN if api is None else api.index_space
        width = _row_width(interp, name, index_space, nodes.generic_arguments(arguments[1]))
    element = primitives.scalar_type(arguments[0])
    buffer = Buffer(name, BufferKind.DISJOINT, length, element, interp.site(type_node), index_space, width)
    return Pointer(buffer, length=length)


def _row_width(interp: Interpreter, name: str, index_space: IndexSpace, space_arguments: list[Node]) -> Term | None:
    if index_space in _WIDTH_FROM_HOST:
        return terms.make(Op.PARAMETER, f"{name}.row_width()")
    if index_space in _WIDTH_IN_TYPE and space_arguments:
        return interp.eval_term(space_arguments[-1])
    return None


def _field_types(struct: Item) -> dict[str, Node]:
    body = struct.node.child_by_field_name("body")
    if body is None:
        return {}
    if body.type == "ordered_field_declaration_list":
        return {str(position): node for position, node in enumerate(body.children_by_field_name("type"))}
    fields = [field for field in nodes.parts(body) if field.type == "field_declaration"]
    return {nodes.declared_name(field): nodes.field(field, "type") for field in fields}


def _fields(interp: Interpreter, name: str, field_types: dict[str, Node], depth: int) -> dict[str, Value]:
    return {
        field: symbolic_value(interp, f"{name}.{field}", type_node, depth + 1)
        for field, type_node in field_types.items()
    }
