"""Small readers of tree-sitter's nodes for Rust."""

import re
from collections.abc import Iterator

from tree_sitter import Node

Path = tuple[str, ...]
"""The segments of `a::b::c`. A leading `::` is the segment ""."""

INTEGER_TYPES = frozenset(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64, 128, "size"))
FLOAT_TYPES = frozenset({"f16", "f32", "f64"})
PRIMITIVE_TYPES = INTEGER_TYPES | FLOAT_TYPES | {"bool", "char", "str"}
STANDARD_DERIVES = frozenset({"Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"})

WORD = re.compile(rb"[\w\x80-\xff]+")
"""A name, a keyword or a number, in UTF-8."""
_INTEGER = re.compile(r"(?P<digits>0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|\d+)(?:[iu](?:\d+|size))?")
_NAME_KINDS = {"identifier", "type_identifier", "primitive_type", "self", "super", "crate", "field_identifier"}


def text(node: Node) -> str:
    return (node.text or b"").decode()


def name(node: Node) -> str:
    """An identifier, without the `r#` of a raw one."""
    return (node.text or b"").decode().removeprefix("r#")


def field(node: Node, label: str) -> Node:
    """A child that the grammar requires of a node without errors."""
    child = node.child_by_field_name(label)
    if child is None:
        raise ValueError(f"{node.type} has no {label}")
    return child


def declared_name(node: Node) -> str:
    """The name of an item, a field or a generic parameter."""
    return name(field(node, "name"))


def parts(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if not child.is_extra]


def operands(node: Node) -> list[Node]:
    """The entries of a comma-separated list, without their attributes."""
    return [child for child in parts(node) if child.type != "attribute_item"]


def has_child(node: Node, kind: str) -> bool:
    return any(child.type == kind for child in node.children)


def is_pattern(child: Node) -> bool:
    """Whether a child of a list of patterns is one, and no punctuation or comment. `_` is not a named node."""
    return child.type == "_" or (child.is_named and not child.is_extra)


def descendants(node: Node) -> Iterator[Node]:
    """A node and all the named ones in it, in the order of the text."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        stack.extend(reversed(current.named_children))


def label_of(node: Node) -> str | None:
    """The `'label` of a loop, a block, a `break` or a `continue`."""
    if node.named_child_count == 0:
        return None
    first = node.named_children[0]
    return text(first) if first.type == "label" else None


def called_getter(node: Node) -> str | None:
    """The name of the method, if an expression is a call of one with no arguments."""
    if node.type != "call_expression" or parts(field(node, "arguments")):
        return None
    callee = field(node, "function")
    return name(field(callee, "field")) if callee.type == "field_expression" else None


def integer(literal: str) -> int | None:
    """The value of an integer literal. None for one with the suffix of a float."""
    match = _INTEGER.fullmatch(literal.replace("_", ""))
    if match is None:
        return None
    digits = match["digits"]
    return int(digits) if digits.isdigit() else int(digits, 0)


def path_of(node: Node) -> Path:
    """The segments of a path, without generic arguments; empty if `node` is not a plain path."""
    kind = node.type
    if kind in _NAME_KINDS:
        return (name(node),)
    if kind in ("scoped_identifier", "scoped_type_identifier"):
        head = node.child_by_field_name("path")
        prefix = ("",) if head is None else path_of(head)
        return (*prefix, declared_name(node)) if prefix else ()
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
    """Its type and const parameters."""
    parameters = function.child_by_field_name("type_parameters")
    if parameters is None:
        return []
    return [parameter for parameter in operands(parameters) if parameter.type != "lifetime_parameter"]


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
    if len(run) == 1:  # finding a parent, and copying its text, takes as long as the parent is
        return text(run[0])
    return text_between(run[0].parent or run[0], run[0].start_byte, run[-1].end_byte).decode()


def text_between(node: Node, start: int, end: int) -> bytes:
    """A part of a node's text, by its offsets in the whole tree."""
    base = node.start_byte
    return (node.text or b"")[start - base : end - base]
