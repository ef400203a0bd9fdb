"""The text that an item-level `macro_rules!` call stands for, as a file of its own."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import Part, expand_items
from oxide_analyzers.syntax.parse import Parsed, RefusedError, parse
from oxide_analyzers.text import Derived, Piece, Source

KERNEL_ATTRIBUTE = re.compile(rb"#\s*\[[\s\w:$]*\bkernel\b")
_CALLED = re.compile(rb"(\w+)\s*!")


def kernel_makers(macros: Mapping[str, bytes]) -> set[str]:
    """The names of those that write a kernel, or call one that does."""
    found = {name for name, text in macros.items() if KERNEL_ATTRIBUTE.search(text)}
    calls = {name: {word.decode() for word in _CALLED.findall(text)} for name, text in macros.items() if found}
    while more := {name for name, called in calls.items() if name not in found and called & found}:
        found |= more
    return found


def expanded(
    path: str, defined_in: Source, definition: Node, called_in: Source, call: Node, crate: str
) -> Parsed | None:
    """None if no rule matches, or the result does not parse."""
    parts = expand_items(definition, call.children[-1], crate)
    if parts is None:
        return None

    def pieces(part: Part) -> Iterator[Piece]:
        if part.start is None:
            return iter([(part.text, None)])
        return (called_in if part.is_argument else defined_in).pieces(part.start, part.start + len(part.text))

    name = nodes.field(call, "macro")
    source = Derived.of(path, (piece for part in parts for piece in pieces(part)), called_in.span(*name.byte_range))
    return _parsed(source)


@lru_cache(maxsize=64)
def _parsed(source: Derived) -> Parsed | None:
    try:
        parsed = parse(source)
    except RefusedError:
        return None
    return None if parsed.tree.root_node.has_error else parsed
