"""What written types say about values."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.machine import Frame, Machine
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.values import Buffer, BufferKind, Maybe, Pointer, Record, Series, Value, Variable, Via
from oxide_analyzers.model import grid_constants
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.attributes import Attribute
from oxide_analyzers.syntax.nodes import FLOAT_TYPES, INTEGER_TYPES

PRIMITIVES = INTEGER_TYPES | FLOAT_TYPES | {"bool"}
_RUNTIME_WIDTH = ("Runtime2DIndex", "RuntimeRowMajorTiles")
UNKNOWN_SPACE = "?"
_MAX_DEPTH = 4


def primitive(written: Node | None) -> str | None:
    name = written and nodes.text(written)
    return name if name in PRIMITIVES else None


def type_of(m: Machine, expression: Node) -> str | None:
    """The primitive type of an expression, where the source states it."""
    kind = expression.type
    if kind in ("integer_literal", "float_literal"):
        literal = nodes.text(expression)
        return next((t for t in PRIMITIVES if literal.endswith(t) and (t[0] != "f" or "x" not in literal)), None)
    if kind == "type_cast_expression":
        return primitive(nodes.field(expression, "type"))
    if kind == "parenthesized_expression":
        return type_of(m, nodes.parts(expression)[0])
    if kind not in ("identifier", "scoped_identifier"):
        return None
    if variable := m.frame.names.get(nodes.name(expression)):
        return variable.type if isinstance(variable, Variable) else None
    target = m.resolve(expression, Space.VALUE)
    is_constant = isinstance(target, Item) and target.kind == "const_item"
    return primitive(target.node.child_by_field_name("type")) if isinstance(target, Item) and is_constant else None


def annotated(m: Machine, value: Value, written: Node) -> Value:
    """A value with what the type of its `let` adds."""
    if isinstance(value, Pointer) and written.type == "pointer_type":
        return replace(value, via=value.via if value.via is Via.UNCHECKED else Via.RAW, length=None)
    arguments = nodes.generic_arguments(written)
    if isinstance(value, Series) and arguments:
        is_list = nodes.path_of(written)[-1:] == ("Vec",)
        return replace(value, element=primitive(arguments[0])) if is_list else m.foreign()
    return value


def parameter(m: Machine, name: str, written: Node, depth: int = 0) -> Value:
    """Any value of a parameter's type, made of symbols that are named after it."""
    kind = written.type
    if (simple := primitive(written)) is not None:
        if simple in FLOAT_TYPES:
            return terms.opaque(name)
        return terms.make(Op.FLAG if simple == "bool" else Op.PARAMETER, name)
    if depth > _MAX_DEPTH:
        return terms.opaque(name)
    if kind in ("reference_type", "pointer_type"):
        return _indirect(m, name, written, depth)
    if kind == "tuple_type":
        entries = enumerate(nodes.parts(written))
        return Record({str(i): parameter(m, f"{name}.{i}", entry, depth + 1) for i, entry in entries})
    target, arguments = m.resolve(written, Space.TYPE), nodes.generic_arguments(written)
    api = m.resolver.api(target)
    if api and api.meaning is Meaning.DISJOINT_SLICE and arguments:
        return _disjoint(m, name, written, arguments)
    if api and api.meaning is Meaning.UNIFORM and arguments:
        return parameter(m, name, arguments[0], depth + 1)
    if isinstance(target, Item) and target.kind in ("type_item", "struct_item"):
        site = m.site(written)
        with m.inside(Frame(target, target.scope, lambda start, end: site)):
            if target.kind == "type_item":
                return parameter(m, name, nodes.field(target.node, "type"), depth + 1)
            return _struct(m, name, target, depth)
    if nodes.path_of(written) == ("Option",) and arguments:
        return Maybe(terms.opaque(name), parameter(m, name, arguments[0], depth + 1))
    return terms.opaque(name) if m.on_device else m.foreign()


def _indirect(m: Machine, name: str, written: Node, depth: int) -> Value:
    inner = nodes.field(written, "type")
    is_grid_constant = written.parent is not None and grid_constants.passed_type(written.parent) is not None
    if is_grid_constant or not m.on_device:
        return parameter(m, name, inner, depth + 1)
    if written.type == "pointer_type":
        return Pointer(_buffer(m, name, BufferKind.RAW, None, inner, written), via=Via.RAW)
    if inner.type != "array_type":
        return terms.opaque(name)
    memory = BufferKind.MUTABLE if nodes.has_child(written, "mutable_specifier") else BufferKind.INPUT
    size = inner.child_by_field_name("length")
    length = terms.make(Op.LENGTH, name) if size is None else m.term(size)
    return Pointer(_buffer(m, name, memory, length, nodes.field(inner, "element"), written), length=length)


def _buffer(m: Machine, name: str, memory: BufferKind, length: Term | None, element: Node, written: Node) -> Buffer:
    return Buffer(name, memory, length, primitive(element), m.site(written))


def _disjoint(m: Machine, name: str, written: Node, arguments: list[Node]) -> Value:
    length = terms.make(Op.LENGTH, name)
    buffer = _buffer(m, name, BufferKind.DISJOINT, length, arguments[0], written)
    if len(arguments) > 1:
        space = m.resolve(arguments[1], Space.TYPE)
        api = m.resolver.api(space)
        is_known = api is not None and api.meaning is Meaning.INDEX_SPACE
        buffer = replace(buffer, space=space[-1] if is_known and isinstance(space, tuple) else UNKNOWN_SPACE)
        sizes = nodes.generic_arguments(arguments[1])
        if buffer.space in _RUNTIME_WIDTH:
            buffer = replace(buffer, width=terms.make(Op.PARAMETER, f"{name}.row_width()"))
        elif buffer.space in ("Index2D", "RowMajorTiles") and sizes:
            buffer = replace(buffer, width=m.term(sizes[-1]))
    return Pointer(buffer, length=length)


def _struct(m: Machine, name: str, struct: Item, depth: int) -> Value:
    body = struct.node.child_by_field_name("body")
    if body is None:
        return Record({}, struct)
    if body.type == "ordered_field_declaration_list":
        typed = {str(index): node for index, node in enumerate(body.children_by_field_name("type"))}
    else:
        entries = [entry for entry in nodes.parts(body) if entry.type == "field_declaration"]
        typed = {nodes.name(nodes.field(entry, "name")): nodes.field(entry, "type") for entry in entries}
    return Record({key: parameter(m, f"{name}.{key}", node, depth + 1) for key, node in typed.items()}, struct)


def static(m: Machine, item: Item) -> Value:
    """A `static`: a shared array, or something that we do not follow."""
    written, scope = nodes.field(item.node, "type"), item.scope
    if written.type == "array_type" and any(_is_shared(m.resolver, item, one) for one in item.declaration.attributes):
        element = nodes.field(written, "element")
        return _shared(
            m, item, scope, next(iter(nodes.generic_arguments(element)), element), nodes.field(written, "length")
        )
    target = m.resolver.resolve(scope, nodes.path_of(written), Space.TYPE)
    if isinstance(target, Item) and target.kind == "type_item" and not nodes.generic_arguments(written):
        written, scope = nodes.field(target.node, "type"), target.scope
    arguments = nodes.generic_arguments(written)
    if m.resolver.meaning(scope, nodes.path_of(written), Space.TYPE) is not Meaning.SHARED_ARRAY or not arguments[1:]:
        return m.foreign()
    return _shared(m, item, scope, arguments[0], arguments[1])


def _is_shared(resolver: Resolver, item: Item, attribute: Attribute) -> bool:
    said = attribute.arguments.text if attribute.arguments else None
    return resolver.attribute(item.scope, attribute) is Meaning.ADDRESS_SPACE and b"shared" in (said or b"")


def _shared(m: Machine, item: Item, scope: Scope, element: Node, size: Node) -> Pointer:
    site = item.site(nodes.field(item.node, "name"))
    with m.inside(Frame(item, scope, lambda start, end: site)):
        length = m.term(size)
    return Pointer(Buffer(item.name, BufferKind.SHARED, length, primitive(element), site), length=length)
