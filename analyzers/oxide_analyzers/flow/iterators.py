"""Ranges and the iterator adapters that index code uses."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.machine import Machine, handles
from oxide_analyzers.flow.terms import TRUE, ZERO, Op, Term
from oxide_analyzers.flow.values import Function, Pointer, Record, Series, Value, Via, merge, tuple_of

_KEEP = ("iter", "iter_mut", "into_iter", "copied", "cloned", "collect", "to_vec", "as_slice", "as_mut_slice")
_MAX_LISTED = 8


@handles("range_expression")
def _range(m: Machine, node: Node) -> Value:
    children = [child for child in node.children if not child.is_extra]
    start = m.term(children[0]) if children[0].is_named else ZERO
    end = m.term(children[-1]) if children[-1].is_named else None
    if end is not None and any(child.type == "..=" for child in children):
        end += 1
    return Series(
        has=lambda k: TRUE if end is None else terms.less(start + k, end),
        item=lambda k: start + k,
        count=None if end is None else end - start,
        bounds=(start, end),
    )


def of_length(m: Machine, count: Term, element: str | None = None) -> Series:
    """`count` elements that we know nothing else of."""
    content = m.foreign()
    return Series(lambda k: terms.less(k, count), lambda k: terms.opaque("item", content, k), count, None, element)


def as_series(m: Machine, value: Value) -> Series:
    value = m.deref(value)
    if isinstance(value, Series):
        return value
    if isinstance(value, Pointer) and value.via is Via.WHOLE and value.length is not None:
        slice_, count = value, value.length
        return Series(
            lambda k: terms.less(k, count),
            lambda k: Pointer(slice_.buffer, slice_.offset + k, None, Via.INDEXED),
            count,
        )
    if isinstance(value, Record) and value.type is None and value.fields:
        listed = list(value.fields.values())
        size = terms.const(len(listed))
        return Series(lambda k: terms.less(k, size), lambda k: select(m, listed, k), size)
    source = m.as_term(value)
    return Series(lambda k: terms.opaque("has", source, k), lambda k: terms.opaque("item", source, k))


def select(m: Machine, listed: list[Value], index: Term) -> Value:
    """Element `index` of a short array."""
    if index.value is not None and 0 <= index.value < len(listed):
        return listed[index.value]
    if not listed or len(listed) > _MAX_LISTED:
        return m.foreign()
    result = listed[-1]
    for position in reversed(range(len(listed) - 1)):
        result = merge(terms.equal(index, terms.const(position)), listed[position], result)
    return result


def method(m: Machine, series: Series, name: str, arguments: list[Value]) -> Value | None:
    count = series.count
    if name in _KEEP:
        return series
    if name == "len":
        return count
    if name == "enumerate":
        return Series(series.has, lambda k: tuple_of(k, series.item(k)), count)
    if name == "rev" and count is not None:
        return Series(series.has, lambda k: series.item(count - 1 - k), count)
    if len(arguments) != 1:
        return None
    argument = arguments[0]
    if name == "map" and isinstance(argument, Function):
        # The closure is not followed into each element, and on the host only the count matters.
        if m.on_device or argument.item is None:
            m.escape(argument)
        content = m.foreign()
        return Series(series.has, lambda k: terms.opaque("item", content, k), count)
    if name == "zip":
        other = as_series(m, argument)
        shorter = count and other.count and terms.binary(Op.MIN, count, other.count)
        return Series(
            lambda k: terms.both(series.has(k), other.has(k)),
            lambda k: tuple_of(series.item(k), other.item(k)),
            shorter,
        )
    if name == "contains" and series.bounds is not None:
        (start, end), tested = series.bounds, m.as_term(argument)
        return terms.both(terms.negate(terms.less(tested, start)), TRUE if end is None else terms.less(tested, end))
    if name not in ("step_by", "skip", "take"):
        return None
    n = m.as_term(argument)
    if name == "step_by":
        return Series(lambda k: series.has(k * n), lambda k: series.item(k * n), count and terms.div_ceil(count, n))
    if name == "skip":
        return Series(lambda k: series.has(k + n), lambda k: series.item(k + n))
    limit = count and terms.binary(Op.MIN, count, n)
    return replace(series, has=lambda k: terms.both(series.has(k), terms.less(k, n)), count=limit, bounds=None)
