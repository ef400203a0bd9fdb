"""An LLVM module as text, split into its definitions.

Only the outline is parsed. Instructions stay text, so IR from an LLVM newer than we know passes through.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from oxide_lsp.errors import ToolError

NAME = r'(?:[-\w$.]+|"[^"\n]*")'

LOCAL_VALUE = re.compile(rf"%{NAME}")
FIELD_ADDRESS = re.compile(rf"^  (%{NAME}) = getelementptr [\w ]*i8, ptr (%{NAME}), i64 (\d+)", re.MULTILINE)
"""An address, its base and its constant offset."""
CONSTANT_BYTES = re.compile(
    rf"^(?P<symbol>@{NAME}) = private (?:unnamed_addr )?constant (?=(?:<\{{ )?\[(?P<size>\d+) x i8\] [^,])",
    re.MULTILINE,
)
ALLOCA = re.compile(rf"^  (?P<result>%{NAME}) = alloca (?P<type>.*), align (?P<align>\d+).*", re.MULTILINE)

_USE = re.compile(rf"@({NAME})")
# A string constant matches without the group, so that an `@` in its text is not taken for a use.
_USE_OR_STRING = re.compile(rf'c"[^"\n]*"|@({NAME})')

# Each starts with a literal line break, which `re` finds far sooner than it does `^`.
_DEFINE = re.compile(rf"\ndefine ([^@\n]*)@({NAME})\((.*)\{{\n((?:\n|[^}}].*\n)*+)\}}")
_DECLARE = re.compile(rf"\ndeclare ([^@\n]*)@({NAME})\((.*)")
_VARIABLE = re.compile(rf"\n@({NAME}) = (.*)")
_TYPE = re.compile(r"\n(%.* = type .*)")
_ATTRIBUTE_GROUP = re.compile(r"\nattributes #(\d+) = \{(.*)\}")
_METADATA = re.compile(r"\n!(\d+) = (.*)")

_OPTIONAL_CPU_FEATURE = re.compile(r"\+(?:avx|sha|aes|ssse3|sse4|pclmul)")
_MODULE_LOCAL_NAME = re.compile(rf'%{NAME}|"[^"\n]*"|!\d+|@(?:(?:vtable|str)\.)?\d+\b')
_METADATA_NUMBERS_PER_MODULE = 10_000_000
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_ONE_TYPE = r"\{.*\}|<.*>|\[.*\]|\S+"
_FIRST_TYPE = re.compile(_ONE_TYPE)
_LAST_TYPE = re.compile(rf"({_ONE_TYPE}) $")
_TARGET = re.compile(r"^target (?:datalayout|triple) = .*\n", re.MULTILINE)
_SEQUENCE_TYPE = re.compile(r"[\[<](\d+) x (.*)[\]>]")
_SIZES = {"half": 2, "float": 4, "double": 8, "ptr": 8, "i8": 1, "i16": 2, "i32": 4, "i64": 8, "i128": 16}
_LINKAGE = re.compile(r"^(?:(?:private|internal|hidden|dso_local|weak_odr|linkonce_odr|available_externally) )*")


def not_found(expected: str, where: str) -> ToolError:
    """The error for a pattern that all of rustc's IR should match. Going on without it could give wrong PTX."""
    return ToolError(
        f"the preview cannot find {expected} in rustc's LLVM IR ({where[:200]}). "
        "Please report this, and set `compile.rustc` to another rustc meanwhile"
    )


def expect(match: re.Match[str] | None, expected: str, where: str) -> re.Match[str]:
    """The match of a pattern that must not fail."""
    if match is None:
        raise not_found(expected, where)
    return match


@dataclass(frozen=True)
class IrFunction:
    """A definition, or with no body a declaration."""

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
        features = [word for word in self.attributes if word.startswith('"target-features"')]
        return any(_OPTIONAL_CPU_FEATURE.search(word) for word in features)

    @property
    def result(self) -> str:
        """The type that it returns."""
        without_arguments = re.sub(r"\([^()]*\)", "", self.prefix)
        return expect(_LAST_TYPE.search(without_arguments), "a result type", self.name)[1]

    @cached_property
    def _parameters_and_suffix(self) -> tuple[list[str], str]:
        return split(self.rest)

    @property
    def parameters(self) -> list[str]:
        return self._parameters_and_suffix[0]

    @property
    def parameter_types(self) -> list[str]:
        return [expect(_FIRST_TYPE.match(text), "a parameter's type", self.name)[0] for text in self.parameters]

    @property
    def returns_in_memory(self) -> bool:
        return bool(self.parameters) and " sret(" in self.parameters[0]

    @property
    def subprogram(self) -> str | None:
        """The number of its debug information, if it has any."""
        match = re.search(r"!dbg !(\d+)", self._parameters_and_suffix[1])
        return match[1] if match else None


@dataclass(frozen=True)
class IrModule:
    functions: Mapping[str, IrFunction]
    variables: Mapping[str, str]
    """For each global variable, what follows its `=`."""
    types: list[str]
    metadata: Mapping[str, str]
    units: list[str]
    """Its compile units, as references to metadata."""


def parse(text: str, number: int = 0) -> IrModule:
    """Modules that are to be merged need different numbers, which keep their private names apart."""
    if number:
        text = _with_unique_names(text, number)
    code, _, metadata = text.partition("\n!")
    units = re.search(r"llvm\.dbg\.cu = !\{(.*)\}", metadata)
    return IrModule(
        functions=_functions(code),
        variables=dict(_VARIABLE.findall(code)),
        types=_TYPE.findall(code),
        metadata=dict(_METADATA.findall(f"\n!{metadata}")),
        units=[units[1]] if units else [],
    )


def _functions(code: str) -> dict[str, IrFunction]:
    groups = {number: frozenset(words.split()) for number, words in _ATTRIBUTE_GROUP.findall(code)}

    def attributes(name: str, rest: str) -> frozenset[str]:
        group = re.search(r" #(\d+)", rest)
        if group is None:
            return frozenset()
        if group[1] not in groups:
            raise not_found("a function's attributes", name)
        return groups[group[1]]

    functions = {}
    for prefix, name, rest in _DECLARE.findall(code):
        functions[name] = IrFunction(name, prefix, rest, None, attributes(name, rest))
    for prefix, name, rest, body in _DEFINE.findall(code):
        functions[name] = IrFunction(name, prefix, rest, body, attributes(name, rest))
    written = code.count("\ndefine ") + code.count("\ndeclare ")
    if len(functions) != written:
        raise not_found("every function", f"it read {len(functions)} of {written}")
    return functions


def _with_unique_names(text: str, number: int) -> str:
    """Marks the types, metadata and unnamed globals of a module with its number."""
    types = {line.partition(" = type ")[0] for line in _TYPE.findall(text)}

    def renamed(match: re.Match[str]) -> str:
        word = match[0]
        sigil = word[0]
        if sigil == "!":
            return f"!{int(word[1:]) + number * _METADATA_NUMBERS_PER_MODULE}"
        if sigil == "@" or word in types:
            unquoted = word[1:].strip('"')
            return f'{sigil}"{unquoted}.{number}"'
        return word

    return _MODULE_LOCAL_NAME.sub(renamed, text)


def merged(modules: Sequence[IrModule]) -> IrModule:
    """One module, in which a definition wins over any declaration."""
    if len(modules) == 1:
        return modules[0]
    functions = [function for module in modules for function in module.functions.values()]
    functions.sort(key=lambda function: function.body is not None)
    variables = [pair for module in modules for pair in module.variables.items()]
    variables.sort(key=lambda pair: not pair[1].startswith("external"))
    types = [line for module in modules for line in module.types]
    metadata = {number: node for module in modules for number, node in module.metadata.items()}
    units = [unit for module in modules for unit in module.units]
    return IrModule({function.name: function for function in functions}, dict(variables), types, metadata, units)


def split(text: str) -> tuple[list[str], str]:
    """The entries of a list whose `(` came just before, and what follows its `)`."""
    entries = []
    depth = 0
    start = 0
    for match in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        token = match[0]
        if depth == 0 and token in ",)":
            entries.append(text[start : match.start()].strip())
            start = match.end()
            if token == ")":
                break
        elif token in "([{<":
            depth += 1
        elif token in ")]}>":
            depth -= 1
    return [entry for entry in entries if entry], text[start:]


def without_linkage(text: str) -> str:
    """The start of a definition, less the words that say who may see it."""
    return _LINKAGE.sub("", text)


def without_target(module: str) -> str:
    """A module that LLVM printed, less the lines that name its target."""
    return _TARGET.sub("", module)


def sizes_of_constants(module: str) -> dict[str, int]:
    """In bytes, by symbol, of those that hold no address."""
    return {constant["symbol"]: int(constant["size"]) for constant in CONSTANT_BYTES.finditer(module)}


def size_of(llvm_type: str, named_types: Mapping[str, str]) -> int | None:
    """In bytes, or None if we cannot tell. rustc writes the padding of a struct as fields."""
    llvm_type = named_types.get(llvm_type, llvm_type)
    if sequence := _SEQUENCE_TYPE.fullmatch(llvm_type):
        element_size = size_of(sequence[2], named_types)
        return None if element_size is None else int(sequence[1]) * element_size
    if not llvm_type.startswith("{"):
        return _SIZES.get(llvm_type)
    field_types, _ = split(f"{llvm_type[1:-1]})")
    total = 0
    for field_type in field_types:
        field_size = size_of(field_type, named_types)
        if field_size is None:
            return None
        total += field_size
    return total


def unescaped(text: str) -> bytes:
    """The bytes of a string's contents."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())

    return _ESCAPE.sub(byte, text.encode())


def _use_pattern(text: str) -> re.Pattern[str]:
    return _USE_OR_STRING if 'c"' in text else _USE


def uses(text: str) -> Iterable[str]:
    """The globals that some IR names, each once and in order."""
    return dict.fromkeys(name for name in _use_pattern(text).findall(text) if name)


def rename(text: str, replacements: Mapping[str, str]) -> str:
    """Replaces uses of globals. A replacement is a whole operand, `@` and all."""
    if not replacements:
        return text
    return _use_pattern(text).sub(lambda use: replacements.get(use[1], use[0]), text)
