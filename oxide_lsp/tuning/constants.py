"""Find the named constants of a project, and give them other values in copies of its texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from oxide_analyzers.syntax import cpp, nodes
from oxide_analyzers.syntax.parse import Parsed
from oxide_analyzers.text import Source
from oxide_lsp.workspace.project import Project

_CPP_MACRO = re.compile(
    rb"^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)[ \t]+(?P<value>[^\s\\][^\r\n\\]*?)[ \t]*(?://|/\*|\r?$)", re.MULTILINE
)
_CPP_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CPP_CONSTANT = re.compile(rb"\b(?:constexpr|const)\s+(?:[\w:]+\s+)+(?P<name>\w+)\s*=\s*(?P<value>[^;,{}]+);")


@dataclass(frozen=True, slots=True)
class ConstantDefinition:
    """A Rust `const`, or a C++ `#define`, `constexpr` or `const`. The numbers are the offsets of its value."""

    name: str
    source: Source
    start: int
    end: int

    @property
    def value(self) -> str:
        return " ".join(self.source.text(self.start, self.end).split())


def definitions_in(project: Project, kernel_file: str) -> list[ConstantDefinition]:
    """Those that can bear on a kernel of that file, or on its launch."""
    definitions: list[ConstantDefinition] = []
    if unit := project.cuda.get(kernel_file):
        for source in unit.question.sources.values():
            definitions += cpp_definitions(source)
    files = {path: parsed for crate in project.program.crates for path, parsed in crate.files.items()}
    for path, parsed in files.items():
        is_rust_file = parsed.original is None and path in project.program.sources
        if is_rust_file:
            definitions += rust_definitions(parsed)
    return definitions


def rust_definitions(parsed: Parsed) -> Iterator[ConstantDefinition]:
    for node in nodes.descendants(parsed.tree.root_node):
        if node.type != "const_item" or node.has_error:
            continue
        value = node.child_by_field_name("value")
        name = nodes.declared_name(node)
        if value is not None and name != "_":
            yield ConstantDefinition(name, parsed.source, value.start_byte, value.end_byte)


def cpp_definitions(source: Source) -> Iterator[ConstantDefinition]:
    in_comments = [match.span() for match in _CPP_COMMENT.finditer(source.data)]
    for match in (*_CPP_MACRO.finditer(source.data), *_CPP_CONSTANT.finditer(cpp.code_of(source))):
        if not any(start < match.start("name") < end for start, end in in_comments):
            yield ConstantDefinition(match["name"].decode(), source, *match.span("value"))


def with_values(definitions: Iterable[ConstantDefinition], values: Mapping[str, str]) -> dict[str, Source]:
    """The texts that change, by their paths.

    Every constant of a name changes, so that the host's copy of a kernel's constant goes along. No line moves.
    """
    by_source = defaultdict(list)
    for definition in definitions:
        if definition.name in values:
            by_source[definition.source].append(definition)
    return {source.path: _edited(source, changed, values) for source, changed in by_source.items()}


def _edited(source: Source, definitions: Sequence[ConstantDefinition], values: Mapping[str, str]) -> Source:
    pieces = []
    position = 0
    for definition in sorted(definitions, key=lambda definition: definition.start):
        if definition.start < position:  # it is inside the value of one that was replaced
            continue
        line_breaks = b"\n" * source.data.count(b"\n", definition.start, definition.end)
        pieces += [source.data[position : definition.start], values[definition.name].encode(), line_breaks]
        position = definition.end
    return Source(source.path, b"".join([*pieces, source.data[position:]]))


def reached_from(code: bytes, definitions: Sequence[ConstantDefinition]) -> list[ConstantDefinition]:
    """Those that some code names, those that their values name, and so on."""
    words = set(nodes.WORD.findall(code))
    while True:
        reached = [definition for definition in definitions if definition.name.encode() in words]
        new_words = {word for definition in reached for word in nodes.WORD.findall(definition.value.encode())} - words
        if not new_words:
            return reached
        words |= new_words
