"""The text that a `macro_rules!` call among items stands for, as a file of its own."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macro_matching import MatchedFragment
from oxide_analyzers.syntax.macro_transcription import ExpandedText, transcribe
from oxide_analyzers.syntax.parse import MAX_BYTES, Parsed, RefusedError, parse
from oxide_analyzers.text import Derived, Piece, Source

KERNEL_ATTRIBUTE = re.compile(rb"#\s*\[[\s\w:$]*\bkernel\b")
_MACRO_CALL = re.compile(rb"(\w+)\s*!")


def kernel_makers(macros: Mapping[str, bytes]) -> set[str]:
    """Of macros with their texts, the names of those that write a kernel, or call one that does."""
    makers = {name for name, text in macros.items() if KERNEL_ATTRIBUTE.search(text)}
    if not makers:
        return makers
    called_by = {name: _macros_called_in(text) for name, text in macros.items()}
    while callers := {name for name, called in called_by.items() if name not in makers and called & makers}:
        makers |= callers
    return makers


def _macros_called_in(text: bytes) -> set[str]:
    return {name.decode() for name in _MACRO_CALL.findall(text)}


def expanded(
    path: str, defined_in: Source, definition: Node, called_in: Source, call: Node, dollar_crate: str
) -> Parsed | None:
    """None if no rule matches, or the result does not parse. `dollar_crate` is the caller's name for the macro's."""
    texts = transcribe(definition, call.children[-1], dollar_crate, _as_one_operand, MAX_BYTES)
    if texts is None:
        return None
    pieces: list[Piece] = []
    for text in texts:
        if text.start is None:
            pieces.append((text.text, None))
        else:
            origin = called_in if text.is_argument else defined_in
            pieces += origin.pieces(text.start, text.start + len(text.text))
    macro_name = called_in.span(*nodes.field(call, "macro").byte_range)
    return _parsed(Derived.of(path, pieces, home=macro_name))


def _as_one_operand(metavariable: Node, matched: MatchedFragment) -> Iterator[ExpandedText]:
    """An argument, in brackets if it is an expression that could come apart."""
    argument = ExpandedText.of_argument(matched.tokens)
    if matched.specifier != "expr" or len(matched.tokens) == 1:
        yield argument
        return
    opening, closing = (b"{", b"}") if _is_generic_argument(metavariable) else (b"(", b")")
    yield from (ExpandedText(opening), argument, ExpandedText(closing))


def _is_generic_argument(token: Node) -> bool:
    """Whether it is the first or the last between `<` and `>`."""
    before, after = token.prev_sibling, token.next_sibling
    if before is None or after is None:
        return False
    return before.text == b"<" or (before.text == b"," and nodes.text(after).startswith(">"))


@lru_cache(maxsize=64)
def _parsed(source: Derived) -> Parsed | None:
    try:
        parsed = parse(source)
    except RefusedError:
        return None
    return None if parsed.tree.root_node.has_error else parsed
