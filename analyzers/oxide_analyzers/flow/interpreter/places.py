"""What Rust calls place expressions, which name memory: variables, fields, elements and dereferences.

One can be read, borrowed or assigned, and only the first of those is an access that reads it.
"""

from dataclasses import dataclass, replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import branching, escapes, iterators, pointers, stated_types
from oxide_analyzers.flow.interpreter.core import MAX_REFERENCE_DEPTH, Interpreter
from oxide_analyzers.flow.interpreter.environment import MacroArgument
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import AccessKind
from oxide_analyzers.flow.values import (
    UNIT,
    Addressing,
    Choice,
    Pointer,
    Record,
    Reference,
    SequenceValue,
    Value,
    alternatives,
    terms_in,
)
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes

# The field for an element of a local array that is picked at run time. No record has it, so a write to it forgets
# the array's contents.
_ANY_ELEMENT = "[]"


@dataclass(slots=True)
class PlaceValue:
    """An expression that has been evaluated, but not read."""

    value: Value
    is_address: bool
    """If not, it is in no memory that we follow, and `value` is what reading it gives."""


def eval_place(interp: Interpreter, node: Node) -> PlaceValue:
    kind = node.type
    if kind in ("identifier", "self"):
        return _variable(interp, node)
    if kind == "parenthesized_expression":
        return eval_place(interp, nodes.parts(node)[0])
    if kind == "unary_expression" and node.children[0].type == "*":
        target = interp.eval(nodes.parts(node)[0])
        return PlaceValue(target, _is_address(target))
    if kind == "field_expression":
        return _field(interp, node)
    if kind == "index_expression":
        return _element(interp, node)
    return PlaceValue(interp.eval(node), is_address=False)


def eval_receiver(interp: Interpreter, node: Node) -> Value:
    """The left side of a `.` or a `[]`, which Rust dereferences by itself.

    It is a `Reference` if it comes to a variable that can be assigned.
    """
    receiver = eval_place(interp, node).value
    for _ in range(MAX_REFERENCE_DEPTH):
        if not isinstance(receiver, Reference):
            break
        referent = interp.read(receiver)
        if not isinstance(referent, Reference):
            break
        receiver = referent
    return receiver


def _is_address(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(_is_address(alternative) for _, alternative in alternatives(value))
    return isinstance(value, Reference) or (isinstance(value, Pointer) and not value.is_slice)


def _variable(interp: Interpreter, node: Node) -> PlaceValue:
    binding = interp.env.names.get(nodes.name(node))
    if isinstance(binding, MacroArgument):
        with interp.inside(binding.env):
            return eval_place(interp, binding.node)
    if binding is None or binding.fixed_value is not None:
        return PlaceValue(interp.eval(node), is_address=False)
    if interp.observer is not None:
        interp.eval(node)  # this tells the observer of the name
    return PlaceValue(Reference(binding), is_address=True)


def _container(interp: Interpreter, receiver: Value) -> Value:
    """What a field or an element is taken from. We do not follow one into a choice between variables."""
    container = interp.deref(receiver)
    if isinstance(container, Choice):
        for _, alternative in alternatives(container):
            escapes.lend_elements(interp, alternative)
    return container


def _field(interp: Interpreter, node: Node) -> PlaceValue:
    receiver = eval_receiver(interp, nodes.field(node, "value"))
    name = nodes.name(nodes.field(node, "field"))
    container = _container(interp, receiver)
    if isinstance(container, Pointer) and not container.is_slice:
        return PlaceValue(replace(container, field_path=f"{container.field_path}.{name}"), is_address=True)
    if isinstance(receiver, Reference):
        return PlaceValue(receiver.to_field(name), is_address=True)
    return PlaceValue(interp.field_of(container, name), is_address=False)


def _element(interp: Interpreter, node: Node) -> PlaceValue:
    container_node, index_node = nodes.parts(node)
    receiver = eval_receiver(interp, container_node)
    index_or_range = interp.deref(interp.eval(index_node))
    container = _container(interp, receiver)
    if isinstance(index_or_range, SequenceValue):
        escapes.lend_elements(interp, receiver)
        return PlaceValue(_subslice(interp, container, index_or_range), is_address=False)

    index = interp.as_term(index_or_range)
    if all(isinstance(alternative, Pointer) for _, alternative in alternatives(container)):
        return PlaceValue(_element_of_buffer(interp, container, index, interp.site(index_node)), is_address=True)
    if isinstance(container, SequenceValue):
        return PlaceValue(container.item(index), is_address=False)
    if isinstance(receiver, Reference):
        return PlaceValue(_element_of_variable(interp, receiver, container, index), is_address=True)
    if isinstance(container, Record):
        return PlaceValue(iterators.select(interp, list(container.fields.values()), index), is_address=False)
    return PlaceValue(terms.opaque("item", interp.as_term(container), index), is_address=False)


def _element_of_buffer(interp: Interpreter, slices: Value, index: Term, index_site: Site) -> Value:
    """`slices` is one pointer, or a choice between several."""

    def element_of(slice_: Value) -> Value:
        assert isinstance(slice_, Pointer)
        return pointers.offset(slice_, index, Addressing.INDEXED, index_site)

    return branching.for_each_alternative(interp, slices, element_of)


def _element_of_variable(interp: Interpreter, array: Reference, contents: Value, index: Term) -> Reference:
    name = _ANY_ELEMENT if index.value is None else str(index.value)
    if not isinstance(contents, Record) or name not in contents.fields:
        # We cannot pick the element, but reading it must still depend on the index.
        interp.write(array, terms.opaque("indexed", index, *terms_in(contents)))
    return array.to_field(name)


def _subslice(interp: Interpreter, container: Value, range_: SequenceValue) -> Value:
    """`container[start..end]`."""
    if range_.bounds is None:
        return interp.fresh_unknown()
    start, written_end = range_.bounds
    if isinstance(container, Pointer) and container.is_slice and (end := written_end or container.length):
        return replace(container, offset=container.offset + start, length=end - start)
    if isinstance(container, SequenceValue) and (end := written_end or container.count):
        return iterators.of_length(interp, end - start, container.element)
    return interp.fresh_unknown()


def eval_read(interp: Interpreter, node: Node) -> Value:
    place = eval_place(interp, node)
    return pointers.load(interp, interp.site(node), place.value) if place.is_address else place.value


def eval_borrow(interp: Interpreter, node: Node) -> Value:
    """`&x` or `&mut x`. Nothing changes behind a shared borrow, so that of a variable is just its value."""
    borrowed = eval_place(interp, nodes.field(node, "value")).value
    if isinstance(borrowed, Reference) and not nodes.has_child(node, "mutable_specifier"):
        return interp.read(borrowed)
    if nodes.has_child(node, "raw"):
        escapes.lend_elements(interp, borrowed)
    return borrowed


def eval_assignment(interp: Interpreter, node: Node) -> Value:
    right = nodes.field(node, "right")
    _assign(interp, nodes.field(node, "left"), interp.eval(right), interp.site(right))
    return UNIT


def _assign(interp: Interpreter, left: Node, value: Value, value_site: Site) -> None:
    if left.type in ("tuple_expression", "array_expression"):
        for position, element in enumerate(nodes.operands(left)):
            _assign(interp, element, interp.field_of(value, str(position)), value_site)
        return
    place = eval_place(interp, left)
    if isinstance(place.value, Reference) and place.is_address:
        interp.write(place.value, value, value_site)
    elif place.is_address:
        pointers.store(interp, interp.site(left), place.value, value)
    elif left.text != b"_":
        interp.trace.has_unknown_effects = True


def eval_compound_assignment(interp: Interpreter, node: Node) -> Value:
    """`left += right` and the like."""
    left = nodes.field(node, "left")
    right = interp.eval_term(nodes.field(node, "right"))
    place = eval_place(interp, left)
    if not place.is_address:
        interp.trace.has_unknown_effects = True
        return UNIT
    operator = nodes.field(node, "operator").type.removesuffix("=")
    result = stated_types.operate(interp, operator, interp.as_term(place.value), right, left)
    return pointers.store(interp, interp.site(left), place.value, result, AccessKind.UPDATE)
