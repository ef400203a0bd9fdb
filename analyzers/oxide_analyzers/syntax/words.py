"""The words and names in Rust text, found without parsing it. It is a quick filter for code that is worth reading."""

import re
from dataclasses import dataclass
from functools import lru_cache

from tree_sitter import Node, Parser

from oxide_analyzers.syntax.attributes import condition_within
from oxide_analyzers.syntax.conditions import Condition
from oxide_analyzers.syntax.nodes import WORD
from oxide_analyzers.syntax.parse import RUST, Parsed, per_file

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|\'(?:\\.|[^\'\\])\'|"(?:[^"\\]|\\.)*+"', re.DOTALL)
_CFG_ATTRIBUTE = re.compile(rb"#\s*\[\s*cfg\b")
# A name, with the `.` or `::` before it, and the `!`, `(` or `::<` after it.
_NAME = re.compile(r"(\.\s*|::\s*)?\b([^\W\d]\w*+)\s*+(!(?=\s*[(\[{])|\(|::\s*<)?")


@dataclass(frozen=True, slots=True)
class UsedNames:
    """The names in some code, outside its comments, by how they are used."""

    all: frozenset[str]
    methods: frozenset[str]
    qualified: frozenset[str]
    """Those after `::`."""
    macros: frozenset[str]
    """With any keyword that stands before `!(`, such as `if`."""
    strings: frozenset[str]
    """The contents of its string literals."""


@lru_cache(maxsize=16384)
def words_in(text: bytes) -> frozenset[bytes]:
    return frozenset(WORD.findall(text))


@per_file
def words_in_file(parsed: Parsed) -> frozenset[bytes]:
    """Those of its items. It goes item by item, so that an edit costs only the item that it changed."""
    data = parsed.source.data
    words: set[bytes] = set()
    for declaration in parsed.declarations.items:
        words |= words_in(data[declaration.start : declaration.node.end_byte])
    return frozenset(words)


@lru_cache(maxsize=4096)
def names_in(text: bytes) -> UsedNames:
    whole = text.decode()
    strings = frozenset(match[1:-1] for match in _COMMENT_OR_STRING.findall(whole) if match.startswith('"'))
    names = set()
    methods = set()
    qualified = set()
    macros = set()
    for before, name, after in set(_NAME.findall(_COMMENT_OR_STRING.sub(" ", whole))):
        names.add(name)
        if after == "!":
            macros.add(name)
        elif before.startswith(".") and after:
            methods.add(name)
        elif before.startswith("::"):
            qualified.add(name)
    return UsedNames(frozenset(names), frozenset(methods), frozenset(qualified), frozenset(macros), strings)


@lru_cache(maxsize=4096)
def conditional_words(function: bytes) -> dict[bytes, list[Condition]]:
    """The words that a function has only in statements with a `cfg` attribute, with the conditions of those."""
    attributes = list(_CFG_ATTRIBUTE.finditer(function))
    if not attributes:
        return {}
    root = Parser(RUST).parse(function).root_node
    conditions_of: dict[bytes, list[Condition]] = {}
    unconditional_text = bytearray(function)
    for attribute in attributes:
        statement = _statement_with(root.named_descendant_for_byte_range(*attribute.span()))
        if statement is None:
            continue
        condition = condition_within(statement, root)
        start, end = statement.byte_range
        for word in words_in(function[start:end]):
            conditions_of.setdefault(word, []).append(condition)
        unconditional_text[start:end] = b" " * (end - start)
    unconditional = set(WORD.findall(bytes(unconditional_text)))
    return {word: conditions for word, conditions in conditions_of.items() if word not in unconditional}


def _statement_with(attribute: Node | None) -> Node | None:
    """What an attribute is on. None if it only looks like one, as in a comment or among a macro's tokens."""
    if attribute is None or attribute.type != "attribute_item":
        return None
    statement: Node | None = attribute
    while statement is not None and (statement.type == "attribute_item" or statement.is_extra):
        statement = statement.next_named_sibling
    return statement
