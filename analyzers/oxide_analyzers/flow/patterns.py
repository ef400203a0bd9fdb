"""Match a value against a pattern: bind its names, and give the condition under which it matches."""

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.machine import Machine
from oxide_analyzers.flow.terms import TRUE, Term
from oxide_analyzers.flow.values import Maybe, Pointer, Record, Reference, Value, Via
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes

_LITERALS = ("integer_literal", "negative_literal", "boolean_literal")


def match(m: Machine, pattern: Node, value: Value, mutable: bool = False, type: str | None = None) -> Term:
    kind = pattern.type
    if kind in ("identifier", "shorthand_field_identifier"):
        return _name(m, pattern, value, mutable, type)
    if kind == "mut_pattern":
        return match(m, nodes.parts(pattern)[-1], value, True, type)
    if kind in ("ref_pattern", "reference_pattern"):
        inner = nodes.parts(pattern)[-1]
        if kind == "ref_pattern" and inner.type == "mut_pattern":
            return match(m, nodes.parts(inner)[-1], m.foreign())
        is_element = isinstance(value, Pointer) and value.via is not Via.WHOLE and kind != "ref_pattern"
        return match(m, inner, m.as_term(value) if is_element else value)
    if kind == "captured_pattern":
        return terms.both(*(match(m, part, value) for part in nodes.parts(pattern)))
    if kind in ("tuple_pattern", "slice_pattern"):
        return _positional(m, _entries(pattern.children), value)
    if kind == "tuple_struct_pattern":
        return _tuple_struct(m, pattern, value)
    if kind == "struct_pattern":
        return _struct(m, pattern, value)
    if kind == "or_pattern":
        return _or(m, pattern, value)
    if kind == "range_pattern":
        return _range(m, pattern, m.as_term(value))
    if kind in _LITERALS:
        return terms.equal(m.as_term(value), m.term(pattern))
    if kind in ("_", "remaining_field_pattern"):
        return TRUE
    return _constant(m, pattern, value)


def as_maybe(m: Machine, value: Value) -> Maybe:
    """Any value, seen as the `Option` or `Result` that its use shows it to be."""
    value = m.deref(value)
    if isinstance(value, Maybe):
        return value
    term = m.as_term(value)
    return Maybe(terms.opaque("is_some", term), terms.opaque("payload", term))


def inspect(m: Machine, value: Value) -> Maybe:
    maybe = as_maybe(m, value)
    for attempt in maybe.attempts:
        attempt.inspected = True
    return maybe


def _name(m: Machine, pattern: Node, value: Value, mutable: bool, type: str | None) -> Term:
    name = nodes.name(pattern)
    if name == "None":
        return terms.negate(inspect(m, value).present)
    if name[0].isupper() and m.resolve(pattern, Space.VALUE) is not None:
        return _constant(m, pattern, value)
    m.bind(name, value, mutable, type, m.written(pattern))
    if m.observer is not None:
        m.observer(m.site(pattern), value)
    return TRUE


def _constant(m: Machine, pattern: Node, value: Value) -> Term:
    target = m.resolve(pattern, Space.VALUE)
    if isinstance(target, Item) and target.kind == "const_item":
        return terms.equal(m.as_term(value), m.term(pattern))
    return terms.opaque(f"is {nodes.text(pattern)}", m.as_term(value))


def _entries(children: list[Node]) -> list[Node]:
    return [child for child in children if (child.is_named or child.type == "_") and not child.is_extra]


def _part(m: Machine, value: Value, name: str) -> Value:
    """A field as a pattern binds it: through `&mut`, it is a reference again."""
    return Reference(value.variable, (*value.path, name)) if isinstance(value, Reference) else m.field_of(value, name)


def _positional(m: Machine, patterns: list[Node], value: Value) -> Term:
    conditions = []
    for index, pattern in enumerate(patterns):
        if any(earlier.type == "remaining_field_pattern" for earlier in patterns[:index]):
            conditions.append(match(m, pattern, m.foreign()))
        else:
            conditions.append(match(m, pattern, _part(m, value, str(index))))
    return terms.both(*conditions)


def _tuple_struct(m: Machine, pattern: Node, value: Value) -> Term:
    variant = nodes.text(nodes.field(pattern, "type")).rpartition("::")[2]
    inner = _entries(pattern.children[1:])
    if variant in ("Some", "Ok", "Err") and len(inner) == 1:
        maybe = inspect(m, value)
        if isinstance(value, Reference):
            m.escape(value)
        if variant == "Err":
            return terms.both(terms.negate(maybe.present), match(m, inner[0], m.foreign()))
        return terms.both(maybe.present, match(m, inner[0], maybe.payload))
    return terms.both(_is_variant(m, pattern, value), _positional(m, inner, value))


def _struct(m: Machine, pattern: Node, value: Value) -> Term:
    conditions = [_is_variant(m, pattern, value)]
    for entry in nodes.parts(pattern):
        if entry.type == "field_pattern":
            name = nodes.field(entry, "name")
            inner = entry.child_by_field_name("pattern") or name
            mutable = nodes.has_child(entry, "mutable_specifier")
            conditions.append(match(m, inner, _part(m, value, nodes.name(name)), mutable))
    return terms.both(*conditions)


def _is_variant(m: Machine, pattern: Node, value: Value) -> Term:
    held = m.deref(value)
    if isinstance(held, Record) and held.type is not None:
        return TRUE
    return terms.opaque(f"is {nodes.text(nodes.field(pattern, 'type'))}", m.as_term(value))


def _or(m: Machine, pattern: Node, value: Value) -> Term:
    before, condition = dict(m.frame.names), terms.FALSE
    for option in _entries(pattern.children):
        condition = terms.either(condition, match(m, option, value))
    for name, variable in list(m.frame.names.items()):
        if before.get(name) is not variable:  # bound to a different part by each option
            m.bind(name, m.foreign(), mutable=True)
    return condition


def _range(m: Machine, pattern: Node, value: Term) -> Term:
    low, high = pattern.child_by_field_name("left"), pattern.child_by_field_name("right")
    condition = TRUE if low is None else terms.negate(terms.less(value, m.term(low)))
    if high is not None:
        end = m.term(high) + (0 if nodes.has_child(pattern, "..") else 1)
        condition = terms.both(condition, terms.less(value, end))
    return condition
