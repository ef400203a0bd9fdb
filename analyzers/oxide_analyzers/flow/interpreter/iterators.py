"""Ranges, arrays, and the iterator adapters that index code uses."""

from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import escapes, host_arithmetic, stated_types
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import TRUE, ZERO, Op, Term
from oxide_analyzers.flow.values import (
    Addressing,
    FunctionValue,
    Pointer,
    Record,
    SequenceValue,
    Value,
    merge,
    tuple_of,
)
from oxide_analyzers.syntax import nodes

_METHODS_THAT_KEEP_THE_ITEMS = frozenset(
    {"iter", "iter_mut", "into_iter", "copied", "cloned", "collect", "to_vec", "as_slice", "as_mut_slice"}
)
# An index that is not constant picks among at most this many elements.
_MAX_SELECTABLE = 8
_MAX_SELECTABLE_ON_HOST = 16


def eval_range(interp: Interpreter, node: Node) -> Value:
    children = [child for child in node.children if not child.is_extra]
    start = interp.eval_term(children[0]) if children[0].is_named else ZERO
    if not children[-1].is_named:
        return SequenceValue(lambda _position: TRUE, lambda position: start + position, bounds=(start, None))
    end = interp.eval_term(children[-1])
    if nodes.has_child(node, "..="):
        end += 1
    return SequenceValue(
        has_item=lambda position: terms.less(start + position, end),
        item=lambda position: start + position,
        count=end - start,
        bounds=(start, end),
    )


def of_length(interp: Interpreter, count: Term, element: str | None = None) -> SequenceValue:
    """`count` items that we know nothing else of."""
    return replace(_counted(count, _unknown_items(interp)), element=element)


def of_array(interp: Interpreter, array: Node) -> SequenceValue:
    """`[a, b]` or `[a; length]`, of which only the length and the type of the elements are kept."""
    elements = nodes.operands(array)
    length = array.child_by_field_name("length")
    count = terms.const(len(elements)) if length is None else interp.eval_term(length)
    element_type = stated_types.type_of(interp, elements[0]) if elements else None
    return of_length(interp, count, element_type)


def as_sequence(interp: Interpreter, value: Value) -> SequenceValue:
    """Any value, seen as what a `for` loop takes it for."""
    borrowed = value
    value = interp.deref(borrowed)
    escapes.lend_elements(interp, borrowed)
    if isinstance(value, SequenceValue):
        return value
    if isinstance(value, Pointer) and value.is_slice and value.length is not None:
        buffer, start = value.buffer, value.offset
        return _counted(value.length, lambda position: Pointer(buffer, start + position, None, Addressing.INDEXED))
    if isinstance(value, Record) and value.type is None and value.fields:
        elements = list(value.fields.values())
        return _counted(terms.const(len(elements)), lambda position: select(interp, elements, position))
    source = interp.as_term(value)
    return SequenceValue(
        has_item=lambda position: terms.opaque("has", source, position),
        item=lambda position: terms.opaque("item", source, position),
    )


def select(interp: Interpreter, elements: list[Value], index: Term) -> Value:
    """Element `index` of a short array."""
    if index.value is not None and 0 <= index.value < len(elements):
        return elements[index.value]
    if not elements or len(elements) > (_MAX_SELECTABLE if interp.on_device else _MAX_SELECTABLE_ON_HOST):
        return interp.fresh_unknown()
    result = elements[-1]
    for position in reversed(range(len(elements) - 1)):
        result = merge(terms.equal(index, terms.const(position)), elements[position], result)
    return result


def _counted(count: Term, item: Callable[[Term], Value]) -> SequenceValue:
    return SequenceValue(lambda position: terms.less(position, count), item, count)


def _unknown_items(interp: Interpreter) -> Callable[[Term], Value]:
    contents = interp.fresh_unknown()
    return lambda position: terms.opaque("item", contents, position)


# Methods


def method(interp: Interpreter, sequence: SequenceValue, name: str, arguments: list[Value]) -> Value | None:
    """None if we do not know it."""
    count = sequence.count
    if name in _METHODS_THAT_KEEP_THE_ITEMS:
        return sequence
    if name == "len":
        return count
    if name == "enumerate":
        return SequenceValue(sequence.has_item, lambda position: tuple_of(position, sequence.item(position)), count)
    if name == "rev" and count is not None:
        return SequenceValue(sequence.has_item, lambda position: sequence.item(count - 1 - position), count)
    if name in _METHODS_WITH_AN_ARGUMENT and len(arguments) == 1:
        return _METHODS_WITH_AN_ARGUMENT[name](interp, sequence, arguments[0])
    return None


def _map(interp: Interpreter, sequence: SequenceValue, function: Value) -> Value | None:
    """The function is not followed into each item. On the host only the count matters."""
    if not isinstance(function, FunctionValue):
        return None
    escapes.escape(interp, function)
    return SequenceValue(sequence.has_item, _unknown_items(interp), sequence.count)


def _zip(interp: Interpreter, first: SequenceValue, argument: Value) -> Value:
    second = as_sequence(interp, argument)
    return SequenceValue(
        has_item=lambda position: terms.both(first.has_item(position), second.has_item(position)),
        item=lambda position: tuple_of(first.item(position), second.item(position)),
        count=_shorter(first.count, second.count),
    )


def _contains(interp: Interpreter, range_: SequenceValue, argument: Value) -> Value | None:
    if range_.bounds is None:
        return _is_among_items(interp, range_, interp.as_term(argument))
    start, end = range_.bounds
    number = interp.as_term(argument)
    is_from_start = terms.negate(terms.less(number, start))
    return is_from_start if end is None else terms.both(is_from_start, terms.less(number, end))


def _is_among_items(interp: Interpreter, sequence: SequenceValue, number: Term) -> Term | None:
    """For a short list of constants on the host."""
    count = None if sequence.count is None else sequence.count.value
    if interp.on_device or count is None or count > _MAX_SELECTABLE_ON_HOST:
        return None
    items = [interp.as_term(sequence.item(terms.const(position))) for position in range(count)]
    return host_arithmetic.any_of(number, items) if all(item.value is not None for item in items) else None


def _step_by(interp: Interpreter, sequence: SequenceValue, argument: Value) -> Value:
    step = interp.as_term(argument)
    return SequenceValue(
        has_item=lambda position: sequence.has_item(position * step),
        item=lambda position: sequence.item(position * step),
        count=None if sequence.count is None else terms.div_ceil(sequence.count, step),
    )


def _skip(interp: Interpreter, sequence: SequenceValue, argument: Value) -> Value:
    skipped = interp.as_term(argument)
    return SequenceValue(
        has_item=lambda position: sequence.has_item(position + skipped),
        item=lambda position: sequence.item(position + skipped),
    )


def _take(interp: Interpreter, sequence: SequenceValue, argument: Value) -> Value:
    limit = interp.as_term(argument)
    return SequenceValue(
        has_item=lambda position: terms.both(sequence.has_item(position), terms.less(position, limit)),
        item=sequence.item,
        count=_shorter(sequence.count, limit),
        element=sequence.element,
    )


def _shorter(first: Term | None, second: Term | None) -> Term | None:
    return None if first is None or second is None else terms.binary(Op.MIN, first, second)


_METHODS_WITH_AN_ARGUMENT: dict[str, Callable[[Interpreter, SequenceValue, Value], Value | None]] = {
    "map": _map,
    "zip": _zip,
    "contains": _contains,
    "step_by": _step_by,
    "skip": _skip,
    "take": _take,
}
