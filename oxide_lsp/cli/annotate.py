"""Diagnostics as annotated source, in the style of rustc."""

import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from oxide_analyzers.diagnostics import Diagnostic, Severity
from oxide_analyzers.text import Source, Span

_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.INFO: "1;36", Severity.HINT: "1;36"}
_FRAME = "1;34"
_MOST_RELATED = 10
_WIDTH = 160


def shown_path(path: str) -> str:
    file = Path(path)
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def point(source: Source, offset: int) -> tuple[int, int]:
    """The line and the column in characters, both from 1."""
    return source.line_of(offset) + 1, len(source.before(offset)) + 1


def place(sources: Mapping[str, Source], span: Span) -> str:
    line, column = point(sources[span.path], span.start)
    return f"{shown_path(span.path)}:{line}:{column}"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "�" for c in text.replace("\t", "    "))


def _columns(text: str) -> int:
    """How wide text is on a terminal."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in _printable(text)
    )


def annotated(diagnostic: Diagnostic, sources: Mapping[str, Source], colour: bool) -> str:
    def paint(code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if colour else text

    spans = [diagnostic.span, *(related.span for related in diagnostic.related)]
    margin = " " * max(len(str(sources[span.path].line_of(span.start) + 1)) for span in spans)

    def excerpt(span: Span, arrow: str, mark: str, code: str, label: str) -> Iterator[str]:
        source = sources[span.path]
        number, before = source.line_of(span.start), source.before(span.start)
        skipped = max(0, len(before) - _WIDTH // 2) if len(before) > _WIDTH else 0
        line, before = source.line(number)[skipped : skipped + 2 * _WIDTH], before[skipped:]
        marked = source.data[span.start : span.end].decode(errors="ignore")[: len(line) - len(before)]
        marks = mark * max(1, _columns(marked))
        yield f"{margin}{paint(_FRAME, arrow)} {place(sources, span)}"
        yield paint(_FRAME, f"{margin} |")
        yield f"{paint(_FRAME, f'{number + 1:>{len(margin)}} |')} {_printable(line)}".rstrip()
        yield f"{paint(_FRAME, f'{margin} |')} {' ' * _columns(before)}{paint(code, f'{marks} {label}'.rstrip())}"

    code = _COLOURS[diagnostic.severity]
    headline, *notes = diagnostic.message.split("\n")
    lines = [f"{paint(code, f'{diagnostic.severity}[{diagnostic.code}]')}: {paint('1', _printable(headline))}"]
    lines += excerpt(diagnostic.span, "-->", "^", code, "")
    for related in diagnostic.related[:_MOST_RELATED]:
        lines += excerpt(related.span, ":::", "-", _FRAME, _printable(related.message))
    if len(diagnostic.related) > _MOST_RELATED:
        notes.append(f"and {len(diagnostic.related) - _MOST_RELATED} more places, which `--format json` lists")
    lines += [f"{paint(_FRAME, f'{margin} =')} {_printable(note)}" for note in notes]
    return "\n".join(lines) + "\n"
