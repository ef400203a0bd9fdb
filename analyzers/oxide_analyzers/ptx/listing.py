"""PTX as lines of text: where each comes from, and how modules are cut up and joined.

All of this works on text that need not parse, because inline PTX can be anything.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.symbols import demangle
from oxide_analyzers.ptx.syntax import PtxModule

_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+(".*)', re.MULTILINE)
_VERSION = re.compile(r"^\.version (\S+)", re.MULTILINE)
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PROTOTYPE = re.compile(r"^(?:\.\w+ )?\.func\s*(?:\([^)]*\)\s*)?([\w$]+)[^{;]*;", re.MULTILINE)
_NOISE = re.compile(r"\s*(?:\.file\s|\$L__(?:tmp|func_begin|func_end)\d+:|//|$)")
_DEBUG_LABEL_USE = re.compile(r"\$L__tmp\d+\b(?!:)")
_SECTION = re.compile(r"\.section\s[^{]*\{[^}]*\}")
_STRING_OR_COMMENT = re.compile(r'("[^"]*")|\s*//.*')
_EXTERNAL_FUNCTION = re.compile(r"^\.extern\s+\.func\s*(?:\([^)]*\)\s*)?([\w$]+)", re.MULTILINE)
_PRIVATE_NAME = re.compile(
    r"^\.(?:func\s*(?:\([^)]*\)\s*)?|(?:global|const|shared)\s[^=;\n]*?)([\w$]+)\s*[\[(=;]", re.MULTILINE
)
_MODULE_HEADER = (".version", ".target", ".address_size")
_REMOVED_LINE = "//"

FileLine = tuple[int, int]
"""The number of a file and a line of it from 1, as `.loc` gives them."""


@dataclass(frozen=True, slots=True)
class PtxListing:
    text: str
    places: tuple[tuple[FileLine, ...], ...]
    """For each line of `text`: where it is from, and then the calls that it was inlined at."""


def _listing(lines: Sequence[str], places: Sequence[tuple[FileLine, ...]]) -> PtxListing:
    return PtxListing("".join(f"{line}\n" for line in lines), tuple(places))


def files(ptx: str) -> dict[int, str]:
    """The path of each file of the line tables, by its number."""
    paths = {}
    for number, strings in _FILE.findall(ptx):
        escaped = posixpath.join(*re.findall(_STRING, strings))
        path = re.sub(rb"\\([0-7]{3}|.)", _unescaped, escaped.encode())
        paths[int(number)] = path.decode(errors="replace")
    return paths


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if escape[1].isdigit() else escape[1]


class _InlineStack:
    """Follows `.loc` directives. Each names only its direct caller, whose own callers an earlier one gave."""

    def __init__(self) -> None:
        self.current: tuple[FileLine, ...] = ()
        self._stack_at: dict[tuple[str, ...], tuple[FileLine, ...]] = {}

    def follow(self, loc: re.Match[str]) -> None:
        position = loc.group(1, 2, 3)
        call = loc.group(4, 5, 6)
        callers: tuple[FileLine, ...] = ()
        if call[0]:
            callers = self._stack_at.get(call, ((int(call[0]), int(call[1])),))
        self.current = self._stack_at[position] = ((int(position[0]), int(position[1])), *callers)


def without_line_tables(ptx: str) -> PtxListing:
    """PTX as a person wants to read it, with what its `.loc` directives said kept aside."""
    code = _SECTION.sub("", ptx)
    needed_labels = {f"{label}:" for label in _DEBUG_LABEL_USE.findall(code)}
    stack = _InlineStack()
    lines: list[str] = []
    places: list[tuple[FileLine, ...]] = []
    for line in code.splitlines():
        if loc := _LOC.match(line):
            stack.follow(loc)
            continue
        if _NOISE.match(line) and line.strip() not in needed_labels:
            continue
        line = _STRING_OR_COMMENT.sub(r"\1", line).rstrip().replace(", debug", "")
        if lines and line.startswith((".visible", ".func")):
            lines.append("")
            places.append(())
        is_instruction = line[0] in " \t" and not line.lstrip().startswith(".")
        lines.append(line)
        places.append(stack.current if is_instruction else ())
        if line == "}":
            stack.current = ()
    return _listing(lines, places)


def only(listing: PtxListing, module: PtxModule, entry: str) -> PtxListing:
    """A module cut down to one entry and what that uses. `module` is the parsed listing."""
    lines = listing.text.splitlines()
    definitions = {name: variable.lines for name, variable in module.variables.items()}
    definitions |= {name: function.lines for name, function in module.functions.items()}
    used = _reachable(entry, definitions, lines)
    dropped: set[int] = set()
    for name in definitions.keys() - used:
        dropped.update(definitions[name])
    # A function that is called before its definition is declared too.
    for prototype in _PROTOTYPE.finditer(listing.text):
        if prototype[1] not in used:
            first = listing.text.count("\n", 0, prototype.start())
            dropped.update(range(first, first + prototype[0].count("\n") + 1))
    dropped |= {index for index, line in enumerate(lines) if not line and index + 1 in dropped}
    kept = [index for index in range(len(lines)) if index not in dropped]
    return _listing([lines[index] for index in kept], [listing.places[index] for index in kept])


def _reachable(entry: str, definitions: dict[str, range], lines: Sequence[str]) -> set[str]:
    """The entry, the definitions that it mentions, those that they mention, and so on."""
    reached = {entry}
    waiting = [entry]
    while waiting:
        definition = definitions[waiting.pop()]
        mentioned = parser.names_in("\n".join(lines[definition.start : definition.stop]))
        new_names = (definitions.keys() & mentioned) - reached
        reached |= new_names
        waiting += new_names
    return reached


def readable(ptx: str) -> str:
    """With the mangled names of the module's private functions as their Rust paths."""
    short_names: dict[str, str] = {}
    for symbol in dict.fromkeys(_PRIVATE_NAME.findall(ptx)):
        path = demangle(symbol).path
        if path == symbol:
            continue
        name = "__".join(re.sub(r"\W", "", segment, flags=re.ASCII) for segment in path.split("::")[-2:])
        is_taken = name in short_names.values() or name in ptx
        short_names[symbol] = f"{name}${len(short_names)}" if is_taken else name
    if not short_names:
        return ptx
    longest_first = "|".join(map(re.escape, sorted(short_names, reverse=True)))
    return re.sub(longest_first, lambda symbol: short_names[symbol[0]], ptx)


def version(ptx: str) -> str:
    directive = _VERSION.search(ptx)
    return directive[1] if directive else ""


def retargeted(ptx: str, arch: str, oldest_version: str) -> str:
    """For another architecture, and at least that version of PTX."""
    ptx = _VERSION.sub(f".version {max(version(ptx), oldest_version)}", ptx, count=1)
    return re.sub(r"(?m)^\.target \w+", f".target {arch}", ptx, count=1)


def located(ptx: str, places: Sequence[FileLine | None], paths: Sequence[str]) -> str:
    """With line tables that give each line its place. Files count from 1, and their paths must need no escapes."""
    lines = []
    for line, place in zip(ptx.splitlines(), places, strict=True):
        is_whole_instruction = re.match(r"\s*[@a-z]", line) and line.endswith(";") and "(" not in line
        if place and is_whole_instruction:
            file_number, line_number = place
            lines.append(f".loc {file_number} {line_number} 0")
        lines.append(line)
    lines += [f'.file {number} "{path}"' for number, path in enumerate(paths, start=1)]
    return "\n".join(lines) + "\n"


def self_located(ptx: str, origins: Sequence[object]) -> str:
    """Says that each instruction with an origin comes from its own line, so that NVIDIA's tools name that line."""
    places = [(1, number) if origin else None for number, origin in enumerate(origins, start=1)]
    return located(ptx, places, ["kernel.ptx"])


def external_functions(ptx: str) -> list[str]:
    return list(dict.fromkeys(_EXTERNAL_FUNCTION.findall(ptx)))


def with_directives(listing: PtxListing, directives: Sequence[str]) -> PtxListing:
    """Adds performance directives, such as `.maxntid`, to the module's one entry."""
    text = listing.text
    body_start = text.index("\n{", text.index(".entry")) + 1
    added = "".join(f"{directive}\n" for directive in directives)
    places = listing.places
    if places:
        body_line = text.count("\n", 0, body_start)
        places = places[:body_line] + ((),) * len(directives) + places[body_line:]
    return PtxListing(text[:body_start] + added + text[body_start:], places)


def joined(modules: Sequence[str]) -> list[tuple[str, int, int]]:
    """The lines of one module with the entries of several, each with its module's index and its own there."""
    newest_version = max(map(version, modules), default="")
    lines: list[tuple[str, int, int]] = []
    private_names: set[str] = set()
    declared: set[str] = set()
    for module_index, module in enumerate(modules):
        names = set(_PRIVATE_NAME.findall(module))
        for name in names & private_names:
            module = re.sub(rf"(?<![\w$]){re.escape(name)}(?=_param_\d|[^\w$])", f"{name}_{module_index}", module)
        private_names |= names
        module = _VERSION.sub(f".version {newest_version}", module)
        for line_index, line in enumerate(_without_repeated_prototypes(module, declared).splitlines()):
            if line == _REMOVED_LINE or (_may_appear_once(line) and line in declared):
                continue
            lines.append((line, module_index, line_index))
            if _may_appear_once(line):
                declared.add(line)
    return lines


def _may_appear_once(line: str) -> bool:
    is_public_declaration = line.startswith((".visible", ".extern")) and line.endswith(";")
    return is_public_declaration or line.startswith(_MODULE_HEADER)


def _without_repeated_prototypes(module: str, declared: set[str]) -> str:
    """A function of the driver's may be declared only once. Its name is added to `declared`."""

    def once(prototype: re.Match[str]) -> str:
        is_repeated = prototype[0].startswith(".extern") and prototype[1] in declared
        declared.add(prototype[1])
        return "\n".join([_REMOVED_LINE] * len(prototype[0].splitlines())) if is_repeated else prototype[0]

    return _PROTOTYPE.sub(once, module)
