"""What the strings of a build script are, as far as its text shows. Nothing is run."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import fragment

_SAME = set(
    "iter into_iter copied cloned collect clone into to_owned into_owned to_string to_string_lossy to_str to_path_buf "
    "to_vec as_str as_path as_ref display unwrap expect from new".split()
)
_MAX_DEPTH = 60


class ComputedError(Exception):
    """Only running the script would tell. The argument is the text that stands in the way."""


def strings(node: Node, folder: str, given: Mapping[str, str] | None = None, depth: int = 0) -> list[str]:
    """A string, a path or a number is a list of one. `given` has the parameters of the closures around."""
    known, kind, text = given or {}, node.type if depth < _MAX_DEPTH else "", nodes.text(node)

    def of(inner: Node, **more: str) -> list[str]:
        return strings(inner, folder, {**known, **more}, depth + 1)

    if kind in ("string_literal", "raw_string_literal") and "\\" not in text:
        return [text[text.index('"') + 1 : text.rindex('"')]]
    if kind == "integer_literal" or (kind == "identifier" and text in known):
        return [known.get(text, text)]
    if re.fullmatch(r'(?:std::)?env(?:!|::var(?:_os)?)\(\s*"CARGO_MANIFEST_DIR"\s*\)', text):
        return [folder]
    if kind in ("reference_expression", "parenthesized_expression", "try_expression", "unary_expression"):
        return of(nodes.parts(node)[-1])
    if kind == "array_expression":
        return [one for entry in nodes.operands(node) for one in of(entry)]
    if kind == "identifier" and (value := _definition(node, text)):
        return of(value)
    if kind == "macro_invocation" and text.startswith(("vec!", "format!")):
        return _macro(
            node, lambda name: known.get(name) or _single(name, of(_definition(node, name) or node.children[-1])), of
        )
    if kind == "call_expression":
        callee, arguments = nodes.field(node, "function"), nodes.operands(nodes.field(node, "arguments"))
        callee = callee.child_by_field_name("function") or callee
        subject = callee.child_by_field_name("value") if callee.type == "field_expression" else None
        name = nodes.text(callee.child_by_field_name("field") or callee.child_by_field_name("name") or callee)
        if name in _SAME and (subject or (callee.type == "scoped_identifier" and len(arguments) == 1)):
            return of(subject or arguments[0])
        if subject and name == "join" and arguments:
            return [posixpath.join(_single(text, of(subject)), _single(text, of(arguments[0])))]
        if subject and name == "parent":
            return [posixpath.dirname(_single(text, of(subject)))]
        if subject and name == "map" and arguments and arguments[0].type == "closure_expression":
            parameter, body = (nodes.field(arguments[0], part) for part in ("parameters", "body"))
            return [made for one in of(subject) for made in of(body, **{nodes.text(parameter).strip("|& "): one})]
    raise ComputedError(text)


def _single(text: str, values: list[str]) -> str:
    if len(values) != 1:
        raise ComputedError(text)
    return values[0]


def _macro(node: Node, named: Callable[[str], str], of: Callable[..., list[str]]) -> list[str]:
    """Its arguments are parsed apart from the script, so their names are looked up first."""
    runs = nodes.split_tokens(node.children[-1])
    names = {nodes.text(token) for run in runs for token in run if token.type == "identifier"}
    piece = fragment(node.children[-1], b"[", b"]")
    if piece is None:
        raise ComputedError(nodes.text(node))
    own = {name: named(name) for name in names if _definition(node, name)}
    parts = [one for entry in nodes.operands(piece.node) for one in of(entry, **own)]
    if nodes.text(node).startswith("vec!"):
        return parts
    rest = iter(parts[1:])
    return [re.sub(r"\{(\w*)\}", lambda slot: named(slot[1]) if slot[1] else next(rest, ""), parts[0])]


def _definition(use: Node, name: str) -> Node | None:
    """The value of the nearest `let` or constant. One that can change is of no use."""
    node = use
    while (holder := node.parent) is not None:
        for one in reversed(holder.named_children):
            is_visible = one.type == "const_item" or (one.type == "let_declaration" and one.end_byte <= use.start_byte)
            if is_visible and nodes.text(one.child_by_field_name("pattern") or nodes.field(one, "name")) == name:
                return None if nodes.has_child(one, "mutable_specifier") else one.child_by_field_name("value")
        node = holder
    return None


def happens(node: Node, since: Node, features: Collection[str]) -> bool | None:
    """Whether code is run, given that `since` is. None if that depends on more than the features."""
    result: bool | None = True
    while (holder := node.parent) is not None and not holder.start_byte <= since.start_byte < holder.end_byte:
        if holder.type == "if_expression" and node != (test := nodes.field(holder, "condition")):
            feature = re.fullmatch(r'cfg!\(\s*feature\s*=\s*"([^"]+)"\s*\)', nodes.text(test))
            if feature and (feature[1] in features) == (node.type == "else_clause"):
                return False
            result = result and (True if feature else None)
        elif holder.type in ("match_arm", "for_expression", "while_expression", "closure_expression"):
            result = None
        node = holder
    return result
