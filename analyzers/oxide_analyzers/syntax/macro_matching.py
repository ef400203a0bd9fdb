"""Match the tokens of a macro call against the rules of a `macro_rules!`.

It does not parse fragments as rustc does. It only finds where each ends, from the separators that may follow it.
"""

from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.syntax import nodes

Tokens = list[Node]
"""Consecutive tokens. A bracketed group counts as one."""

_GROUP_KINDS = ("token_tree", "token_tree_pattern")
_IDENTIFIER_KINDS = ("identifier", "primitive_type")
_SEPARATORS = (b",", b";", b"=>")


@dataclass(frozen=True, slots=True)
class MatchedFragment:
    specifier: str
    """Such as `expr` or `ident`."""
    tokens: Tokens


Metavariables = dict[str, "MatchedFragment | list[Metavariables]"]
"""What each `$name` has matched. One inside `$( ... )*` has the matches of each round of that repetition."""


def first_matching_rule(definition: Node, call_tokens: Node) -> tuple[Node, Metavariables] | None:
    """The right-hand side of that rule, and what its metavariables stand for."""
    for rule in nodes.parts(definition):
        if rule.type == "macro_rule" and not rule.has_error:
            metavariables: Metavariables = {}
            if _matches_group(nodes.field(rule, "left"), call_tokens, metavariables):
                return nodes.field(rule, "right"), metavariables
    return None


def repetition_parts(repetition: Node) -> tuple[Tokens, bytes]:
    """The contents and the separator of `$( ... ),*`."""
    children = [child for child in repetition.children if not child.is_extra]
    closing = max(position for position, child in enumerate(children) if child.type == ")")
    separator = nodes.text_between(repetition, children[closing].end_byte, repetition.end_byte - 1)
    return children[2:closing], separator.strip()


def metavariables_in(node: Node) -> list[str]:
    return [nodes.text(token) for token in nodes.descendants(node) if token.type == "metavariable"]


def _matches_group(pattern: Node, group: Node, metavariables: Metavariables) -> bool:
    """Whether all that is between the brackets of a group matches all that is between those of a pattern."""
    tokens = _contents(group)
    return _match_sequence(_contents(pattern), tokens, 0, metavariables, follower=None) == len(tokens)


def _contents(group: Node) -> Tokens:
    return [token for token in group.children[1:-1] if not token.is_extra]


def _match_sequence(
    pattern: Tokens, tokens: Tokens, start: int, metavariables: Metavariables, follower: bytes | None
) -> int | None:
    """Where in the tokens the pattern ends, if it matches from `start`. `follower` is what comes after the pattern."""
    position = start
    for number, element in enumerate(pattern, 1):
        following = pattern[number].text if number < len(pattern) else follower
        end = _match_element(element, tokens, position, metavariables, following)
        if end is None:
            return None
        position = end
    return position


def _match_element(
    element: Node, tokens: Tokens, start: int, metavariables: Metavariables, follower: bytes | None
) -> int | None:
    if element.type == "token_repetition_pattern":
        return _match_repetition(element, tokens, start, metavariables, follower)
    if start == len(tokens):
        return None
    if element.type == "token_binding_pattern":
        return _match_fragment(element, tokens, start, metavariables, follower)
    token = tokens[start]
    if element.type in _GROUP_KINDS:
        matches = token.type in _GROUP_KINDS and _matches_group(element, token, metavariables)
    else:
        matches = element.text == token.text
    return start + 1 if matches else None


def _match_repetition(
    repetition: Node, tokens: Tokens, start: int, metavariables: Metavariables, follower: bytes | None
) -> int:
    """Takes as many rounds as match."""
    pattern, separator = repetition_parts(repetition)
    rounds: list[Metavariables] = []
    position = start
    while position < len(tokens):
        round_start = position
        if rounds and separator:
            if tokens[position].text != separator:
                break
            round_start += 1
        matched: Metavariables = {}
        end = _match_sequence(pattern, tokens, round_start, matched, separator or follower)
        if end is None or end == position:
            break
        rounds.append(matched)
        position = end
    metavariables.update(dict.fromkeys(metavariables_in(repetition), rounds))
    return position


def _match_fragment(
    binding: Node, tokens: Tokens, start: int, metavariables: Metavariables, follower: bytes | None
) -> int | None:
    """`$name:specifier`."""
    specifier = nodes.text(nodes.field(binding, "type"))
    if specifier == "ident" and tokens[start].type not in _IDENTIFIER_KINDS:
        return None
    end = _fragment_end(specifier, tokens, start, follower)
    if end == start and specifier != "vis":  # only a visibility can be empty
        return None
    metavariables[nodes.text(nodes.field(binding, "name"))] = MatchedFragment(specifier, tokens[start:end])
    return end


def _fragment_end(specifier: str, tokens: Tokens, start: int, follower: bytes | None) -> int:
    first = tokens[start].text
    if specifier in ("ident", "tt", "block"):
        return start + 1
    if specifier in ("literal", "lifetime"):
        return start + 2 if first in (b"-", b"'") else start + 1
    if specifier == "vis":
        if first != b"pub":
            return start
        is_restricted = start + 1 < len(tokens) and _starts_with(tokens[start + 1], b"(")
        return start + 2 if is_restricted else start + 1
    if specifier == "item":
        return _item_end(tokens, start)
    return _next_separator(tokens, start, follower, is_expression=specifier == "expr")


def _starts_with(token: Node, prefix: bytes) -> bool:
    return (token.text or b"").startswith(prefix)


def _item_end(tokens: Tokens, start: int) -> int:
    """After its `;` or its body. At the start if it has neither."""
    for position in range(start, len(tokens)):
        if tokens[position].text == b";" or _starts_with(tokens[position], b"{"):
            return position + 1
    return start


def _next_separator(tokens: Tokens, start: int, follower: bytes | None, is_expression: bool) -> int:
    """Where an expression, a type, a path or a pattern ends: at the first separator outside `<>` and `||`."""
    open_angles = 0
    in_closure_parameters = False
    previous = None
    for position in range(start, len(tokens)):
        text = tokens[position].text or b""
        starts_body = not is_expression and position > start and text.startswith(b"{")
        ends_here = starts_body or text in _SEPARATORS or text == follower
        if ends_here and not open_angles and not in_closure_parameters:
            return position

        # In an expression, `<` is a comparison unless it is in a turbofish.
        if text == b"<" and (not is_expression or open_angles or previous == b"::"):
            open_angles += 1
        elif text in (b">", b">>"):
            open_angles = max(0, open_angles - len(text))
        elif text == b"|" and (in_closure_parameters or previous in (None, b"move")):
            in_closure_parameters = not in_closure_parameters
        previous = text
    return len(tokens)
