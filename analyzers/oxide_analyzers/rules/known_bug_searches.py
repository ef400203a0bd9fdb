"""Find the code in a kernel and its helpers that a known fault of cuda-oxide affects."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from tree_sitter import Node

from oxide_analyzers.flow.values import Addressing, BufferKind
from oxide_analyzers.model import primitives
from oxide_analyzers.model.names import Resolver, Space
from oxide_analyzers.model.program import Item, Site
from oxide_analyzers.rules.context import RuleContext
from oxide_analyzers.syntax import nodes

CodeSearch = Callable[[RuleContext], Iterator[Site]]

_ORDERINGS = ("Less", "Equal", "Greater")
_WIDE_INTEGER = re.compile(r"\b[iu](?:16|32|64|size)\b")


# By syntax


def slice_indexing(context: RuleContext) -> Iterator[Site]:
    for access in context.trace.accesses:
        is_plain_slice = access.buffer.kind in (BufferKind.INPUT, BufferKind.MUTABLE)
        if is_plain_slice and access.pointer.addressing is Addressing.INDEXED:
            yield access.site


def _syntax_of(context: RuleContext) -> Iterator[tuple[Item, Node]]:
    """Each node of the kernel and of its helpers, with its function."""
    for key in context.trace.bodies:
        function = context.program.items[key]
        for node in nodes.descendants(function.node):
            if not node.has_error:
                yield function, node


def syntax(kind: str, matches: Callable[[Node], bool]) -> CodeSearch:
    """For the nodes of one kind that pass a test."""

    def search(context: RuleContext) -> Iterator[Site]:
        for function, node in _syntax_of(context):
            if node.type == kind and matches(node):
                yield function.site(node)

    return search


def methods(*names: str) -> CodeSearch:
    return syntax("field_expression", lambda node: nodes.name(nodes.field(node, "field")) in names)


def functions(*prefixes: str) -> CodeSearch:
    """For the calls of free functions whose names start so."""
    return syntax("call_expression", lambda call: _last_name(nodes.field(call, "function")).startswith(prefixes))


def macros(*names: str) -> CodeSearch:
    return syntax("macro_invocation", lambda call: _last_name(nodes.field(call, "macro")) in names)


def _last_name(path: Node) -> str:
    segments = nodes.path_of(path)
    return segments[-1] if segments else ""


def differs_from_itself(comparison: Node) -> bool:
    """`x != x`."""
    if nodes.field(comparison, "operator").type != "!=":
        return False
    return nodes.field(comparison, "left").text == nodes.field(comparison, "right").text


def borrows_element_of_field(borrow: Node) -> bool:
    """`&p.field[i]`."""
    borrowed = nodes.field(borrow, "value")
    if borrowed.type != "index_expression":
        return False
    array, index = nodes.parts(borrowed)
    return array.type == "field_expression" and index.type not in ("integer_literal", "range_expression")


def defaults_to_borrowed_number(call: Node) -> bool:
    """`option.unwrap_or(&0)`."""
    method = nodes.field(call, "function").child_by_field_name("field")
    arguments = nodes.operands(nodes.field(call, "arguments"))
    if method is None or nodes.name(method) != "unwrap_or" or len(arguments) != 1:
        return False
    (default,) = arguments
    return default.type == "reference_expression" and nodes.field(default, "value").type.endswith("_literal")


def is_ordering(path: Node) -> bool:
    """`Ordering::Less`. An atomic's `Ordering` has other variants."""
    segments = nodes.path_of(path)
    return segments[-2:-1] == ("Ordering",) and segments[-1] in _ORDERINGS


# By the types and constants that the code names


def items(matches: Callable[[Item, Resolver], bool]) -> CodeSearch:
    """For the names of the types and constants that pass a test, or that are made of one that does."""

    def search(context: RuleContext) -> Iterator[Site]:
        resolver = Resolver(context.program)
        for function, node in _syntax_of(context):
            named = _item_named(resolver, function, node)
            if named is not None and any(matches(item, resolver) for item in _with_parts(resolver, named)):
                yield function.site(node)

    return search


def _item_named(resolver: Resolver, user: Item, node: Node) -> Item | None:
    if node.type not in ("identifier", "type_identifier", "scoped_identifier", "scoped_type_identifier"):
        return None
    for space in (Space.TYPE, Space.VALUE):
        target = resolver.resolve(user.scope, nodes.path_of(node), space)
        if isinstance(target, Item) and target.kind in ("struct_item", "enum_item", "type_item", "const_item"):
            return target
    return None


def _with_parts(resolver: Resolver, root: Item) -> list[Item]:
    """An item, those that it names, and so on."""
    reached_items = [root]
    for item in reached_items:
        for node in nodes.descendants(item.node):
            named = _item_named(resolver, item, node)
            if named is not None and named not in reached_items:
                reached_items.append(named)
    return reached_items


def _representation(item: Item) -> str:
    """The arguments of its `#[repr]` attributes."""
    attributes = (attribute for attribute in item.declaration.attributes if attribute.path == ("repr",))
    return " ".join(nodes.text(attribute.arguments) for attribute in attributes if attribute.arguments)


def _variants(item: Item) -> list[Node]:
    return nodes.operands(nodes.field(item.node, "body")) if item.kind == "enum_item" else []


def has_own_discriminants(item: Item, resolver: Resolver) -> bool:
    """Whether it is an enum in which some variant's number is not its position."""
    for position, variant in enumerate(_variants(item)):
        value = variant.child_by_field_name("value")
        if value is not None and (value.type != "integer_literal" or nodes.integer(nodes.text(value)) != position):
            return True
    return False


def has_wide_tag(item: Item, resolver: Resolver) -> bool:
    return item.kind == "enum_item" and _WIDE_INTEGER.search(_representation(item)) is not None


def _field_types(aggregate: Node) -> list[Node]:
    """Of the definition of a struct, or of a tuple type."""
    if aggregate.type == "tuple_type":
        return nodes.parts(aggregate)
    body = aggregate.child_by_field_name("body") if aggregate.type == "struct_item" else None
    if body is None:
        return []
    named_fields = [field for field in nodes.parts(body) if field.type == "field_declaration"]
    return [nodes.field(field, "type") for field in named_fields] or body.children_by_field_name("type")


def _sizes(aggregate: Node) -> list[int]:
    """Of the fields that are numbers, or arrays of them. That is also their alignment."""
    elements = (field.child_by_field_name("element") or field for field in _field_types(aggregate))
    names = (nodes.text(element) for element in elements)
    sizes = [1 if name == "bool" else primitives.size_of(name) for name in names]
    return [size for size in sizes if size]


def _has_gap(aggregate: Node) -> bool:
    """Whether its fields, in the order that they are written, need padding between them."""
    types = [nodes.text(field) for field in _field_types(aggregate)]
    if not all(name in primitives.SCALAR_TYPES for name in types):
        return False
    offset = 0
    for size in _sizes(aggregate):
        if offset % size:
            return True
        offset += size
    return False


def has_padding_between_fields(item: Item, resolver: Resolver) -> bool:
    """rustc orders the fields so that there is none, unless it is `repr(C)`. But an enum with data ends in some."""
    if item.kind != "struct_item" or "packed" in _representation(item):
        return False
    if "C" in _representation(item) and _has_gap(item.node):
        return True
    field_types = _field_types(item.node)
    for field_type in field_types if len(field_types) > 1 else ():
        named = _item_named(resolver, item, field_type)
        if named is not None and any(variant.child_by_field_name("body") for variant in _variants(named)):
            return True
    return False


def is_reordered_constant(item: Item, resolver: Resolver) -> bool:
    """Whether it is a `const` with a struct or a tuple whose fields are not in memory as they are written."""
    if item.kind != "const_item":
        return False
    for node in nodes.descendants(nodes.field(item.node, "type")):
        named = _item_named(resolver, item, node)
        representation = "" if named is None else _representation(named)
        aggregate = node if named is None else named.node
        if "packed" in representation:
            continue
        is_ascending = any(earlier < later for earlier, later in pairwise(_sizes(aggregate)))
        if _has_gap(aggregate) if "C" in representation else is_ascending:
            return True
    return False
