"""Attributes, with each `cfg_attr` opened into the attributes that it holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.syntax import conditions, nodes
from oxide_analyzers.syntax.conditions import ALWAYS, AnyOf, Condition, Not
from oxide_analyzers.syntax.nodes import Path

BUILT_IN_ATTRIBUTES = frozenset(
    (name,)
    for name in (
        "allow automatically_derived bench cfg cold default deny deprecated derive doc expect export_name forbid "
        "ignore inline link link_name link_section macro_export macro_use must_use no_mangle non_exhaustive path "
        "repr should_panic target_feature test track_caller unsafe used warn"
    ).split()
)
"""The commoner of those that need no import."""


@dataclass(slots=True, eq=False)
class Attribute:
    path: Path
    node: Node
    """The whole `#[...]`. The attributes of one `cfg_attr` share it."""
    arguments: Node | None
    """The brackets of `#[path(arguments)]`."""
    value: Node | None
    """That of `#[path = value]`."""
    condition: Condition = ALWAYS
    """When it applies."""
    entry: tuple[int, int] | None = None
    """Where it stands in the list of a `cfg_attr`."""


def attributes_in(node: Node) -> list[Attribute]:
    """What one `#[...]` or `#![...]` without a syntax error says."""
    inner = nodes.parts(node)[0]
    path = nodes.path_of(inner.named_children[0])
    arguments = inner.child_by_field_name("arguments")
    if path == ("cfg_attr",) and arguments is not None:
        return list(_attributes_of_cfg_attr(node, arguments, ALWAYS))
    return [Attribute(path, node, arguments, inner.child_by_field_name("value"))]


def condition_of(attributes: Iterable[Attribute]) -> Condition:
    """When the code that has these attributes is compiled."""
    result: Condition = ALWAYS
    for attribute in attributes:
        if attribute.path != ("cfg",) or attribute.arguments is None:
            continue
        condition = conditions.parse(nodes.text(attribute.arguments)[1:-1])
        if attribute.condition is not ALWAYS:
            condition = AnyOf((Not(attribute.condition), condition))
        result = conditions.both(result, condition)
    return result


def condition_within(node: Node, outermost: Node) -> Condition:
    """What the `cfg` attributes of the statements, arms and fields around some syntax ask for."""
    result: Condition = ALWAYS
    current: Node | None = node
    while current is not None and current != outermost:
        result = conditions.both(condition_of(attributes_before(current)), result)
        current = current.parent
    return result


def attributes_before(node: Node) -> list[Attribute]:
    """Those of a statement, an arm or a field."""
    attributes: list[Attribute] = []
    sibling = node.prev_named_sibling
    while sibling is not None and (sibling.is_extra or sibling.type == "attribute_item"):
        if not sibling.is_extra and not sibling.has_error:
            attributes = attributes_in(sibling) + attributes
        sibling = sibling.prev_named_sibling
    return attributes


def _attributes_of_cfg_attr(node: Node, arguments: Node, outer: Condition) -> Iterator[Attribute]:
    """The attributes in `cfg_attr(condition, a, b)`."""
    runs = nodes.split_tokens(arguments)
    if not runs:
        return
    condition = conditions.both(outer, conditions.parse(nodes.run_text(runs[0])))
    for run in runs[1:]:
        attribute = _from_tokens(node, run, condition)
        if attribute.path == ("cfg_attr",) and attribute.arguments is not None:
            yield from _attributes_of_cfg_attr(node, attribute.arguments, condition)
        else:
            yield attribute


def _from_tokens(node: Node, run: list[Node], condition: Condition) -> Attribute:
    """One of a `cfg_attr`'s attributes: `path`, `path(arguments)` or `path = value`."""
    path = []
    arguments = None
    value = None
    for token in run:
        if token.type == "token_tree":
            arguments = token
            break
        if token.type == "=":
            value = run[-1]
            break
        if token.type != "::":
            path.append(nodes.name(token))
    return Attribute(tuple(path), node, arguments, value, condition, (run[0].start_byte, run[-1].end_byte))
