"""Match a value against a pattern: bind its names, and give the condition under which it matches."""

from collections.abc import Callable

from tree_sitter import Node

from oxide_analyzers.flow import terms
from oxide_analyzers.flow.interpreter import escapes, launch_results
from oxide_analyzers.flow.interpreter.core import Interpreter
from oxide_analyzers.flow.terms import FALSE, TRUE, Term
from oxide_analyzers.flow.values import OptionValue, Pointer, Record, Reference, Value
from oxide_analyzers.model.names import Space
from oxide_analyzers.model.program import Item
from oxide_analyzers.syntax import nodes


def match(
    interp: Interpreter, pattern: Node, value: Value, is_mutable: bool = False, type_name: str | None = None
) -> Term:
    """`is_mutable` and `type_name` are for the variable, if the pattern is just a name."""
    kind = pattern.type
    if kind in ("identifier", "shorthand_field_identifier"):
        return _match_name(interp, pattern, value, is_mutable, type_name)
    if kind == "mut_pattern":
        return match(interp, nodes.parts(pattern)[-1], value, is_mutable=True, type_name=type_name)
    return _MATCHERS.get(kind, _match_constant)(interp, pattern, value)


def as_option(interp: Interpreter, value: Value) -> OptionValue:
    """Any value, seen as the `Option` or `Result` that its use shows it to be."""
    value = interp.deref(value)
    if isinstance(value, OptionValue):
        return value
    term = interp.as_term(value)
    return OptionValue(terms.opaque("is_some", term), terms.opaque("payload", term))


def _inspected_option(interp: Interpreter, value: Value) -> OptionValue:
    option = as_option(interp, value)
    launch_results.note_inspection(option)
    return option


def _match_name(interp: Interpreter, pattern: Node, value: Value, is_mutable: bool, type_name: str | None) -> Term:
    name = nodes.name(pattern)
    if name == "None":
        return terms.negate(_inspected_option(interp, value).is_some)
    if name[0].isupper() and interp.resolve(pattern, Space.VALUE) is not None:
        return _match_constant(interp, pattern, value)
    interp.bind(name, value, is_mutable, type_name, interp.capture(pattern))
    if interp.observer is not None:
        interp.observer(interp.site(pattern), value)
    return TRUE


def _match_constant(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """A `const`, an enum's variant, or any pattern that we do not know."""
    target = interp.resolve(pattern, Space.VALUE)
    if isinstance(target, Item) and target.kind == "const_item":
        return _match_literal(interp, pattern, value)
    return terms.opaque(f"is {nodes.text(pattern)}", interp.as_term(value))


def _match_literal(interp: Interpreter, pattern: Node, value: Value) -> Term:
    return terms.equal(interp.as_term(value), interp.eval_term(pattern))


def _match_anything(interp: Interpreter, pattern: Node, value: Value) -> Term:
    return TRUE


def _match_ref(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """`ref x` or `ref mut x`. We do not follow the second."""
    inner = nodes.parts(pattern)[-1]
    if inner.type == "mut_pattern":
        escapes.lend_scrutinee(interp, pattern)
        return match(interp, nodes.parts(inner)[-1], interp.fresh_unknown())
    return match(interp, inner, value)


def _match_dereference(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """`&x`."""
    if isinstance(value, Pointer) and not value.is_slice:
        value = interp.pointee(value)
    return match(interp, nodes.parts(pattern)[-1], value)


def _match_named_subpattern(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """`name @ pattern`."""
    return terms.both(*[match(interp, part, value) for part in nodes.parts(pattern)])


def _match_tuple(interp: Interpreter, pattern: Node, value: Value) -> Term:
    return _match_by_position(interp, _subpatterns(pattern.children), value)


def _match_tuple_struct(interp: Interpreter, pattern: Node, value: Value) -> Term:
    variant = nodes.text(nodes.field(pattern, "type")).rpartition("::")[2]
    subpatterns = _subpatterns(pattern.children[1:])
    if variant not in ("Some", "Ok", "Err") or len(subpatterns) != 1:
        return terms.both(_is_variant(interp, pattern, value), _match_by_position(interp, subpatterns, value))

    option = _inspected_option(interp, value)
    if isinstance(value, Reference):  # the names then borrow the payload, which we do not follow
        escapes.escape(interp, value)
    if variant == "Err":
        return terms.both(terms.negate(option.is_some), match(interp, subpatterns[0], interp.fresh_unknown()))
    return terms.both(option.is_some, match(interp, subpatterns[0], option.payload))


def _match_struct(interp: Interpreter, pattern: Node, value: Value) -> Term:
    conditions = [_is_variant(interp, pattern, value)]
    for field in nodes.parts(pattern):
        if field.type == "field_pattern":
            name = nodes.field(field, "name")
            subpattern = field.child_by_field_name("pattern") or name
            if nodes.has_child(field, "ref") and nodes.has_child(field, "mutable_specifier"):
                escapes.lend_scrutinee(interp, field)
            field_value = _field_to_bind(interp, value, nodes.name(name))
            conditions.append(match(interp, subpattern, field_value, nodes.has_child(field, "mutable_specifier")))
    return terms.both(*conditions)


def _match_alternatives(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """`a | b`."""
    names_before = dict(interp.env.names)
    condition = FALSE
    for alternative in _subpatterns(pattern.children):
        condition = terms.either(condition, match(interp, alternative, value))
    for name in interp.env.names_bound_since(names_before):  # each alternative binds it to another part
        interp.bind_unknown(name)
    return condition


def _match_range(interp: Interpreter, pattern: Node, value: Value) -> Term:
    number = interp.as_term(value)
    condition = TRUE
    if (low := pattern.child_by_field_name("left")) is not None:
        condition = terms.negate(terms.less(number, interp.eval_term(low)))
    if (high := pattern.child_by_field_name("right")) is not None:
        end = interp.eval_term(high)
        if not nodes.has_child(pattern, ".."):  # it is `..=`
            end += 1
        condition = terms.both(condition, terms.less(number, end))
    return condition


def _match_by_position(interp: Interpreter, subpatterns: list[Node], value: Value) -> Term:
    conditions = []
    is_after_rest = False  # after a `..` the positions are not known
    for position, subpattern in enumerate(subpatterns):
        element = interp.fresh_unknown() if is_after_rest else _field_to_bind(interp, value, str(position))
        conditions.append(match(interp, subpattern, element))
        if subpattern.type == "remaining_field_pattern":
            is_after_rest = True
            escapes.lend_elements(interp, value)
    return terms.both(*conditions)


def _subpatterns(children: list[Node]) -> list[Node]:
    return [child for child in children if nodes.is_pattern(child)]


def _field_to_bind(interp: Interpreter, value: Value, name: str) -> Value:
    """A field as a pattern binds it: through `&mut`, it is a reference again."""
    return value.to_field(name) if isinstance(value, Reference) else interp.field_of(value, name)


def _is_variant(interp: Interpreter, pattern: Node, value: Value) -> Term:
    """Whether a value is of the struct or the variant that a pattern names. A struct always is."""
    record = interp.deref(value)
    if isinstance(record, Record) and record.type is not None:
        return TRUE
    variant = nodes.text(nodes.field(pattern, "type"))
    return terms.opaque(f"is {variant}", interp.as_term(value))


_MATCHERS: dict[str, Callable[[Interpreter, Node, Value], Term]] = {
    "_": _match_anything,
    "remaining_field_pattern": _match_anything,
    "integer_literal": _match_literal,
    "negative_literal": _match_literal,
    "boolean_literal": _match_literal,
    "range_pattern": _match_range,
    "ref_pattern": _match_ref,
    "reference_pattern": _match_dereference,
    "captured_pattern": _match_named_subpattern,
    "or_pattern": _match_alternatives,
    "tuple_pattern": _match_tuple,
    "slice_pattern": _match_tuple,
    "tuple_struct_pattern": _match_tuple_struct,
    "struct_pattern": _match_struct,
}
