"""Which names a piece of Rust binds, and which it takes from its surroundings."""

from collections.abc import Iterator

from tree_sitter import Node

from oxide_analyzers.syntax import nodes

_VARIABLE_KINDS = ("identifier", "shorthand_field_identifier")
_NAME_KINDS = (*_VARIABLE_KINDS, "type_identifier")
_LET_KINDS = ("let_declaration", "let_condition")
_DECLARATION_KINDS = (*_LET_KINDS, "parameter", "closure_parameters", "for_expression", "match_arm")


def declaration_around(pattern: Node) -> Node | None:
    """The `let`, parameter, `for` or arm that a pattern is a part of."""
    node = pattern.parent
    while node is not None and node.type not in _DECLARATION_KINDS:
        node = node.parent
    return node


def free_names(node: Node, bound: frozenset[str] = frozenset()) -> Iterator[Node]:
    """The names in some syntax that it does not bind itself, in order. Of a path, only the first segment counts."""
    if node.type in _NAME_KINDS:
        if nodes.text(node) not in bound:
            yield node
        return

    in_scope = bound  # it grows with each pattern, for the children after that
    for position, child in enumerate(node.children):
        field = node.field_name_for_child(position)
        if field == "pattern" or child.type == "closure_parameters":
            in_scope |= _bound_by(child)
            yield from free_names(child, in_scope)
        elif field == "value" and node.type != "match_arm":  # in `let x = x`, the second is an outer one
            yield from free_names(child, bound)
        elif field != "name" or not node.type.startswith("scoped_"):
            yield from free_names(child, in_scope)
        if child.type in _LET_KINDS:
            in_scope |= _bound_by(nodes.field(child, "pattern"))


def _bound_by(pattern: Node) -> frozenset[str]:
    """By convention, a name with a capital is a constant or a variant, and binds nothing."""
    names = (nodes.text(node) for node in nodes.descendants(pattern) if node.type in _VARIABLE_KINDS)
    return frozenset(name for name in names if not name[0].isupper())
