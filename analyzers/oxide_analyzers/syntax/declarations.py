"""The items and imports that a file, module, `impl` or block declares."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.attributes import Attribute, attributes_in, condition_of
from oxide_analyzers.syntax.conditions import ALWAYS, Condition
from oxide_analyzers.syntax.nodes import Path

ITEM_KINDS = frozenset(
    {
        "associated_type",
        "const_item",
        "enum_item",
        "foreign_mod_item",
        "function_item",
        "function_signature_item",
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

_CONTAINER_KINDS = frozenset({"mod_item", "impl_item", "trait_item", "foreign_mod_item"})
_COMMENT_KINDS = frozenset({"line_comment", "block_comment"})

# Walking `use` trees is most of the work here, and an edit seldom changes one.
_Leaf = tuple[str, Path, int, int]
"""The name that an import gives, the path that it imports, and its start and end."""
_leaves_by_text: dict[bytes | None, list[_Leaf]] = {}
_MAX_REMEMBERED_USES = 4096


@dataclass(slots=True, eq=False)
class Declaration:
    """An item or an import as it is written. `kind` is tree-sitter's name for it."""

    kind: str
    name: str
    node: Node
    start: int
    """Where the first attribute or doc comment begins."""
    attributes: tuple[Attribute, ...]
    members: "Declarations | None" = None
    """The contents of an inline module, an `impl`, a trait or an `extern` block."""
    condition: Condition = ALWAYS
    """What its own `cfg` attributes ask for."""
    text: bytes | None = None
    header_hash: int | None = None
    """The model keeps these two here once it has worked them out, since a declaration outlives many programs."""

    @property
    def visibility(self) -> str:
        """Such as `pub` or `pub(crate)`; empty if it is private."""
        first = self.node.child(0)
        if first is None or first.type != "visibility_modifier":
            return ""
        return "".join(nodes.text(first).split())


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
    inner_attributes: list[Attribute] = field(default_factory=list)
    broken: list[Node] = field(default_factory=list)
    """Text between the items that does not parse."""


def declarations(container: Node) -> Declarations:
    """Reads the children of a file or of a body in braces."""
    contents = Declarations()
    if container.is_error:
        contents.broken.append(container)
        return contents
    attributes: list[Attribute] = []
    start: int | None = None
    for child in container.named_children:
        kind = child.type
        if kind in _COMMENT_KINDS:
            is_doc_comment = child.child_by_field_name("outer") is not None
            if start is None and is_doc_comment:
                start = child.start_byte
            continue
        if start is None:
            start = child.start_byte
        if kind == "attribute_item" and not child.has_error:
            attributes += attributes_in(child)
            continue
        _add(contents, child, start, tuple(attributes))
        attributes = []
        start = None
    return contents


def invocation(declaration: Declaration) -> Node:
    """The macro call of a `macro_invocation` item, without its semicolon."""
    node = declaration.node
    return node.children[0] if node.type == "expression_statement" else node


def _add(contents: Declarations, node: Node, start: int, attributes: tuple[Attribute, ...]) -> None:
    kind = node.type
    if kind == "expression_statement" and node.children[0].type == "macro_invocation":
        kind = "macro_invocation"
    if kind in ITEM_KINDS or kind == "macro_invocation":
        contents.items.append(_declaration(node, kind, start, attributes))
    elif node.has_error:
        contents.broken.append(node)
    elif kind in IMPORT_KINDS:
        statement = Declaration(kind, "", node, start, attributes, condition=condition_of(attributes))
        contents.imports.extend(_imports(statement))
    elif kind == "inner_attribute_item":
        contents.inner_attributes += attributes_in(node)


def _declaration(node: Node, kind: str, start: int, attributes: tuple[Attribute, ...]) -> Declaration:
    name_node = node.child_by_field_name("name")
    name = "" if name_node is None else nodes.name(name_node)
    declaration = Declaration(kind, name, node, start, attributes, condition=condition_of(attributes))
    if kind in _CONTAINER_KINDS and (body := node.child_by_field_name("body")) is not None:
        declaration.members = declarations(body)
    return declaration


def _imports(statement: Declaration) -> Iterator[Import]:
    node = statement.node
    if node.type == "extern_crate_declaration":
        yield _extern_crate(statement)
        return
    base = node.start_byte
    for name, path, start, end in _relative_leaves(node):
        yield Import(name, path, base + start, base + end, statement)


def _extern_crate(statement: Declaration) -> Import:
    node = statement.node
    crate = nodes.name(nodes.field(node, "name"))
    alias = node.child_by_field_name("alias")
    name = crate if alias is None else nodes.name(alias)
    path = ("crate",) if crate == "self" else ("", crate)
    return Import(name, path, node.start_byte, node.end_byte, statement)


def _relative_leaves(use: Node) -> list[_Leaf]:
    """The leaves of a `use` declaration, with offsets from its start."""
    text = use.text
    leaves = _leaves_by_text.get(text)
    if leaves is None:
        base = use.start_byte
        absolute = _leaves(nodes.field(use, "argument"), ())
        leaves = [(name, path, start - base, end - base) for name, path, start, end in absolute]
        if len(_leaves_by_text) > _MAX_REMEMBERED_USES:
            _leaves_by_text.clear()
        _leaves_by_text[text] = leaves
    return leaves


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
            name = path[-1] if alias is None else nodes.name(alias)
            yield name, path, node.start_byte, node.end_byte
