"""PTX as lines of text: where each comes from, and how modules are cut up and joined."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LOC = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_NOISE = re.compile(r"\s*(?:\.file\s|\$L__(?:tmp|func_begin|func_end)\d+:|//|$)")
_SECTION = re.compile(r"\.section\s[^{]*\{[^}]*\}")
_REMARK = re.compile(r"\s*//.*")
_HEADER = (".version", ".target", ".address_size")
_EXTERNAL = re.compile(r"^\.extern\s+\.func\s*(?:\([^)]*\)\s*)?([\w$]+)", re.MULTILINE)
_PRIVATE = re.compile(
    r"^\.(?:func\s*(?:\([^)]*\)\s*)?|(?:global|const|shared)\s[^=;\n]*?)([\w$]+)\s*[\[(=;]", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Listing:
    text: str
    lines: tuple[int, ...]
    """For each line of `text`, the source line that `.loc` gave it, or 0."""


def without_line_tables(ptx: str) -> Listing:
    """PTX as a person wants to read it, with what its `.loc` directives said kept aside."""
    kept: list[tuple[str, int]] = []
    current = 0
    for line in _SECTION.sub("", ptx).splitlines():
        if match := _LOC.match(line):
            current = int(match[1])
        elif not _NOISE.match(line):
            line = _REMARK.sub("", line).rstrip().replace(", debug", "")
            is_instruction = line[0] in " \t" and not line.lstrip().startswith(".")
            if line.startswith((".visible", ".func")) and kept:
                kept.append(("", 0))
            kept.append((line, current if is_instruction else 0))
            current = 0 if line == "}" else current
    return Listing("".join(f"{line}\n" for line, _ in kept), tuple(number for _, number in kept))


def external_functions(ptx: str) -> list[str]:
    return list(dict.fromkeys(_EXTERNAL.findall(ptx)))


def with_directives(listing: Listing, directives: Sequence[str]) -> Listing:
    """Adds performance directives, such as `.maxntid`, to the module's one entry."""
    text = listing.text
    body = text.index("\n{", text.index(".entry")) + 1
    line = text.count("\n", 0, body)
    lines = listing.lines[:line] + (0,) * len(directives) + listing.lines[line:] if listing.lines else ()
    return Listing(text[:body] + "".join(f"{directive}\n" for directive in directives) + text[body:], lines)


def joined(modules: Sequence[str]) -> str:
    """One module with the entries of several that have the same header."""
    parts: list[str] = []
    private: set[str] = set()
    declared: set[str] = set()
    for number, module in enumerate(modules):
        own = set(_PRIVATE.findall(module))
        for name in own & private:
            module = re.sub(rf"(?<![\w$]){re.escape(name)}(?=_param_\d|[^\w$])", f"{name}_{number}", module)
        private |= own
        for line in module.splitlines():
            is_shared = line.startswith(_HEADER) or (line.startswith((".visible", ".extern")) and line.endswith(";"))
            if not (is_shared and line in declared):
                parts.append(line)
            if is_shared:
                declared.add(line)
    return "".join(f"{line}\n" for line in parts)
