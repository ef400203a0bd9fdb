"""An LLVM module as text, split into its definitions.

Only the outline is parsed. Instructions stay text, so IR from an LLVM newer than we know passes through.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

NAME = r'(?:[-\w$.]+|"[^"\n]*")'
GLOBAL = re.compile(rf'c"[^"\n]*"|@({NAME})')
"""A use of a global, in group 1. String constants match without it, so that their text is no use."""

# Each starts with a literal line break, which `re` finds far sooner than it does `^`.
_DEFINE = re.compile(rf"\ndefine ([^@\n]*)@({NAME})\((.*)\{{\n((?:\n|[^}}].*\n)*+)\}}")
_DECLARE = re.compile(rf"\ndeclare ([^@\n]*)@({NAME})\((.*)")
_VARIABLE = re.compile(rf"\n@({NAME}) = (.*)")
_TYPE = re.compile(r"\n(%.* = type .*)")
_GROUP = re.compile(r"\nattributes #(\d+) = \{(.*)\}")
_METADATA = re.compile(r"\n!(\d+) = (.*)")
_USE = re.compile(rf"@({NAME})")
_RESULT = re.compile(r"(\{.*\}|<.*>|\[.*\]|\S+) $")
_FIRST_TYPE = re.compile(r"\{.*\}|<.*>|\[.*\]|\S+")


@dataclass(frozen=True)
class Function:
    name: str
    prefix: str
    """Linkage, attributes of the result, and its type."""
    rest: str
    """The parameters and all that follows them on the line."""
    body: str | None
    attributes: frozenset[str]

    @property
    def result(self) -> str:
        match = _RESULT.search(re.sub(r"\([^()]*\)", "", self.prefix))
        return match[1] if match else "void"

    @cached_property
    def _split(self) -> tuple[list[str], str]:
        found, depth, start = [], 0, 0
        for token in re.finditer(r'"[^"]*"|[][(){}<>,]', self.rest):
            if depth == 0 and token[0] in ",)":
                found.append(self.rest[start : token.start()].strip())
                start = token.end()
                if token[0] == ")":
                    break
            else:
                depth += (token[0] in "([{<") - (token[0] in ")]}>")
        return [parameter for parameter in found if parameter], self.rest[start:]

    @property
    def parameters(self) -> list[str]:
        return self._split[0]

    @property
    def parameter_types(self) -> list[str]:
        return [match[0] for parameter in self.parameters if (match := _FIRST_TYPE.match(parameter))]

    @property
    def subprogram(self) -> str | None:
        match = re.search(r"!dbg !(\d+)", self._split[1])
        return match[1] if match else None


@dataclass(frozen=True)
class Module:
    functions: Mapping[str, Function]
    variables: Mapping[str, str]
    types: list[str]
    metadata: Mapping[str, str]


def parse(text: str) -> Module:
    text, _, metadata = text.partition("\n!")
    groups = {number: frozenset(words.split()) for number, words in _GROUP.findall(text)}

    def attributes(rest: str) -> frozenset[str]:
        number = re.search(r" #(\d+)", rest)
        return groups.get(number[1], frozenset()) if number else frozenset()

    functions = {n: Function(n, prefix, rest, None, attributes(rest)) for prefix, n, rest in _DECLARE.findall(text)}
    for prefix, name, rest, body in _DEFINE.findall(text):
        functions[name] = Function(name, prefix, rest, body, attributes(rest))
    return Module(
        functions, dict(_VARIABLE.findall(text)), _TYPE.findall(text), dict(_METADATA.findall(f"\n!{metadata}"))
    )


def uses(text: str) -> Iterable[str]:
    return dict.fromkeys(name for name in (GLOBAL if 'c"' in text else _USE).findall(text) if name)


def rename(text: str, replacements: Mapping[str, str]) -> str:
    """Replaces uses of globals. A replacement is a whole operand, `@` and all."""
    pattern = GLOBAL if 'c"' in text else _USE
    return pattern.sub(lambda match: replacements.get(match[1], match[0]), text) if replacements else text
