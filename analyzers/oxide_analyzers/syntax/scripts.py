"""What the strings of a build script are, and when its calls are made, as far as its text shows. Nothing is run."""

import posixpath
import re
from collections.abc import Mapping

from tree_sitter import Node

from oxide_analyzers.syntax import conditions, nodes
from oxide_analyzers.syntax.conditions import ALWAYS, Condition, Not, Option
from oxide_analyzers.syntax.macros import fragment

UNDECIDED = Option("known only by running the script")
"""Stands for any test that is not about features."""

# These methods and functions give their subject back, as far as its text goes.
_CONVERSIONS = set(
    "iter into_iter copied cloned collect clone into to_owned into_owned to_string to_string_lossy to_str to_path_buf "
    "to_vec as_str as_path as_ref display unwrap expect".split()
)
_CONSTRUCTORS = (("Path", "new"), ("PathBuf", "from"), ("String", "from"))
_TRANSPARENT = ("reference_expression", "parenthesized_expression", "try_expression", "unary_expression")
_MAY_BE_SKIPPED = ("match_arm", "for_expression", "while_expression", "closure_expression")
_MANIFEST_FOLDER = re.compile(r'(?:std::)?env(?:!|::var(?:_os)?)\(\s*"CARGO_MANIFEST_DIR"\s*\)')
_PLAIN_TEMPLATE = re.compile(r"(?:[^{}]|\{\w*\})*")
_MAX_DEPTH, _MAX_STEPS, _MAX_LENGTH = 60, 20_000, 4096

Bindings = Mapping[str, str]
"""The values of the parameters of the closures around an expression."""


class ComputedError(Exception):
    """Only running the script would tell. The argument is the text that stands in the way."""


def strings(node: Node, folder: str) -> list[str]:
    """The values of an expression: one for a string, a path or a number, and more for a list or a loop's variable.

    `folder` is the package's.
    """
    return _StringReader(folder).read(node, {}, depth=0)


class _StringReader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._steps = 0

    def read(self, node: Node, bindings: Bindings, depth: int) -> list[str]:
        kind = node.type
        text = nodes.text(node)
        self._steps += 1
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            raise ComputedError(text)
        if kind in ("string_literal", "raw_string_literal") and "\\" not in text:
            return [text[text.index('"') + 1 : text.rindex('"')]]
        if kind == "integer_literal":
            return [text]
        if _MANIFEST_FOLDER.fullmatch(text):
            return [self._folder]
        if kind in _TRANSPARENT:
            return self.read(nodes.parts(node)[-1], bindings, depth + 1)
        if kind == "array_expression":
            return [value for entry in nodes.operands(node) for value in self.read(entry, bindings, depth + 1)]
        if kind == "identifier" and text in bindings:
            return [bindings[text]]
        if kind == "identifier" and (definition := _definition(node, text)):
            return self.read(definition, bindings, depth + 1)
        if kind == "macro_invocation" and text.startswith(("vec!", "format!")):
            return self._macro(node, bindings, depth + 1)
        if kind == "call_expression":
            return self._call(node, bindings, depth + 1)
        raise ComputedError(text)

    def _single(self, node: Node, bindings: Bindings, depth: int) -> str:
        values = self.read(node, bindings, depth)
        if len(values) != 1 or len(values[0]) > _MAX_LENGTH:
            raise ComputedError(nodes.text(node))
        return values[0]

    def _call(self, node: Node, bindings: Bindings, depth: int) -> list[str]:
        callee = nodes.field(node, "function")
        callee = callee.child_by_field_name("function") or callee  # without its generic arguments
        arguments = nodes.operands(nodes.field(node, "arguments"))
        if nodes.path_of(callee)[-2:] in _CONSTRUCTORS and arguments:
            return self.read(arguments[0], bindings, depth)
        if callee.type != "field_expression":
            raise ComputedError(nodes.text(node))
        subject = nodes.field(callee, "value")
        method = nodes.text(nodes.field(callee, "field"))
        if method in _CONVERSIONS:
            return self.read(subject, bindings, depth)
        if method == "join" and arguments:
            folder = self._single(subject, bindings, depth)
            return [posixpath.join(folder, self._single(arguments[0], bindings, depth))]
        if method == "parent":
            return [posixpath.dirname(self._single(subject, bindings, depth))]
        if method == "map" and arguments and arguments[0].type == "closure_expression":
            return self._mapped(self.read(subject, bindings, depth), arguments[0], bindings, depth)
        raise ComputedError(nodes.text(node))

    def _mapped(self, values: list[str], closure: Node, bindings: Bindings, depth: int) -> list[str]:
        parameter = nodes.text(nodes.field(closure, "parameters")).strip("|& ")
        body = nodes.field(closure, "body")
        return [self._single(body, {**bindings, parameter: value}, depth) for value in values]

    def _macro(self, node: Node, bindings: Bindings, depth: int) -> list[str]:
        """Its arguments are parsed apart from the script, so their names are looked up first."""
        text = nodes.text(node)
        names = re.findall(r"\w+", re.sub(r'"[^"]*"', "", text)) + re.findall(r"\{(\w+)\}", text)
        known = dict(bindings)
        for name in sorted(set(names) - bindings.keys()):
            if definition := _definition(node, name):
                known[name] = self._single(definition, bindings, depth)
        as_array = fragment(node.children[-1], b"[", b"]")
        if as_array is None:
            raise ComputedError(text)
        arguments = self.read(as_array.node, known, depth)
        if text.startswith("vec!"):
            return arguments
        if not arguments or not _PLAIN_TEMPLATE.fullmatch(arguments[0]):
            raise ComputedError(text)
        try:
            return [arguments[0].format(*arguments[1:], **known)]
        except (LookupError, ValueError):
            raise ComputedError(text) from None


def _definition(use: Node, name: str) -> Node | None:
    """The value of the nearest `let` or constant, or what a `for` goes through. One that can change is of no use."""
    node = use
    while (holder := node.parent) is not None:
        is_loop_body = holder.type == "for_expression" and node == holder.child_by_field_name("body")
        if is_loop_body and nodes.text(nodes.field(holder, "pattern")).lstrip("&") == name:
            return holder.child_by_field_name("value")
        for statement in reversed(holder.named_children):
            if _declared_name(statement, use) == name:
                is_mutable = nodes.has_child(statement, "mutable_specifier")
                return None if is_mutable else statement.child_by_field_name("value")
        node = holder
    return None


def _declared_name(statement: Node, use: Node) -> str | None:
    """The variable or the constant that a statement declares, if `use` can see it."""
    if statement.type == "const_item":
        return nodes.text(nodes.field(statement, "name"))
    if statement.type == "let_declaration" and statement.end_byte <= use.start_byte:
        return nodes.text(nodes.field(statement, "pattern"))
    return None


def condition_of(node: Node, since: Node) -> Condition:
    """When some code is run, given that `since` is."""
    condition: Condition = ALWAYS
    while (holder := node.parent) is not None and not holder.start_byte <= since.start_byte < holder.end_byte:
        if holder.type == "if_expression" and node != holder.child_by_field_name("condition"):
            test = _test(nodes.field(holder, "condition"))
            condition = conditions.both(Not(test) if node.type == "else_clause" else test, condition)
        elif holder.type in _MAY_BE_SKIPPED:
            condition = conditions.both(UNDECIDED, condition)
        node = holder
    return condition


def _test(node: Node) -> Condition:
    configuration = re.fullmatch(r"cfg!\s*\((.*)\)", nodes.text(node), re.DOTALL)
    if node.type != "macro_invocation" or configuration is None:
        return UNDECIDED
    return conditions.parse(configuration[1])
