"""The files that `include!`, `include_bytes!` and `include_str!` name."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import Parsed, per_file

_CALL = re.compile(rb"include(?P<suffix>_bytes|_str)?\s*!\s*[(\[{]")
_RAW_STRING = re.compile(r'r(#*)"(.*)"\1', re.DOTALL)


@dataclass(frozen=True, slots=True)
class EnvironmentVariable:
    """`env!("NAME")`."""

    name: str


Template = tuple[str | EnvironmentVariable, ...]
"""A string that is put together at compile time."""


def template_of(arguments: Node) -> Template | None:
    """The string in a macro call's brackets, if it is made only of literals, `concat!` and `env!`."""
    runs = nodes.split_tokens(arguments)
    return _template(runs[0]) if len(runs) == 1 else None


def filled(template: Template, environment: Mapping[str, str]) -> str | None:
    """None if a variable is not set."""
    text = ""
    for part in template:
        value = part if isinstance(part, str) else environment.get(part.name)
        if value is None:
            return None
        text += value
    return text


@dataclass(frozen=True, slots=True)
class Include:
    """One call of the three macros."""

    arguments: Node
    """With their brackets."""
    template: Template
    is_code: bool
    """It is `include!`."""

    def path(self, from_file: str, environment: Mapping[str, str]) -> str | None:
        """The file that it names. None while a variable in its path is not set."""
        relative = filled(self.template, environment)
        if not relative:
            return None
        return posixpath.normpath(posixpath.join(posixpath.dirname(from_file), relative))


@per_file
def includes_in(parsed: Parsed) -> list[Include]:
    includes = []
    for call in _CALL.finditer(parsed.source.data):
        arguments = _token_tree_at(parsed, call.end() - 1)
        if arguments is not None and (template := template_of(arguments)):
            includes.append(Include(arguments, template, is_code=call["suffix"] is None))
    return includes


def _token_tree_at(parsed: Parsed, offset: int) -> Node | None:
    """The arguments of a macro that start at a bracket. None if it is in a comment or a string."""
    bracket = parsed.tree.root_node.descendant_for_byte_range(offset, offset + 1)
    group = None if bracket is None else bracket.parent
    if group is None or group.type != "token_tree" or group.start_byte != offset:
        return None
    return group


def files_named_in(parsed: Parsed, environment: Mapping[str, str]) -> Iterator[str]:
    for include in includes_in(parsed):
        if path := include.path(parsed.source.path, environment):
            yield path


def string_value(node: Node | None) -> str | None:
    """What a string literal holds. Of the escapes it knows those that paths have."""
    if node is None:
        return None
    if node.type == "string_literal":
        return re.sub(r'\\([\\"])', r"\1", nodes.text(node)[1:-1])
    raw = _RAW_STRING.fullmatch(nodes.text(node))
    return raw[2] if raw else None


def _template(run: list[Node]) -> Template | None:
    """The tokens are a literal, or `macro ! (arguments)`."""
    if len(run) == 1:
        literal = string_value(run[0])
        return None if literal is None else (literal,)
    if len(run) < 3 or run[-2].type != "!" or run[-1].type != "token_tree":
        return None
    macro = nodes.text(run[-3])
    arguments = nodes.split_tokens(run[-1])
    if macro == "env" and arguments:
        name = string_value(arguments[0][0])
        return None if name is None else (EnvironmentVariable(name),)
    if macro != "concat":
        return None
    whole: Template = ()
    for argument in arguments:
        part = _template(argument)
        if part is None:
            return None
        whole += part
    return whole
