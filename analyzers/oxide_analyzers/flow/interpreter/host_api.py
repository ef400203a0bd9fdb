"""What the functions of the host APIs do that make device buffers and launch configurations."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import iterators, stated_types
from oxide_analyzers.flow.interpreter.call_syntax import CallExpression
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.interpreter.launch_configs import BLOCK, GRID, SHARED, config_value, extents
from oxide_analyzers.flow.terms import ZERO, Term
from oxide_analyzers.flow.values import Buffer, BufferKind, Pointer, Record, SequenceValue, Value, some
from oxide_analyzers.model import primitives
from oxide_analyzers.model.dialect import Api, Meaning
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes

# The block of `LaunchConfig::for_num_elems`.
_DEFAULT_BLOCK = terms.const(256)


def call(interp: Interpreter, call: CallExpression, api: Api) -> Value | None:
    arguments = [interp.deref(argument) for argument in call.arguments]
    if api.meaning is Meaning.CONFIG_FOR_ELEMENTS and len(arguments) == 1:
        blocks = terms.div_ceil(interp.as_term(arguments[0]), _DEFAULT_BLOCK)
        return config_value(extents(blocks), extents(_DEFAULT_BLOCK), ZERO)
    if api.meaning is Meaning.CONFIG_OF_RANK and len(arguments) == 3:
        return _config_of_rank(interp, call, arguments, api.rank)
    if api.meaning is Meaning.EXTENTS:
        return extents(*arguments)
    if api.meaning is Meaning.ROW_WIDTH and len(arguments) == 2:
        return Record({"buffer": arguments[0], "width": arguments[1]}, Meaning.ROW_WIDTH)
    makes_buffer = api.meaning in (Meaning.BUFFER_FROM_HOST, Meaning.BUFFER_OF_LENGTH)
    if makes_buffer and len(arguments) == (2 if api.takes_stream else 1):
        return some(_new_buffer(interp, call, arguments[-1], api.meaning))
    return None


def _config_of_rank(interp: Interpreter, call: CallExpression, arguments: list[Value], rank: int) -> Record:
    """`LaunchConfig2D::new(grid, block, shared)` and the like. In 1-D the extents are numbers, and else tuples."""

    def padded(given: Value) -> Record:
        if rank == 1:
            return extents(given)
        return extents(*[interp.field_of(given, str(axis)) for axis in range(rank)])

    grid, block, shared = arguments
    sites = dict(zip((GRID, BLOCK, SHARED), map(interp.site, call.argument_nodes), strict=True))
    return config_value(padded(grid), padded(block), shared, sites)


def _new_buffer(interp: Interpreter, call: CallExpression, last_argument: Value, meaning: Meaning) -> Pointer:
    site = interp.site(call.node)
    element = primitives.scalar_type(call.first_generic_argument)
    if meaning is Meaning.BUFFER_OF_LENGTH:
        return _device_buffer(interp.as_term(last_argument), element, site)
    element = element or _element_of_array_literal(interp, call.argument_nodes[-1])
    return copy_to_device(interp, last_argument, element, site)


def _element_of_array_literal(interp: Interpreter, argument: Node) -> str | None:
    """`f32` for `&[1.0f32, 2.0]`."""
    if argument.type != "reference_expression":
        return None
    array = nodes.field(argument, "value")
    elements = nodes.operands(array) if array.type == "array_expression" else []
    return stated_types.type_of(interp, elements[0]) if elements else None


def copy_to_device(interp: Interpreter, source: Value, element: str | None, site: Site) -> Pointer:
    """A device buffer that is made from the host's elements."""
    if not isinstance(source, SequenceValue | Record):
        source = interp.fresh_unknown()
    sequence = iterators.as_sequence(interp, source)
    return _device_buffer(sequence.count or interp.fresh_unknown(), element or sequence.element, site)


def _device_buffer(length: Term, element: str | None, site: Site) -> Pointer:
    return Pointer(Buffer("", BufferKind.DEVICE, length, element, site), length=length)
