"""An LLVM module as text, split into its definitions.

Only the outline is parsed. Instructions stay text, so IR from an LLVM newer than we know passes through.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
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
_OPTIONAL = re.compile(r"\+(?:avx|sha|aes|ssse3|sse4|pclmul)")
_GROUP = re.compile(r"\nattributes #(\d+) = \{(.*)\}")
_METADATA = re.compile(r"\n!(\d+) = (.*)")
_USE = re.compile(rf"@({NAME})")
_PRIVATE = re.compile(rf'%{NAME}|"[^"\n]*"|!\d+|@(?:(?:vtable|str)\.)?\d+\b')
_METADATA_OF_A_MODULE = 10_000_000
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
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
    def needs_host_feature(self) -> bool:
        """It is `#[target_feature]` code that only a test of the CPU can lead to."""
        return any(word.startswith('"target-features"') and _OPTIONAL.search(word) for word in self.attributes)

    @property
    def result(self) -> str:
        match = _RESULT.search(re.sub(r"\([^()]*\)", "", self.prefix))
        return match[1] if match else "void"

    @cached_property
    def _split(self) -> tuple[list[str], str]:
        return split(self.rest)

    @property
    def parameters(self) -> list[str]:
        return self._split[0]

    @property
    def parameter_types(self) -> list[str]:
        return [match[0] for parameter in self.parameters if (match := _FIRST_TYPE.match(parameter))]

    @property
    def returns_in_memory(self) -> bool:
        return bool(self.parameters) and " sret(" in self.parameters[0]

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
    units: list[str]
    """Its compile units, as references to metadata."""


def parse(text: str, number: int = 0) -> Module:
    """Modules that are to be merged need different numbers, which keep their private names apart."""
    text = _set_apart(text, number) if number else text
    text, _, metadata = text.partition("\n!")
    groups = {number: frozenset(words.split()) for number, words in _GROUP.findall(text)}

    def attributes(rest: str) -> frozenset[str]:
        number = re.search(r" #(\d+)", rest)
        return groups.get(number[1], frozenset()) if number else frozenset()

    functions = {n: Function(n, prefix, rest, None, attributes(rest)) for prefix, n, rest in _DECLARE.findall(text)}
    for prefix, name, rest, body in _DEFINE.findall(text):
        functions[name] = Function(name, prefix, rest, body, attributes(rest))
    units = re.search(r"llvm\.dbg\.cu = !\{(.*)\}", metadata)
    nodes = dict(_METADATA.findall(f"\n!{metadata}"))
    return Module(functions, dict(_VARIABLE.findall(text)), _TYPE.findall(text), nodes, [units[1]] if units else [])


def _set_apart(text: str, number: int) -> str:
    types = {line.partition(" = type ")[0] for line in _TYPE.findall(text)}

    def changed(match: re.Match[str]) -> str:
        word = match[0]
        if word[0] == "!":
            return f"!{int(word[1:]) + number * _METADATA_OF_A_MODULE}"
        if word[0] == "@" or word in types:
            return f'{word[0]}"{word[1:].strip(chr(34))}.{number}"'
        return word

    return _PRIVATE.sub(changed, text)


def merged(modules: Sequence[Module]) -> Module:
    """One module, in which a definition goes before any declaration."""
    if len(modules) == 1:
        return modules[0]
    functions = sorted((f for module in modules for f in module.functions.values()), key=lambda f: f.body is not None)
    variables = [pair for module in modules for pair in module.variables.items()]
    return Module(
        {function.name: function for function in functions},
        dict(sorted(variables, key=lambda pair: not pair[1].startswith("external"))),
        [line for module in modules for line in module.types],
        {number: node for module in modules for number, node in module.metadata.items()},
        [unit for module in modules for unit in module.units],
    )


def split(text: str) -> tuple[list[str], str]:
    """The entries of a list whose `(` came just before, and what follows its `)`."""
    found, depth, start = [], 0, 0
    for token in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        if depth == 0 and token[0] in ",)":
            found.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] == ")":
                break
        else:
            depth += (token[0] in "([{<") - (token[0] in ")]}>")
    return [entry for entry in found if entry], text[start:]


def unescaped(text: str) -> bytes:
    """The bytes of a string's contents."""
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode()), text.encode())


def uses(text: str) -> Iterable[str]:
    return dict.fromkeys(name for name in (GLOBAL if 'c"' in text else _USE).findall(text) if name)


def rename(text: str, replacements: Mapping[str, str]) -> str:
    """Replaces uses of globals. A replacement is a whole operand, `@` and all."""
    pattern = GLOBAL if 'c"' in text else _USE
    return pattern.sub(lambda match: replacements.get(match[1], match[0]), text) if replacements else text
