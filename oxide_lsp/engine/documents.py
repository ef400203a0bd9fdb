"""PTX and SASS as documents to read, with the source line behind each of their lines."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.engine import figures
from oxide_lsp.workspace.project import Project

_SASS_LINE = re.compile(r'\s*//## File "[^"]*", line (\d+)')
_SASS_KEPT = re.compile(r"\s*/\*[0-9a-f]{4,}\*/|[.$]?[\w$.]+:$")

Row = tuple[str, tuple[Line, ...]]


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    origins: tuple[tuple[Line, ...], ...]
    """For each line, the source lines that it comes from, innermost first."""

    def lines_of(self, line: Line) -> list[int]:
        return [number for number, origin in enumerate(self.origins) if line in origin]


def of(remarks: Iterable[str], rows: Iterable[Row] = (), project: Project | None = None) -> Document:
    """With a project, each run of rows comes under its source line."""
    made: list[Row] = [(_comment(remark), ()) for remark in remarks]
    last = None
    for text, origin in rows:
        if project is not None and origin and origin[0] != last:
            last = path, line = origin[0]
            code = project.program.sources[path].line(line).strip()[:100]
            made.append(("\t" + _comment(f"{posixpath.basename(path)}:{line + 1}: {code}"), origin))
        made.append((text, origin))
    return Document("".join(f"{text}\n" for text, _ in made), tuple(origin for _, origin in made))


def heading(entries: Sequence[Entry]) -> list[str]:
    return [
        *dict.fromkeys(e.compiler for e in entries),
        *(f"{e.signature.entry}: {figures.facts(e, [])}" for e in entries),
    ]


def ptx_rows(entries: Sequence[Entry]) -> list[Row]:
    """One module with all these entries, for the architecture of the most demanding."""
    arch = max((entry.arch for entry in entries), key=lambda name: (architecture.number(name), name), default="")
    modules = [listing.retargeted(entry.ptx, arch, "") for entry in entries]
    return [(text, entries[number].origins[line]) for text, number, line in listing.joined(modules)]


async def sass_rows(entry: Entry, timeout: float) -> list[Row]:
    marked = listing.self_located(entry.ptx, entry.origins)
    cubin, _ = await nvidia.assemble(marked, entry.arch, ["-lineinfo"], timeout)
    rows: list[Row] = []
    origin: tuple[Line, ...] = ()
    for text in (await nvidia.disassemble(cubin, timeout)).splitlines():
        if place := _SASS_LINE.match(text):
            origin = entry.origins[int(place[1]) - 1] if 0 < int(place[1]) <= len(entry.origins) else ()
        elif _SASS_KEPT.match(text):
            rows.append((text.rstrip(), () if text.endswith(":") else origin))
    return rows


def _comment(text: str) -> str:
    """ptxas takes only ASCII, in comments too."""
    plain = " ".join(text.replace(" ·", ",").replace("→", "->").split())
    return f"// {plain.encode('ascii', 'backslashreplace').decode()}"
