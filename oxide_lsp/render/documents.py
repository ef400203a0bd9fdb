"""PTX and SASS as documents to read, with the source line behind each of their lines."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oxide_analyzers.ptx import architecture, listing
from oxide_lsp.compile import nvidia
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.render import figures
from oxide_lsp.workspace.project import Project

_SASS_LINE = re.compile(r'\s*//## File "[^"]*", line (\d+)')
_SASS_KEPT = re.compile(r"\s*/\*[0-9a-f]{4,}\*/|[.$]?[\w$.]+:$")

OUT_OF_DATE = "OUT OF DATE"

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
    all_rows: list[Row] = [(_comment(remark), ()) for remark in remarks]
    last_line = None
    for text, origin in rows:
        if project is not None and origin and origin[0] != last_line:
            last_line = origin[0]
            all_rows.append((_source_comment(project, last_line), origin))
        all_rows.append((text, origin))
    return Document("".join(f"{text}\n" for text, _ in all_rows), tuple(origin for _, origin in all_rows))


def outdated(document: Document, reason: str) -> Document:
    """The document under a mark. Its lines no longer match the source's, so it has no origins."""
    text = of([f"{OUT_OF_DATE}: {reason}"]).text + document.text
    return Document(text, ((),) * text.count("\n"))


def _source_comment(project: Project, line: Line) -> str:
    path, number = line
    code = project.program.sources[path].line(number).strip()[:100]
    return "\t" + _comment(f"{posixpath.basename(path)}:{number + 1}: {code}")


def heading(entries: Sequence[Entry]) -> list[str]:
    compilers = dict.fromkeys(entry.compiler for entry in entries)
    return [*compilers, *(f"{entry.signature.entry}: {figures.facts(entry, [])}" for entry in entries)]


def ptx_rows(entries: Sequence[Entry]) -> list[Row]:
    """One module with all these entries, for the architecture of the most demanding."""
    arch = max((entry.arch for entry in entries), key=lambda name: (architecture.number(name), name), default="")
    modules = [listing.retargeted(entry.ptx, arch, "") for entry in entries]
    return [(text, entries[number].origins[line]) for text, number, line in listing.joined(modules)]


async def sass_rows(entry: Entry, timeout: float) -> list[Row]:
    """Its machine code. ptxas gets PTX whose line table names its own lines, so each instruction leads back."""
    marked = listing.self_located(entry.ptx, entry.origins)
    cubin, _ = await nvidia.assemble(marked, entry.arch, ["-lineinfo"], timeout)
    rows: list[Row] = []
    origin: tuple[Line, ...] = ()
    for text in (await nvidia.disassemble(cubin, timeout)).splitlines():
        if marker := _SASS_LINE.match(text):
            ptx_line = int(marker[1]) - 1
            origin = entry.origins[ptx_line] if 0 <= ptx_line < len(entry.origins) else ()
        elif _SASS_KEPT.match(text):
            is_label = text.endswith(":")
            rows.append((text.rstrip(), () if is_label else origin))
    return rows


def _comment(text: str) -> str:
    """ptxas takes only ASCII, in comments too."""
    plain = " ".join(text.replace(" ·", ",").replace("→", "->").split())
    return f"// {plain.encode('ascii', 'backslashreplace').decode()}"
