"""Expressions that name memory: fields, elements, dereferences, references and assignments."""

from dataclasses import replace

from tree_sitter import Node

from oxide_analyzers.flow import arithmetic, expressions, iterators, terms
from oxide_analyzers.flow.machine import Deferred, Machine, handles
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Action
from oxide_analyzers.flow.values import (
    UNIT,
    Choice,
    Pointer,
    Record,
    Reference,
    Series,
    Value,
    Via,
    alternatives,
    terms_in,
)
from oxide_analyzers.model.program import Site
from oxide_analyzers.syntax import nodes

# An element of a local array that is picked at run time. No record has this field, so a write
# to it forgets the array's contents.
_ANY_ELEMENT = "[]"


def place(m: Machine, node: Node) -> tuple[Value, bool]:
    """Evaluates an expression without reading it. True comes with its address, False with its value."""
    kind = node.type
    if kind in ("identifier", "self"):
        variable = m.frame.names.get(nodes.name(node))
        if isinstance(variable, Deferred):
            with m.inside(variable.frame):
                return place(m, variable.node)
        if variable is not None and variable.value is None:
            if m.observer is not None:
                m.eval(node)
            return Reference(variable), True
    elif kind == "parenthesized_expression":
        return place(m, nodes.parts(node)[0])
    elif kind == "unary_expression" and node.children[0].type == "*":
        target = m.eval(nodes.parts(node)[0])
        return target, _is_address(target)
    elif kind == "field_expression":
        return _field(m, node)
    elif kind == "index_expression":
        return _element(m, node)
    return m.eval(node), False


def _is_address(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(_is_address(option) for _, option in alternatives(value))
    return isinstance(value, Reference) or (isinstance(value, Pointer) and value.via is not Via.WHOLE)


def receiver(m: Machine, node: Node) -> Value:
    """The left side of a `.` or `[]`: a `Reference` if it is a variable that can change, with
    the references that it holds followed."""
    value, _ = place(m, node)
    for _ in range(8):
        if not isinstance(value, Reference) or not isinstance(held := m.read(value), Reference):
            break
        value = held
    return value


def _field(m: Machine, node: Node) -> tuple[Value, bool]:
    base, name = receiver(m, nodes.field(node, "value")), nodes.name(nodes.field(node, "field"))
    held = m.deref(base)
    if isinstance(held, Pointer) and held.via is not Via.WHOLE:
        return replace(held, part=f"{held.part}.{name}"), True
    if isinstance(base, Reference):
        return Reference(base.variable, (*base.path, name)), True
    return m.field_of(held, name), False


def _element(m: Machine, node: Node) -> tuple[Value, bool]:
    left, right = nodes.parts(node)
    base, index = receiver(m, left), m.deref(m.eval(right))
    held = m.deref(base)
    if isinstance(index, Series):
        return _subslice(m, held, index), False
    position = m.as_term(index)
    if all(isinstance(option, Pointer) for _, option in alternatives(held)):
        site = m.site(right)
        return m.each(held, lambda slice_: offset(m, slice_, position, Via.INDEXED, site)), True
    if isinstance(held, Series):
        return held.item(position), False
    if isinstance(base, Reference):
        name = _ANY_ELEMENT if position.value is None else str(position.value)
        if not isinstance(held, Record) or name not in held.fields:
            # Reading it must still depend on the index.
            m.write(base, terms.opaque("indexed", position, *terms_in(held)))
        return Reference(base.variable, (*base.path, name)), True
    if isinstance(held, Record):
        return iterators.select(m, list(held.fields.values()), position), False
    return terms.opaque("item", m.as_term(held), position), False


def offset(m: Machine, base: Value, index: Term, via: Via, site: Site) -> Value:
    """The address `index` elements past a slice's start or a pointer."""
    if not isinstance(base, Pointer):
        return m.foreign()
    if base.via is not Via.WHOLE and (via is not Via.RAW or base.retyped or base.part):
        # Inside one element, or in units that we do not know.
        where = terms.opaque("within", base.offset, index)
        return replace(base, offset=where, site=site, index=None)
    return Pointer(base.buffer, base.offset + index, None, via, site, view=base.view)


def _subslice(m: Machine, held: Value, range_: Series) -> Value:
    if range_.bounds is not None:
        start, end = range_.bounds
        if isinstance(held, Pointer) and held.via is Via.WHOLE and (end := end or held.length):
            return replace(held, offset=held.offset + start, length=end - start)
        if isinstance(held, Series) and (end := end or held.count):
            return iterators.of_length(m, end - start, held.element)
    return m.foreign()


def fetch(m: Machine, site: Site, address: Value, action: Action = Action.READ) -> Value:
    if isinstance(address, Reference):
        return m.read(address)
    return m.each(address, lambda one: m.access(site, one, action) if isinstance(one, Pointer) else m.foreign())


def store(m: Machine, site: Site, address: Value, value: Value, action: Action = Action.WRITE) -> Value:
    for condition, target in alternatives(address):
        if isinstance(target, Reference):
            m.write(target, value if condition is terms.TRUE else m.foreign(), site)
        elif isinstance(target, Pointer):
            before, m.state.path = m.state.path, terms.both(m.state.path, condition)
            m.access(site, target, action, value)
            m.state.path = before
        else:
            m.trace.has_unknown_effects = True
    return UNIT


@handles("field_expression", "index_expression", "unary_expression")
def _read(m: Machine, node: Node) -> Value:
    operator = node.children[0].type if node.type == "unary_expression" else None
    if operator in ("-", "!"):
        return expressions.prefix(m, operator, nodes.parts(node)[0])
    found, is_address = place(m, node)
    if is_address:
        return m.read(found) if isinstance(found, Reference) else fetch(m, m.site(node), found)
    return found


@handles("reference_expression")
def _reference(m: Machine, node: Node) -> Value:
    found, _ = place(m, nodes.field(node, "value"))
    if nodes.has_child(node, "raw") and isinstance(found, Pointer) and found.via is Via.WHOLE:
        return found
    if isinstance(found, Reference) and not nodes.has_child(node, "mutable_specifier"):
        return m.read(found)
    return found


@handles("assignment_expression")
def _assign(m: Machine, node: Node) -> Value:
    right = nodes.field(node, "right")
    _assign_to(m, nodes.field(node, "left"), m.eval(right), m.site(right))
    return UNIT


def _assign_to(m: Machine, left: Node, value: Value, source: Site) -> None:
    if left.type in ("tuple_expression", "array_expression"):
        for index, entry in enumerate(nodes.operands(left)):
            _assign_to(m, entry, m.field_of(value, str(index)), source)
        return
    address, is_address = place(m, left)
    if is_address:
        store(m, source if isinstance(address, Reference) else m.site(left), address, value)
    elif left.text != b"_":
        m.trace.has_unknown_effects = True


@handles("compound_assignment_expr")
def _update(m: Machine, node: Node) -> Value:
    left, right = nodes.field(node, "left"), m.term(nodes.field(node, "right"))
    address, is_address = place(m, left)
    if not is_address:
        m.trace.has_unknown_effects = True
        return UNIT
    result = arithmetic.operate(nodes.field(node, "operator").type[:-1], m.as_term(address), right)
    return store(m, m.site(left), address, result, Action.UPDATE)
