"""Source text and ranges of it. Offsets count UTF-8 bytes, as tree-sitter's and rustc's do."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A range of a real file."""

    path: str
    start: int
    end: int

    def holds(self, path: str, offset: int) -> bool:
        """The end counts, so that a cursor just after a name is on it."""
        return self.path == path and self.start <= offset <= self.end


Piece = tuple[bytes, Span | None]
"""Some text, and where in a real file it comes from."""


@dataclass(frozen=True)
class Source:
    """One version of one file. `path` is absolute, with forward slashes."""

    path: str
    data: bytes

    @cached_property
    def line_starts(self) -> list[int]:
        # The extra byte gives a last line to a text that ends in a line break, or is empty.
        lines = (self.data + b"\0").splitlines(keepends=True)
        return list(itertools.accumulate(map(len, lines[:-1]), initial=0))

    def line_of(self, offset: int) -> int:
        """The line that holds `offset`, from 0."""
        return bisect_right(self.line_starts, offset) - 1

    def line(self, number: int) -> str:
        """A line, from 0, without its ending."""
        starts = self.line_starts
        end = starts[number + 1] if number + 1 < len(starts) else len(self.data)
        return self.data[starts[number] : end].decode().rstrip("\r\n")

    def before(self, offset: int) -> str:
        """The text from the start of the line up to `offset`: its length is the column."""
        return self.data[self.line_starts[self.line_of(offset)] : offset].decode(errors="ignore")

    def own_line(self, offset: int, text: str) -> str:
        """`text` to insert before the code at `offset`: on a line of its own, if that code starts one."""
        indent = self.before(offset)
        if indent.strip():
            return f"{text} "
        return f"{text}{self._line_ending()}{indent}"

    def _line_ending(self) -> str:
        """That of the first line."""
        second_line = self.line_starts[1] if len(self.line_starts) > 1 else 0
        return "\r\n" if self.data[:second_line].endswith(b"\r\n") else "\n"

    def text(self, start: int, end: int) -> str:
        return self.data[start:end].decode()

    def span(self, start: int, end: int) -> Span:
        """Where in a real file some of this text is."""
        return Span(self.path, start, end)

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        """Some of this text, cut wherever its origin changes."""
        yield self.data[start:end], self.span(start, end)

    def code_on(self, line: int) -> Span:
        """A line without the white space around it."""
        text = self.line(line).encode()
        start = self.line_starts[line] + len(text) - len(text.lstrip())
        return Span(self.path, start, start + len(text.strip()))


@dataclass(frozen=True)
class Derived(Source):
    """Text that is made from pieces of real files, such as what a macro expands to. No file has its path."""

    starts: tuple[int, ...]
    """Where each piece starts, and then where the last one ends."""
    origins: tuple[Span | None, ...]
    """Where each piece comes from."""
    home: Span
    """What stands for the text that has no origin."""

    @staticmethod
    def of(path: str, pieces: Iterable[Piece], home: Span) -> "Derived":
        texts = []
        origins = []
        for text, origin in pieces:
            if text:
                texts.append(text)
                origins.append(origin)
        starts = itertools.accumulate(map(len, texts), initial=0)
        return Derived(path, b"".join(texts), tuple(starts), tuple(origins), home)

    def origin(self, offset: int) -> Span | None:
        """From where this byte comes, to the end of its piece."""
        index = bisect_right(self.starts, offset) - 1
        of_piece = self.origins[index] if index < len(self.origins) else None
        if of_piece is None:
            return None
        piece_start, piece_end = self.starts[index : index + 2]
        is_verbatim = of_piece.end - of_piece.start == piece_end - piece_start
        if not is_verbatim:  # it stands for its origin only as a whole
            return of_piece
        return Span(of_piece.path, of_piece.start + offset - piece_start, of_piece.end)

    def span(self, start: int, end: int) -> Span:
        """From the origin of its first byte to that of its last. If those are out of order, just its first piece."""
        of_first = self.origin(start) or self.home
        of_last = self.origin(max(start, end - 1))
        if of_last is None or of_last.path != of_first.path or of_last.start < of_first.start:
            return of_first
        return Span(of_first.path, of_first.start, of_last.start + 1 if end > start else of_last.start)

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        cuts = self.starts[bisect_right(self.starts, start) : bisect_right(self.starts, end - 1)]
        for piece_start, piece_end in itertools.pairwise((start, *cuts, end)):
            has_origin = self.origin(piece_start) is not None
            yield self.data[piece_start:piece_end], self.span(piece_start, piece_end) if has_origin else None
