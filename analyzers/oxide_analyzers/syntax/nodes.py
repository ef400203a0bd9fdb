"""Small readers of tree-sitter nodes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

Path = tuple[str, ...]

INTEGER_TYPES = frozenset(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64, 128, "size"))
FLOAT_TYPES = frozenset({"f16", "f32", "f64"})
PRIMITIVE_TYPES = INTEGER_TYPES | FLOAT_TYPES | {"bool", "char", "str"}
STANDARD_DERIVES = frozenset({"Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"})

WORD = re.compile(rb"[\w\x80-\xff]+")
_INTEGER = re.compile(r"(0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|\d+)([iu](?:\d+|size))?")
_NAMES = {"identifier", "type_identifier", "primitive_type", "self", "super", "crate", "field_identifier"}


def text(node: Node) -> str:
    return (node.text or b"").decode()


def name(node: Node) -> str:
    return (node.text or b"").decode().removeprefix("r#")


def field(node: Node, label: str) -> Node:
    """A child that the grammar requires of a node without errors."""
    child = node.child_by_field_name(label)
    if child is None:
        raise ValueError(f"{node.type} has no {label}")
    return child


def parts(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if not child.is_extra]


def operands(node: Node) -> list[Node]:
    """The entries of a comma-separated list, without their attributes."""
    return [child for child in parts(node) if child.type != "attribute_item"]


def has_child(node: Node, kind: str) -> bool:
    return any(child.type == kind for child in node.children)


def descendants(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        stack.extend(reversed(current.named_children))


def integer(literal: str) -> int | None:
    match = _INTEGER.fullmatch(literal.replace("_", ""))
    if match is None:
        return None
    return int(match[1]) if match[1].isdigit() else int(match[1], 0)


def path_of(node: Node) -> Path:
    """The segments of a path, without generic arguments; empty if `node` is not a plain path.

    A leading `::` is the segment "".
    """
    kind = node.type
    if kind in _NAMES:
        return (name(node),)
    if kind in ("scoped_identifier", "scoped_type_identifier"):
        head = node.child_by_field_name("path")
        prefix = ("",) if head is None else path_of(head)
        return (*prefix, name(field(node, "name"))) if prefix else ()
    if kind in ("generic_type", "generic_type_with_turbofish"):
        return path_of(field(node, "type"))
    if kind == "generic_function":
        return path_of(field(node, "function"))
    return ()


def generic_arguments(node: Node) -> list[Node]:
    """The type and const arguments of a path: its own, or else those of the type before its last `::`."""
    arguments = node.child_by_field_name("type_arguments")
    if arguments is not None:
        return [argument for argument in parts(arguments) if argument.type != "lifetime"]
    head = node.child_by_field_name("path")
    return [] if head is None else generic_arguments(head)


def generic_parameters(function: Node) -> list[Node]:
    parameters = function.child_by_field_name("type_parameters")
    return [] if parameters is None else [p for p in operands(parameters) if p.type != "lifetime_parameter"]


def split_tokens(tree: Node) -> list[list[Node]]:
    """The comma-separated runs of tokens inside a token tree."""
    runs: list[list[Node]] = [[]]
    for token in tree.children[1:-1]:
        if token.type == ",":
            runs.append([])
        elif not token.is_extra:
            runs[-1].append(token)
    return [run for run in runs if run]


def run_text(run: list[Node]) -> str:
    """The source of consecutive tokens."""
    parent = run[0].parent or run[0]
    base = parent.start_byte
    return (parent.text or b"")[run[0].start_byte - base : run[-1].end_byte - base].decode()
