"""The ways in which a kernel gets at shared memory."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.environment import Environment
from oxide_analyzers.flow.values import Addressing, Buffer, BufferKind, Pointer
from oxide_analyzers.model import primitives
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item, Scope
from oxide_analyzers.syntax import nodes


def static_array(interp: Interpreter, static: Item) -> Pointer | None:
    """The array in shared memory that a `static` declares. None if it declares something else."""
    type_node = nodes.field(static.node, "type")
    if type_node.type == "array_type" and _has_shared_address_space(interp, static):
        element = nodes.field(type_node, "element")
        wrapped = nodes.generic_arguments(element)  # as in `MaybeUninit<f32>`
        length = nodes.field(type_node, "length")
        return _array(interp, static, static.scope, wrapped[0] if wrapped else element, length)

    scope = static.scope
    alias = interp.resolver.resolve(scope, nodes.path_of(type_node), Space.TYPE)
    if isinstance(alias, Item) and alias.kind == "type_item" and not nodes.generic_arguments(type_node):
        type_node = nodes.field(alias.node, "type")
        scope = alias.scope
    arguments = nodes.generic_arguments(type_node)
    meaning = interp.resolver.meaning(scope, nodes.path_of(type_node), Space.TYPE)
    if meaning is not Meaning.SHARED_ARRAY or len(arguments) < 2:
        return None
    return _array(interp, static, scope, element=arguments[0], length=arguments[1])


def _has_shared_address_space(interp: Interpreter, static: Item) -> bool:
    """Whether it has Rust-CUDA's `#[address_space(shared)]`."""
    for attribute in static.declaration.attributes:
        is_address_space = interp.resolver.attribute(static.scope, attribute) is Meaning.ADDRESS_SPACE
        if is_address_space and attribute.arguments is not None and "shared" in nodes.text(attribute.arguments):
            return True
    return False


def _array(interp: Interpreter, static: Item, scope: Scope, element: Node, length: Node) -> Pointer:
    """`scope` is where the length is written."""
    site = static.site(nodes.field(static.node, "name"))
    with interp.inside(Environment.located_at(site, static, scope)):
        count = interp.eval_term(length)
    return Pointer(Buffer(static.name, BufferKind.SHARED, count, primitives.scalar_type(element), site), length=count)


def array_of_macro(interp: Interpreter, array: Node) -> Pointer:
    """Rust-CUDA's `shared_array![element; length]`."""
    element = nodes.parts(array)[0]
    length = array.child_by_field_name("length")
    count = None if length is None else interp.eval_term(length)
    buffer = Buffer("shared_array!", BufferKind.SHARED, count, primitives.scalar_type(element), interp.site(element))
    return Pointer(buffer, addressing=Addressing.RAW)


def dynamic_array(interp: Interpreter, call: CallExpression) -> Pointer:
    """Dynamic shared memory, from its start or from the byte that the call gives."""
    element = primitives.scalar_type(call.first_generic_argument)
    start = interp.as_term(call.arguments[0]) if call.arguments else terms.ZERO
    site = interp.site(call.node)
    buffer = Buffer("dynamic shared memory", BufferKind.DYNAMIC_SHARED, None, element, site, byte_offset=start)
    return Pointer(buffer, addressing=Addressing.RAW)
