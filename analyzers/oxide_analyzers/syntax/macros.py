"""Read macro arguments as Rust, and expand `macro_rules!` calls in function bodies."""

from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import parse_fragment

_parse = lru_cache(maxsize=1024)(parse_fragment)
_GROUPS = ("token_tree", "token_tree_pattern")
_SINGLE = ("ident", "tt", "block", "lifetime")
_MAX_EXPANSION_BYTES = 64 * 1024

Run = list[Node]
Bindings = dict[str, "tuple[str, Run] | list[Bindings]"]


@dataclass(frozen=True, slots=True)
class Fragment:
    node: Node
    shift: int
    """Added to an offset in `node`, it gives the offset in the text that held the macro."""


@dataclass(frozen=True, slots=True)
class Expansion:
    block: Node
    expressions: dict[str, Fragment]
    """The `expr` arguments, by the placeholder names that stand for them in the block."""
    binds: list[str]
    """The caller's names that the macro declares."""


def fragment(tokens: Node, before: bytes, after: bytes, run: Run | None = None) -> Fragment | None:
    """The contents of a token tree (or one run of it) as the expression `before contents after`."""
    start, end = (run[0].start_byte, run[-1].end_byte) if run else (tokens.start_byte + 1, tokens.end_byte - 1)
    inner = (tokens.text or b"")[start - tokens.start_byte : end - tokens.start_byte]
    if after.startswith(b",") and tokens.children[-2].type == "," and run is None:
        after = after[1:]
    block = _parse(b"{" + before + inner + b"\n" + after + b"}")
    found = [] if block is None else nodes.parts(block)
    return Fragment(found[0], start - 1 - len(before)) if found else None


def expand(definition: Node, tokens: Node) -> Expansion | None:
    """The first rule that matches, as a block; None if none does or the result is not statements."""
    for rule in nodes.parts(definition):
        if rule.type != "macro_rule" or rule.has_error:
            continue
        bindings: Bindings = {}
        given = _inside(tokens)
        if _match(_inside(nodes.field(rule, "left")), given, 0, bindings, None) == len(given):
            writer = _Writer()
            body = writer.write(nodes.field(rule, "right"), bindings)
            block = _parse(b"{" + body[1:-1] + b"\n}") if len(body) < _MAX_EXPANSION_BYTES else None
            return block and Expansion(block, writer.expressions, writer.binds)
    return None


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
            end = at + 1 if kind in _SINGLE else _fragment_end(given, at, kind, stop)
            if end == at or (kind == "ident" and given[at].type != "identifier"):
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
    """Where an expression, type or path ends: at the first separator outside `<>` and `||`."""
    angles, in_parameters = 0, False
    for index in range(at, len(given)):
        text, previous = given[index].text, given[index - 1].text if index > at else None
        if text in (b",", b";", b"=>", stop) and not angles and not in_parameters:
            return index
        if text == b"<" and (kind != "expr" or angles or previous == b"::"):
            angles += 1
        elif text in (b">", b">>") and angles:
            angles = max(0, angles - len(text))
        elif text == b"|" and (in_parameters or previous in (None, b"move")):
            in_parameters = not in_parameters
    return len(given)


class _Writer:
    def __init__(self) -> None:
        self.expressions: dict[str, Fragment] = {}
        self.binds: list[str] = []

    def write(self, node: Node, bindings: Bindings) -> bytes:
        if node.type == "metavariable":
            return self._argument(node, bindings)
        if node.type == "token_repetition":
            body, separator = _repetition(node)
            names = [nodes.text(token) for token in nodes.descendants(node) if token.type == "metavariable"]
            rounds = next((found for name in names if isinstance(found := bindings.get(name), list)), [])
            return (separator + b" ").join(self._run(node, body, {**bindings, **one}) for one in rounds)
        return self._run(node, node.children, bindings) if node.type == "token_tree" else node.text or b""

    def _run(self, parent: Node, run: Run, bindings: Bindings) -> bytes:
        text, base, pieces = parent.text or b"", parent.start_byte, []
        for index, token in enumerate(run):
            gap = text[run[index - 1].end_byte - base : token.start_byte - base] if index else b""
            pieces += [gap, self.write(token, bindings)]
        return b"".join(pieces)

    def _argument(self, node: Node, bindings: Bindings) -> bytes:
        bound = bindings.get(nodes.text(node))
        if not isinstance(bound, tuple):
            return b"crate" if node.text == b"$crate" else node.text or b""
        kind, run = bound
        before = node.prev_sibling
        if kind == "ident" and before is not None and before.text in (b"let", b"mut"):
            self.binds.append(nodes.text(run[0]))
        piece = fragment(run[0].parent or run[0], b"(", b",)", run) if kind == "expr" else None
        if piece is None:
            return nodes.run_text(run).encode()
        name = f"__argument_{run[0].start_byte}_{len(self.expressions)}"
        self.expressions[name] = Fragment(nodes.operands(piece.node)[0], piece.shift)
        return name.encode()
