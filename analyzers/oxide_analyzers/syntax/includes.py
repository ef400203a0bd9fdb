"""The files that `include!`, `include_bytes!` and `include_str!` name."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tree_sitter import Node

from oxide_analyzers.syntax import nodes
from oxide_analyzers.syntax.parse import Parsed, per_file

_CALL = re.compile(rb"include(_bytes|_str)?\s*!\s*[(\[{]")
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
        written = filled(self.template, environment)
        return posixpath.normpath(posixpath.join(posixpath.dirname(from_file), written)) if written else None


@per_file
def includes_in(parsed: Parsed) -> list[Include]:
    includes = []
    for call in _CALL.finditer(parsed.source.data):
        bracket = parsed.tree.root_node.descendant_for_byte_range(call.end() - 1, call.end())
        arguments = bracket.parent if bracket is not None else None
        is_call = arguments is not None and arguments.type == "token_tree" and arguments.start_byte == call.end() - 1
        if arguments is not None and is_call and (template := template_of(arguments)):
            includes.append(Include(arguments, template, is_code=call[1] is None))
    return includes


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
