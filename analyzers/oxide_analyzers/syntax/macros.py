"""Read macro arguments as Rust, and expand `macro_rules!` calls."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import MAX_BYTES, parse_fragment

_parse = lru_cache(maxsize=1024)(parse_fragment)
_GROUPS = ("token_tree", "token_tree_pattern")
_SINGLE = ("ident", "tt", "block")
_IDENTIFIERS = ("identifier", "primitive_type")
_MAX_BLOCK_BYTES = 64 * 1024
_NO_TOKENS = re.compile(rb"(?:\s|//[^\n]*+\n|/\*(?:(?!\*/).)*+\*/)*+", re.DOTALL)

Run = list[Node]
Bindings = dict[str, "tuple[str, Run] | list[Bindings]"]


@dataclass(frozen=True, slots=True)
class Fragment:
    node: Node
    shift: int
    """Added to an offset in `node`, it gives the offset in the text that held the macro."""


class Part(NamedTuple):
    """Some text of an expansion. `start` is its offset in the call or in the definition, if it is from either."""

    text: bytes
    start: int | None = None
    is_argument: bool = False
    end: int | None = None
    """Set for a placeholder, which stands for the text of the call from `start` to here."""


_END = Part(b";")


@dataclass(frozen=True, slots=True)
class Expansion:
    block: Node
    expressions: dict[str, Fragment]
    """The `expr` arguments, by the placeholder names that stand for them in the block."""
    binds: list[str]
    """The caller's names that the macro declares."""
    parts: list[Part]
    """The text of the block."""
    offsets: list[int]
    """Where each part starts."""

    def range_in_call(self, start: int, end: int) -> tuple[int, int] | None:
        """Where some text of the block stands in the call. None if the definition wrote any of it."""
        index = bisect_right(self.offsets, start) - 1
        part = self.parts[index]
        shift = self.offsets[index]
        if not part.is_argument or part.start is None or end > shift + len(part.text):
            return None
        if part.end is not None:
            return part.start, part.end
        return part.start + start - shift, part.start + end - shift


def fragment(
    tokens: Node, before: bytes, after: bytes, run: Run | None = None, edit: Callable[[bytes], bytes] = bytes
) -> Fragment | None:
    """The contents of a token tree (or one run of it) as the expression `before contents after`.

    `edit` may change them, but not their length.
    """
    start, end = (run[0].start_byte, run[-1].end_byte) if run else (tokens.start_byte + 1, tokens.end_byte - 1)
    inner = (tokens.text or b"")[start - tokens.start_byte : end - tokens.start_byte]
    if after.startswith(b",") and tokens.children[-2].type == "," and run is None:
        after = after[1:]
    block = _parse(b"{" + before + edit(inner) + b"\n" + after + b"}")
    found = [] if block is None else nodes.parts(block)
    return Fragment(found[0], start - 1 - len(before)) if found else None


def _matching(definition: Node, tokens: Node) -> tuple[Node, Bindings] | None:
    """The right-hand side of the first rule that matches."""
    for rule in nodes.parts(definition):
        if rule.type == "macro_rule" and not rule.has_error:
            bindings: Bindings = {}
            given = _inside(tokens)
            if _match(_inside(nodes.field(rule, "left")), given, 0, bindings, None) == len(given):
                return nodes.field(rule, "right"), bindings
    return None


def expand(definition: Node, tokens: Node, crate: str) -> Expansion | None:
    """A call as a block; None if no rule matches or the result is not statements. `crate` stands for `$crate`."""
    if (found := _matching(definition, tokens)) is None:
        return None
    expressions: dict[str, Fragment] = {}
    binds: list[str] = []

    def argument(node: Node, kind: str, run: Run) -> Iterator[Part]:
        before = node.prev_sibling
        if kind == "ident" and before is not None and before.text in (b"let", b"mut"):
            binds.append(nodes.text(run[0]))
        piece = fragment(run[0].parent or run[0], b"(", b",)", run) if kind == "expr" else None
        if piece is None:
            yield Part(nodes.run_text(run).encode(), run[0].start_byte, is_argument=True)
        else:
            name = f"__argument_{run[0].start_byte}_{len(expressions)}"
            expressions[name] = Fragment(nodes.operands(piece.node)[0], piece.shift)
            yield Part(name.encode(), run[0].start_byte, is_argument=True, end=run[-1].end_byte)

    parts = _limited(_Writer(argument, crate.encode()).write(*found), _MAX_BLOCK_BYTES)
    if not parts:
        return None
    parts = [Part(b"{"), *_rejoined(parts[1:-1], tokens), Part(b"\n}")]
    block = _parse(b"".join(part.text for part in parts))
    offsets = [0, *itertools.accumulate(len(part.text) for part in parts[:-1])]
    return Expansion(block, expressions, binds, parts, offsets) if block else None


def _rejoined(parts: list[Part], call: Node) -> Iterator[Part]:
    """Tokens that a macro passes on in their order, as with `$($rest:tt)*`, become one part again."""
    call_text = call.text or b""
    base = call.start_byte
    run_start = run_end = None
    filler: list[Part] = []
    for part in [*parts, _END]:
        is_verbatim = part.is_argument and part.end is None
        if run_end is not None and not is_verbatim and not part.text.strip():
            filler.append(part)
            continue
        if is_verbatim and part.start is not None and run_end is not None and run_end <= part.start:
            gap = call_text[run_end - base : part.start - base]
            if _NO_TOKENS.fullmatch(gap):
                run_end = part.start + len(part.text)
                filler = []
                continue
        if run_start is not None and run_end is not None:
            yield Part(call_text[run_start - base : run_end - base], run_start, is_argument=True)
            yield from filler
        run_start = run_end = None
        filler = []
        if is_verbatim and part.start is not None:
            run_start = part.start
            run_end = part.start + len(part.text)
        elif part.text and part is not _END:
            yield part


def expand_items(definition: Node, tokens: Node, crate: str) -> list[Part] | None:
    """A call among items, as text. `crate` is the caller's name for the macro's crate."""

    def argument(node: Node, kind: str, run: Run) -> Iterator[Part]:
        whole = Part(nodes.run_text(run).encode(), run[0].start_byte, is_argument=True)
        before, after = ((token.text or b"") if token else b"" for token in (node.prev_sibling, node.next_sibling))
        left, right = (b"{", b"}") if before == b"<" or (before == b"," and after.startswith(b">")) else (b"(", b")")
        yield from (Part(left), whole, Part(right)) if kind == "expr" and run[1:] else (whole,)

    found = _matching(definition, tokens)
    parts = found and _limited(_Writer(argument, crate.encode()).write(*found), MAX_BYTES)
    return parts[1:-1] if parts else None


def _limited(parts: Iterator[Part], most: int) -> list[Part] | None:
    kept = []
    for part in parts:
        kept.append(part)
        if (most := most - len(part.text)) < 0:
            return None
    return kept


def _inside(group: Node) -> Run:
    return [token for token in group.children[1:-1] if not token.is_extra]


def _repetition(node: Node) -> tuple[Run, bytes]:
    """The contents and the separator of `$( ... ),*`."""
    children = [child for child in node.children if not child.is_extra]
    close = max(index for index, child in enumerate(children) if child.type == ")")
    separator = (node.text or b"")[children[close].end_byte - node.start_byte : -1].strip()
    return children[2:close], separator


def _match(pattern: Run, given: Run, at: int, bindings: Bindings, follower: bytes | None) -> int | None:
    """Where in `given` the pattern ends, if it matches from `at`."""
    for index, part in enumerate(pattern):
        stop = pattern[index + 1].text if index + 1 < len(pattern) else follower
        end: int | None
        if part.type == "token_repetition_pattern":
            end = _match_repetition(part, given, at, bindings, stop)
        elif at == len(given):
            return None
        elif part.type == "token_binding_pattern":
            kind = nodes.text(nodes.field(part, "type"))
            end = _fragment_end(given, at, kind, stop)
            if (end == at and kind != "vis") or (kind == "ident" and given[at].type not in _IDENTIFIERS):
                return None
            bindings[nodes.text(nodes.field(part, "name"))] = (kind, given[at:end])
        elif part.type in _GROUPS:
            inner = _inside(given[at]) if given[at].type in _GROUPS else None
            fits = inner is not None and _match(_inside(part), inner, 0, bindings, None) == len(inner)
            end = at + 1 if fits else None
        else:
            end = at + 1 if part.text == given[at].text else None
        if end is None:
            return None
        at = end
    return at


def _match_repetition(part: Node, given: Run, at: int, bindings: Bindings, stop: bytes | None) -> int:
    pattern, separator = _repetition(part)
    rounds: list[Bindings] = []
    while at < len(given):
        start = at + 1 if rounds and separator else at
        if start > at and given[at].text != separator:
            break
        one: Bindings = {}
        end = _match(pattern, given, start, one, separator or stop)
        if end is None or end == at:
            break
        rounds.append(one)
        at = end
    for token in nodes.descendants(part):
        if token.type == "metavariable":
            bindings[nodes.text(token)] = rounds
    return at


def _fragment_end(given: Run, at: int, kind: str, stop: bytes | None) -> int:
    """Where a fragment ends. An expression, type or path does at the first separator outside `<>` and `||`."""
    first, second = (token.text or b"" for token in (given[at], given[min(at + 1, len(given) - 1)]))
    if kind in _SINGLE or kind in ("literal", "lifetime"):
        return at + 1 + (kind not in _SINGLE and first in (b"-", b"'"))
    if kind == "vis":
        return at + (first == b"pub") * (1 + second.startswith(b"("))
    if kind == "item":
        ends = (i for i in range(at, len(given)) if (given[i].text or b"")[:1] in (b";", b"{"))
        return next(ends, at - 1) + 1
    angles, in_parameters = 0, False
    for index in range(at, len(given)):
        text, previous = given[index].text, given[index - 1].text if index > at else None
        is_body = kind != "expr" and index > at and (text or b"").startswith(b"{")
        if (is_body or text in (b",", b";", b"=>", stop)) and not angles and not in_parameters:
            return index
        if text == b"<" and (kind != "expr" or angles or previous == b"::"):
            angles += 1
        elif text in (b">", b">>") and angles:
            angles = max(0, angles - len(text))
        elif text == b"|" and (in_parameters or previous in (None, b"move")):
            in_parameters = not in_parameters
    return len(given)


class _Writer:
    def __init__(self, argument: Callable[[Node, str, Run], Iterator[Part]], crate: bytes) -> None:
        self._argument, self._crate = argument, crate

    def write(self, node: Node, bindings: Bindings) -> Iterator[Part]:
        kind = node.type
        if kind == "token_repetition":
            body, separator = _repetition(node)
            names = [nodes.text(token) for token in nodes.descendants(node) if token.type == "metavariable"]
            rounds = next((found for name in names if isinstance(found := bindings.get(name), list)), [])
            for index, one in enumerate(rounds):
                yield Part(separator + b"\n" if index else b"")
                yield from self._run(node, body, {**bindings, **one})
        elif kind == "token_tree":
            yield from self._run(node, node.children, bindings)
        elif kind == "metavariable" and isinstance(bound := bindings.get(nodes.text(node)), tuple):
            yield from self._argument(node, *bound) if bound[1] else ()
        else:
            yield Part(self._crate) if node.text == b"$crate" else Part(node.text or b"", node.start_byte)

    def _run(self, parent: Node, run: Run, bindings: Bindings) -> Iterator[Part]:
        text, base = parent.text or b"", parent.start_byte
        for index, token in enumerate(run):
            if index and (gap := run[index - 1].end_byte) < token.start_byte:
                yield Part(text[gap - base : token.start_byte - base], gap)
            yield from self.write(token, bindings)
