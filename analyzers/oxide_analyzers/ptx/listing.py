"""PTX as lines of text: where each comes from, and how modules are cut up and joined."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.ptx import parser
from oxide_analyzers.ptx.parser import Module
from oxide_analyzers.ptx.symbols import demangle

_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+(".*)', re.MULTILINE)
_VERSION = re.compile(r"^\.version (\S+)", re.MULTILINE)
_GONE = "//"
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PROTOTYPE = re.compile(r"^(?:\.\w+ )?\.func\s*(?:\([^)]*\)\s*)?([\w$]+)[^{;]*;", re.MULTILINE)
_NOISE = re.compile(r"\s*(?:\.file\s|\$L__(?:tmp|func_begin|func_end)\d+:|//|$)")
_DEBUG_TARGET = re.compile(r"\bbra\S*\s+(\$L__tmp\d+)")
_SECTION = re.compile(r"\.section\s[^{]*\{[^}]*\}")
_REMARK = re.compile(r'("[^"]*")|\s*//.*')
_HEADER = (".version", ".target", ".address_size")
_EXTERNAL = re.compile(r"^\.extern\s+\.func\s*(?:\([^)]*\)\s*)?([\w$]+)", re.MULTILINE)
_PRIVATE = re.compile(
    r"^\.(?:func\s*(?:\([^)]*\)\s*)?|(?:global|const|shared)\s[^=;\n]*?)([\w$]+)\s*[\[(=;]", re.MULTILINE
)


Place = tuple[int, int]
"""The number of a file and a line of it from 1, as `.loc` gives them."""


@dataclass(frozen=True, slots=True)
class Listing:
    text: str
    places: tuple[tuple[Place, ...], ...]
    """For each line of `text`: where it is from, and then the calls that it was inlined at."""


def files(ptx: str) -> dict[int, str]:
    def unescaped(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if match[1].isdigit() else match[1]

    named = ((int(number), posixpath.join(*re.findall(_STRING, rest))) for number, rest in _FILE.findall(ptx))
    return {n: re.sub(rb"\\([0-7]{3}|.)", unescaped, path.encode()).decode(errors="replace") for n, path in named}


def without_line_tables(ptx: str) -> Listing:
    """PTX as a person wants to read it, with what its `.loc` directives said kept aside."""
    kept: list[tuple[str, tuple[Place, ...]]] = []
    chains: dict[tuple[str, ...], tuple[Place, ...]] = {}
    current: tuple[Place, ...] = ()
    targets = {f"{label}:" for label in _DEBUG_TARGET.findall(ptx)}
    for line in _SECTION.sub("", ptx).splitlines():
        if match := _LOC.match(line):
            here, call = match.group(1, 2, 3), match.group(4, 5, 6)
            outer = chains.get(call, ((int(call[0]), int(call[1])),)) if call[0] else ()
            current = chains[here] = ((int(here[0]), int(here[1])), *outer)
        elif not _NOISE.match(line) or line.strip() in targets:
            line = _REMARK.sub(r"\1", line).rstrip().replace(", debug", "")
            is_instruction = line[0] in " \t" and not line.lstrip().startswith(".")
            if line.startswith((".visible", ".func")) and kept:
                kept.append(("", ()))
            kept.append((line, current if is_instruction else ()))
            current = () if line == "}" else current
    return Listing("".join(f"{line}\n" for line, _ in kept), tuple(places for _, places in kept))


def only(listing: Listing, module: Module, entry: str) -> Listing:
    """A module cut down to one entry and what that uses. `module` is the parsed listing."""
    rows, used = listing.text.splitlines(), [entry]
    defined = {name: one.lines for some in (module.variables, module.functions) for name, one in some.items()}
    for name in used:
        words = dict.fromkeys(word for line in defined[name] for word in parser.names_in(rows[line]))
        used += [word for word in words if word in defined and word not in used]
    dropped = {line for name, lines in defined.items() if name not in used for line in lines}
    # A function that is called before its definition is declared too.
    for match in _PROTOTYPE.finditer(listing.text):
        if match[1] not in used:
            first = listing.text.count("\n", 0, match.start())
            dropped.update(range(first, first + match[0].count("\n") + 1))
    kept = [line for line in range(len(rows)) if line not in dropped and (rows[line] or line + 1 not in dropped)]
    return Listing("".join(f"{rows[line]}\n" for line in kept), tuple(listing.places[line] for line in kept))


def readable(ptx: str) -> str:
    """With the mangled names of the module's private functions as their Rust paths."""
    names: dict[str, str] = {}
    for symbol in dict.fromkeys(_PRIVATE.findall(ptx)):
        if symbol.startswith("_R") and (path := demangle(symbol).path) != symbol:
            stem = "__".join(re.sub(r"\W", "", word, flags=re.ASCII) for word in path.split("::")[-2:])
            names[symbol] = f"{stem}${len(names)}" if stem in names.values() or stem in ptx else stem
    return re.sub("|".join(map(re.escape, sorted(names, reverse=True))), lambda m: names[m[0]], ptx) if names else ptx


def version(ptx: str) -> str:
    found = _VERSION.search(ptx)
    return found[1] if found else ""


def retargeted(ptx: str, arch: str, least: str) -> str:
    """For another architecture, and at least that version of PTX."""
    ptx = _VERSION.sub(f".version {max(version(ptx), least)}", ptx, count=1)
    return re.sub(r"(?m)^\.target \w+", f".target {arch}", ptx, count=1)


def self_located(ptx: str, origins: Sequence[object]) -> str:
    """Says that each instruction with an origin comes from its own line, so that NVIDIA's tools name that line."""
    marked = [
        f".loc 1 {number + 1} 0\n{text}"
        if origin and re.match(r"\s*[@a-z]", text) and text.endswith(";") and "(" not in text
        else text
        for number, (text, origin) in enumerate(zip(ptx.splitlines(), origins, strict=True))
    ]
    return "\n".join([*marked, '.file 1 "kernel.ptx"\n'])


def external_functions(ptx: str) -> list[str]:
    return list(dict.fromkeys(_EXTERNAL.findall(ptx)))


def with_directives(listing: Listing, directives: Sequence[str]) -> Listing:
    """Adds performance directives, such as `.maxntid`, to the module's one entry."""
    text = listing.text
    body = text.index("\n{", text.index(".entry")) + 1
    line = text.count("\n", 0, body)
    places = listing.places[:line] + ((),) * len(directives) + listing.places[line:] if listing.places else ()
    return Listing(text[:body] + "".join(f"{directive}\n" for directive in directives) + text[body:], places)


def joined(modules: Sequence[str]) -> list[tuple[str, int, int]]:
    """The lines of one module with the entries of several, each with its module's number and its own there."""
    newest = max(modules, key=version, default="")
    parts: list[tuple[str, int, int]] = []
    private: set[str] = set()
    declared: set[str] = set()
    for number, module in enumerate(modules):
        own = set(_PRIVATE.findall(module))
        for name in own & private:
            module = re.sub(rf"(?<![\w$]){re.escape(name)}(?=_param_\d|[^\w$])", f"{name}_{number}", module)
        private |= own
        module = _without_repeats(_VERSION.sub(f".version {version(newest)}", module), declared)
        for index, line in enumerate(module.splitlines()):
            is_shared = line.startswith(_HEADER) or (line.startswith((".visible", ".extern")) and line.endswith(";"))
            if line != _GONE and not (is_shared and line in declared):
                parts.append((line, number, index))
            if is_shared:
                declared.add(line)
    return parts


def _without_repeats(module: str, declared: set[str]) -> str:
    """A function of the driver's may be declared only once."""

    def once(match: re.Match[str]) -> str:
        is_repeat = match[0].startswith(".extern") and match[1] in declared
        declared.add(match[1])
        return "\n".join([_GONE] * len(match[0].splitlines())) if is_repeat else match[0]

    return _PROTOTYPE.sub(once, module)
