"""Diagnostics as annotated source, in the style of rustc."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.text import Source, Span

# ANSI styles.
_BOLD = "1"
_FRAME = "1;34"
_STYLES = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.INFO: "1;36", Severity.HINT: "1;36"}

_MOST_RELATED = 10
_WIDTH = 160


def shown_path(path: str) -> str:
    """Relative to the current folder, if it lies in that."""
    return str(Path(path.removeprefix(f"{Path.cwd().as_posix()}/")))


def line_and_column(source: Source, offset: int) -> tuple[int, int]:
    """Both count from 1, and the column counts characters."""
    return source.line_of(offset) + 1, len(source.before(offset)) + 1


def location(sources: Mapping[str, Source], span: Span) -> str:
    """Such as `src/main.rs:11:5`."""
    line, column = line_and_column(sources[span.path], span.start)
    return f"{shown_path(span.path)}:{line}:{column}"


def annotated(diagnostic: Diagnostic, sources: Mapping[str, Source], has_colour: bool) -> str:
    spans = [diagnostic.span, *(related.span for related in diagnostic.related)]
    last_line = max(sources[span.path].line_of(span.start) + 1 for span in spans)
    page = _Page(sources, has_colour, margin=len(str(last_line)))

    style = _STYLES[diagnostic.severity]
    headline, *notes = diagnostic.message.split("\n")
    kind = page.styled(style, f"{diagnostic.severity}[{diagnostic.code}]")
    lines = [f"{kind}: {page.styled(_BOLD, _printable(headline))}"]
    lines += page.excerpt(diagnostic.span, arrow="-->", mark="^", style=style, label="")
    for related in diagnostic.related[:_MOST_RELATED]:
        lines += page.excerpt(related.span, arrow=":::", mark="-", style=_FRAME, label=_printable(related.message))
    if len(diagnostic.related) > _MOST_RELATED:
        notes.append(f"and {len(diagnostic.related) - _MOST_RELATED} more places, which `--format json` lists")
    lines += [f"{page.gutter(rule='=')} {_printable(note)}" for note in notes]
    return "\n".join(lines) + "\n"


@dataclass(frozen=True, slots=True)
class _Page:
    sources: Mapping[str, Source]
    has_colour: bool
    margin: int
    """The width of the line numbers."""

    def styled(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.has_colour else text

    def gutter(self, number: str = "", rule: str = "|") -> str:
        return self.styled(_FRAME, f"{number:>{self.margin}} {rule}")

    def excerpt(self, span: Span, arrow: str, mark: str, style: str, label: str) -> list[str]:
        """The first line of a span, with marks under it. Of a very long line, only the part around the span."""
        source = self.sources[span.path]
        line_index = source.line_of(span.start)
        before = source.before(span.start)
        skipped = len(before) - _WIDTH // 2 if len(before) > _WIDTH else 0
        before = before[skipped:]
        line = source.line(line_index)[skipped : skipped + 2 * _WIDTH]
        marked = source.data[span.start : span.end].decode(errors="ignore")[: len(line) - len(before)]
        marks = mark * max(1, _width(marked))
        underline = " " * _width(before) + self.styled(style, f"{marks} {label}".rstrip())
        return [
            f"{' ' * self.margin}{self.styled(_FRAME, arrow)} {location(self.sources, span)}",
            self.gutter(),
            f"{self.gutter(str(line_index + 1))} {_printable(line)}".rstrip(),
            f"{self.gutter()} {underline}",
        ]


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "�" for character in text.replace("\t", "    "))


def _width(text: str) -> int:
    """How many columns of a terminal text takes."""
    return sum(map(_character_width, _printable(text)))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
