"""What the strings of a build script are, as far as its text shows. Nothing is run."""

import itertools
import posixpath
import re
from collections.abc import Collection, Mapping

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.macros import fragment

_SAME = set(
    "iter into_iter copied cloned collect clone into to_owned into_owned to_string to_string_lossy to_str to_path_buf "
    "to_vec as_str as_path as_ref display unwrap expect".split()
)
_MAKERS = (("Path", "new"), ("PathBuf", "from"), ("String", "from"))
_MANIFEST_FOLDER = re.compile(r'(?:std::)?env(?:!|::var(?:_os)?)\(\s*"CARGO_MANIFEST_DIR"\s*\)')
_MAX_DEPTH, _MAX_STEPS, _MAX_LENGTH = 60, 20_000, 4096


class ComputedError(Exception):
    """Only running the script would tell. The argument is the text that stands in the way."""


def strings(node: Node, folder: str) -> list[str]:
    """A string, a path or a number is a list of one. `folder` is the package's."""
    return _Reader(folder).read(node, {}, 0)


class _Reader:
    def __init__(self, folder: str) -> None:
        self._folder, self._steps = folder, itertools.count()

    def read(self, node: Node, known: Mapping[str, str], depth: int) -> list[str]:
        """`known` has the parameters of the closures around."""
        kind, text = node.type, nodes.text(node)
        if depth > _MAX_DEPTH or next(self._steps) > _MAX_STEPS:
            raise ComputedError(text)
        if kind in ("string_literal", "raw_string_literal") and "\\" not in text:
            return [text[text.index('"') + 1 : text.rindex('"')]]
        if kind == "integer_literal" or (kind == "identifier" and text in known):
            return [known.get(text, text)]
        if _MANIFEST_FOLDER.fullmatch(text):
            return [self._folder]
        if kind in ("reference_expression", "parenthesized_expression", "try_expression", "unary_expression"):
            return self.read(nodes.parts(node)[-1], known, depth + 1)
        if kind == "array_expression":
            return [one for entry in nodes.operands(node) for one in self.read(entry, known, depth + 1)]
        if kind == "identifier" and (value := _definition(node, text)):
            return self.read(value, known, depth + 1)
        if kind == "macro_invocation" and text.startswith(("vec!", "format!")):
            return self._macro(node, known, depth + 1)
        if kind == "call_expression":
            return self._call(node, known, depth + 1)
        raise ComputedError(text)

    def _single(self, node: Node, known: Mapping[str, str], depth: int) -> str:
        if len(values := self.read(node, known, depth)) != 1 or len(values[0]) > _MAX_LENGTH:
            raise ComputedError(nodes.text(node))
        return values[0]

    def _call(self, node: Node, known: Mapping[str, str], depth: int) -> list[str]:
        callee, arguments = nodes.field(node, "function"), nodes.operands(nodes.field(node, "arguments"))
        callee = callee.child_by_field_name("function") or callee
        if nodes.path_of(callee)[-2:] in _MAKERS and arguments:
            return self.read(arguments[0], known, depth)
        if callee.type == "field_expression":
            subject, name = nodes.field(callee, "value"), nodes.text(nodes.field(callee, "field"))
            if name in _SAME:
                return self.read(subject, known, depth)
            if name == "join" and arguments:
                return [posixpath.join(self._single(subject, known, depth), self._single(arguments[0], known, depth))]
            if name == "parent":
                return [posixpath.dirname(self._single(subject, known, depth))]
            if name == "map" and arguments and arguments[0].type == "closure_expression":
                parameter = nodes.text(nodes.field(arguments[0], "parameters")).strip("|& ")
                body = nodes.field(arguments[0], "body")
                return [
                    self._single(body, {**known, parameter: one}, depth) for one in self.read(subject, known, depth)
                ]
        raise ComputedError(nodes.text(node))

    def _macro(self, node: Node, known: Mapping[str, str], depth: int) -> list[str]:
        """Its arguments are parsed apart from the script, so their names are looked up first."""
        text, piece = nodes.text(node), fragment(node.children[-1], b"[", b"]")
        names = set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", text)) + re.findall(r"\{(\w+)\}", text)) - known.keys()
        defined = ((name, _definition(node, name)) for name in sorted(names))
        known = {**known, **{name: self._single(value, known, depth) for name, value in defined if value}}
        parts = self.read(piece.node, known, depth) if piece else None
        if parts is not None and text.startswith("vec!"):
            return parts
        template, *given = parts or ["{"]
        try:
            if re.fullmatch(r"(?:[^{}]|\{\w*\})*", template):
                return [template.format(*given, **known)]
        except (LookupError, ValueError):
            pass
        raise ComputedError(text)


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
