"""Read the arguments of a macro call as Rust, and expand a `macro_rules!` call inside a function."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macro_matching import MatchedFragment, Tokens
from oxide_analyzers.syntax.macro_transcription import ExpandedText, ExpansionTooLargeError, transcribe
from oxide_analyzers.syntax.parse import parse_fragment

_parse_block = lru_cache(maxsize=1024)(parse_fragment)
_MAX_EXPANSION_BYTES = 64 * 1024
_WHITE_SPACE_AND_COMMENTS = re.compile(rb"(?:\s|//[^\n]*+\n|/\*(?:(?!\*/).)*+\*/)*+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Fragment:
    """Tokens of a macro call that have been parsed on their own, as an expression."""

    node: Node
    shift: int
    """Added to an offset in `node`, it gives the offset in the text that held the macro."""


def fragment(group: Node, before: bytes, after: bytes, edit: Callable[[bytes], bytes] = bytes) -> Fragment | None:
    """The contents of a token tree as the expression `before contents after`. None if that does not parse.

    `edit` may change the contents, but not their length.
    """
    start = group.start_byte + 1
    contents = nodes.text_between(group, start, group.end_byte - 1)
    if group.children[-2].type == ",":
        after = after.removeprefix(b",")
    return _parse_expression(before, edit(contents), after, start)


def tuple_fragment(tokens: Tokens) -> Fragment | None:
    """Consecutive tokens as the only element of a tuple. None if they are no expression."""
    return _parse_expression(b"(", nodes.run_text(tokens).encode(), b",)", tokens[0].start_byte)


def _parse_expression(before: bytes, contents: bytes, after: bytes, start_of_contents: int) -> Fragment | None:
    opening = b"{" + before
    block = _parse_block(opening + contents + b"\n" + after + b"}")  # the line break ends a comment
    if block is None or not (expressions := nodes.parts(block)):
        return None
    return Fragment(expressions[0], start_of_contents - len(opening))


@dataclass(frozen=True, slots=True)
class Expansion:
    """What a call inside a function expands to.

    An `expr` argument is not pasted in. A placeholder name stands for it, so that it stays one operand, and its names
    keep the meaning that they have for the caller.
    """

    block: Node
    expressions: dict[str, Fragment]
    """The `expr` arguments, by their placeholders."""
    declared_names: list[str]
    """The caller's names that the macro declares with `let`."""
    pieces: list[ExpandedText]
    """The text of the block."""
    offsets: list[int]
    """Where each piece starts."""

    def range_in_call(self, start: int, end: int) -> tuple[int, int] | None:
        """Where some text of the block stands in the call. None if the definition wrote any of it."""
        index = bisect_right(self.offsets, start) - 1
        piece = self.pieces[index]
        piece_offset = self.offsets[index]
        if not piece.is_argument or piece.start is None or end > piece_offset + len(piece.text):
            return None
        if piece.placeholder_end is not None:
            return piece.start, piece.placeholder_end
        shift = piece.start - piece_offset
        return start + shift, end + shift


def expand(definition: Node, call_tokens: Node, dollar_crate: str) -> Expansion | None:
    """A call as a block. None if no rule matches, or the result is not statements."""
    expressions: dict[str, Fragment] = {}
    declared_names: list[str] = []

    def substitute(metavariable: Node, matched: MatchedFragment) -> Iterator[ExpandedText]:
        tokens = matched.tokens
        if matched.specifier == "ident" and _is_declared_by_let(metavariable):
            declared_names.append(nodes.text(tokens[0]))
        as_tuple = tuple_fragment(tokens) if matched.specifier == "expr" else None
        if as_tuple is None:
            yield ExpandedText.of_argument(tokens)
            return
        start = tokens[0].start_byte
        placeholder = f"__argument_{start}_{len(expressions)}"
        expressions[placeholder] = Fragment(nodes.operands(as_tuple.node)[0], as_tuple.shift)
        yield ExpandedText(placeholder.encode(), start, is_argument=True, placeholder_end=tokens[-1].end_byte)

    try:
        body = transcribe(definition, call_tokens, dollar_crate, substitute, _MAX_EXPANSION_BYTES)
    except ExpansionTooLargeError:
        return None
    if body is None:
        return None
    pieces = [ExpandedText(b"{"), *_rejoined(body, call_tokens), ExpandedText(b"\n}")]
    block = _parse_block(b"".join(piece.text for piece in pieces))
    if block is None:
        return None
    offsets = list(itertools.accumulate((len(piece.text) for piece in pieces[:-1]), initial=0))
    return Expansion(block, expressions, declared_names, pieces, offsets)


def _is_declared_by_let(metavariable: Node) -> bool:
    before = metavariable.prev_sibling
    return before is not None and before.text in (b"let", b"mut")


def _rejoined(pieces: list[ExpandedText], call_tokens: Node) -> list[ExpandedText]:
    """Makes one piece again of tokens that a macro passes on in their order, as with `$($rest:tt)*`.

    An expression among them then has a range in the call, for a finding to underline and a fix to edit.
    """
    call_text = call_tokens.text or b""
    base = call_tokens.start_byte
    joined: list[ExpandedText] = []
    # The last argument that was copied, if only white space has been written since: its index, and its range.
    run: tuple[int, int, int] | None = None
    for piece in pieces:
        is_copied = piece.is_argument and piece.placeholder_end is None
        if not is_copied or piece.start is None:
            joined.append(piece)
            if piece.text.strip():
                run = None
            continue

        index, start = len(joined), piece.start
        if run is not None:
            run_index, run_start, run_end = run
            if run_end <= start and _WHITE_SPACE_AND_COMMENTS.fullmatch(call_text[run_end - base : start - base]):
                index, start = run_index, run_start
        end = piece.start + len(piece.text)
        joined[index:] = [ExpandedText(call_text[start - base : end - base], start, is_argument=True)]
        run = (index, start, end)
    return joined
