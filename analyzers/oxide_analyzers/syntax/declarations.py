"""The items and imports that a file, module, `impl` or block declares."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.nodes import Path

ITEM_KINDS = frozenset(
    {
        "const_item",
        "enum_item",
        "foreign_mod_item",
        "function_item",
        "impl_item",
        "macro_definition",
        "mod_item",
        "static_item",
        "struct_item",
        "trait_item",
        "type_item",
        "union_item",
    }
)
IMPORT_KINDS = frozenset({"use_declaration", "extern_crate_declaration"})
GLOB = "*"

# Walking `use` trees is most of the work here, and an edit seldom changes one.
_Leaf = tuple[str, Path, int, int]
_uses: dict[bytes | None, list[_Leaf]] = {}
_MAX_USES = 4096


@dataclass(slots=True, eq=False)
class Attribute:
    path: Path
    node: Node
    arguments: Node | None
    value: Node | None


@dataclass(slots=True, eq=False)
class Declaration:
    kind: str
    name: str
    node: Node
    start: int
    """Where the first attribute or doc comment begins."""
    attributes: tuple[Attribute, ...]
    members: "Declarations | None"
    """The contents of an inline module, an `impl` or a trait."""


@dataclass(slots=True, eq=False)
class Import:
    """One leaf of a `use` tree, or an `extern crate`."""

    name: str
    path: Path
    start: int
    end: int
    statement: Declaration


@dataclass(slots=True, eq=False)
class Declarations:
    items: list[Declaration] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    broken: list[Node] = field(default_factory=list)
    """Text between the items that does not parse."""


def declarations(container: Node) -> Declarations:
    found = Declarations()
    if container.is_error:
        found.broken.append(container)
        return found
    attributes: list[Attribute] = []
    start: int | None = None
    for child in container.named_children:
        kind = child.type
        if kind in ("line_comment", "block_comment"):
            if start is None and child.child_by_field_name("outer"):
                start = child.start_byte
            continue
        start = child.start_byte if start is None else start
        if kind == "attribute_item" and not child.has_error:
            attributes.append(attribute(child))
            continue
        if kind == "expression_statement" and child.children[0].type == "macro_invocation":
            kind = "macro_invocation"
        if kind in ITEM_KINDS or kind == "macro_invocation":
            found.items.append(_declaration(child, kind, start, tuple(attributes)))
        elif kind in IMPORT_KINDS and not child.has_error:
            statement = Declaration(kind, "", child, start, tuple(attributes), None)
            found.imports.extend(_imports(statement))
        elif child.has_error:
            found.broken.append(child)
        attributes, start = [], None
    return found


def attribute(node: Node) -> Attribute:
    inner = nodes.parts(node)[0]
    return Attribute(
        nodes.path_of(inner.named_children[0]),
        node,
        inner.child_by_field_name("arguments"),
        inner.child_by_field_name("value"),
    )


def invocation(declaration: Declaration) -> Node:
    """The macro call of a `macro_invocation` item, without its semicolon."""
    node = declaration.node
    return node.children[0] if node.type == "expression_statement" else node


def _declaration(node: Node, kind: str, start: int, attributes: tuple[Attribute, ...]) -> Declaration:
    name = node.child_by_field_name("name")
    body = node.child_by_field_name("body") if kind in ("mod_item", "impl_item", "trait_item") else None
    members = None if body is None else declarations(body)
    return Declaration(kind, "" if name is None else nodes.name(name), node, start, attributes, members)


def _imports(statement: Declaration) -> Iterator[Import]:
    node = statement.node
    if node.type == "use_declaration":
        text, base = node.text, node.start_byte
        if text not in _uses:
            if len(_uses) > _MAX_USES:
                _uses.clear()
            _uses[text] = [(n, p, a - base, b - base) for n, p, a, b in _leaves(nodes.field(node, "argument"), ())]
        yield from (Import(name, path, base + start, base + end, statement) for name, path, start, end in _uses[text])
        return
    crate = nodes.name(nodes.field(node, "name"))
    alias = node.child_by_field_name("alias")
    path = ("crate",) if crate == "self" else ("", crate)
    yield Import(crate if alias is None else nodes.name(alias), path, node.start_byte, node.end_byte, statement)


def _leaves(node: Node, prefix: Path) -> Iterator[_Leaf]:
    if node.type == "use_list":
        for entry in nodes.parts(node):
            yield from _leaves(entry, prefix)
    elif node.type == "scoped_use_list":
        head = node.child_by_field_name("path")
        inner = ("",) if head is None else nodes.path_of(head)
        yield from _leaves(nodes.field(node, "list"), prefix + inner)
    elif node.type == "use_wildcard":
        inner = next((nodes.path_of(head) for head in nodes.parts(node)), ())
        yield GLOB, prefix + inner, node.start_byte, node.end_byte
    else:
        alias = node.child_by_field_name("alias")
        path = prefix + nodes.path_of(node if alias is None else nodes.field(node, "path"))
        if len(path) > 1 and path[-1] == "self":
            path = path[:-1]
        if path:
            yield path[-1] if alias is None else nodes.name(alias), path, node.start_byte, node.end_byte
