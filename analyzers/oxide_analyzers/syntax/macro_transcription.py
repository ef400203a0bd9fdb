"""Write out the right-hand side of a macro's rule, with what its metavariables have matched."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from oxide_analyzers.syntax import macro_matching, nodes
from oxide_analyzers.syntax.macro_matching import MatchedFragment, Metavariables, Tokens


class ExpandedText(NamedTuple):
    """Some text of an expansion, and where it is from."""

    text: bytes
    start: int | None = None
    """Its offset in the call or in the definition. None if it is from neither."""
    is_argument: bool = False
    """It is from the call."""
    placeholder_end: int | None = None
    """Set for a placeholder, which stands for the text of the call from `start` to here."""

    @staticmethod
    def of_argument(tokens: Tokens) -> "ExpandedText":
        return ExpandedText(nodes.run_text(tokens).encode(), tokens[0].start_byte, is_argument=True)


Substitution = Callable[[Node, MatchedFragment], Iterator[ExpandedText]]
"""Gives the text for one use of a metavariable."""


MAX_PIECES = 50_000
"""Each token that a macro repeats or substitutes is a piece."""


class ExpansionTooLargeError(Exception):
    pass


def transcribe(
    definition: Node, call_tokens: Node, dollar_crate: str, substitute: Substitution, max_bytes: int
) -> list[ExpandedText] | None:
    """What a call expands to, without the brackets of the rule. None if no rule matches."""
    match = macro_matching.first_matching_rule(definition, call_tokens)
    if match is None:
        return None
    right_hand_side, metavariables = match
    pieces: list[ExpandedText] = []
    size = 0
    transcriber = _Transcriber(substitute, dollar_crate.encode())
    for piece in transcriber.write_tokens(right_hand_side, right_hand_side.children[1:-1], metavariables):
        size += len(piece.text)
        if size > max_bytes or len(pieces) >= MAX_PIECES:
            raise ExpansionTooLargeError
        pieces.append(piece)
    return pieces


class _Transcriber:
    def __init__(self, substitute: Substitution, dollar_crate: bytes) -> None:
        self._substitute = substitute
        self._dollar_crate = dollar_crate

    def _write(self, node: Node, metavariables: Metavariables) -> Iterator[ExpandedText]:
        kind = node.type
        matched = metavariables.get(nodes.text(node)) if kind == "metavariable" else None
        if kind == "token_repetition":
            yield from self._write_repetition(node, metavariables)
        elif kind == "token_tree":
            yield from self.write_tokens(node, node.children, metavariables)
        elif isinstance(matched, MatchedFragment):
            if matched.tokens:
                yield from self._substitute(node, matched)
        elif node.text == b"$crate":
            yield ExpandedText(self._dollar_crate)
        else:
            yield ExpandedText(node.text or b"", node.start_byte)

    def _write_repetition(self, repetition: Node, metavariables: Metavariables) -> Iterator[ExpandedText]:
        """It has as many rounds as the first repeated metavariable in it."""
        body, separator = macro_matching.repetition_parts(repetition)
        matches = (metavariables.get(name) for name in macro_matching.metavariables_in(repetition))
        rounds = next((match for match in matches if isinstance(match, list)), [])
        for number, of_round in enumerate(rounds):
            if number > 0:
                yield ExpandedText(separator + b"\n")
            yield from self.write_tokens(repetition, body, metavariables | of_round)

    def write_tokens(self, parent: Node, tokens: Tokens, metavariables: Metavariables) -> Iterator[ExpandedText]:
        """With the white space between them. The text between two tokens that have a `$` is one piece."""
        if not tokens:
            return
        text = parent.text or b""
        base = parent.start_byte
        written_up_to = tokens[0].start_byte
        for token in tokens:
            start, end = token.byte_range
            if b"$" not in text[start - base : end - base]:
                continue
            if written_up_to < start:
                yield ExpandedText(text[written_up_to - base : start - base], written_up_to)
            yield from self._write(token, metavariables)
            written_up_to = end
        if written_up_to < tokens[-1].end_byte:
            yield ExpandedText(text[written_up_to - base : tokens[-1].end_byte - base], written_up_to)
