"""Source text and places in it. Offsets count UTF-8 bytes, as tree-sitter's and rustc's do."""

import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True, order=True)
class Span:
    path: str
    start: int
    end: int

    def holds(self, path: str, offset: int) -> bool:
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
        return [0, *itertools.accumulate(map(len, (self.data + b"\0").splitlines(keepends=True)))][:-1]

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
        ending = "\r\n" if b"\r\n" in self.data[: self.line_starts[min(1, len(self.line_starts) - 1)]] else "\n"
        return f"{text} " if indent.strip() else f"{text}{ending}{indent}"

    def text(self, start: int, end: int) -> str:
        return self.data[start:end].decode()

    def span(self, start: int, end: int) -> Span:
        """Where in a real file some of this text is."""
        return Span(self.path, start, end)

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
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
    origins: tuple[Span | None, ...]
    home: Span
    """What stands for the text that has no origin."""

    @staticmethod
    def of(path: str, pieces: Iterable[Piece], home: Span) -> "Derived":
        kept = [piece for piece in pieces if piece[0]]
        starts = itertools.accumulate((len(text) for text, _ in kept), initial=0)
        return Derived(path, b"".join(text for text, _ in kept), tuple(starts), tuple(o for _, o in kept), home)

    def origin(self, offset: int) -> Span | None:
        """From where this byte comes, to the end of its piece."""
        index = bisect_right(self.starts, offset) - 1
        whole = self.origins[index] if index < len(self.origins) else None
        if whole is None or whole.end - whole.start != self.starts[index + 1] - self.starts[index]:
            return whole
        return Span(whole.path, whole.start + offset - self.starts[index], whole.end)

    def span(self, start: int, end: int) -> Span:
        first, last = self.origin(start) or self.home, self.origin(max(start, end - 1))
        is_in_order = last is not None and last.path == first.path and first.start <= last.start
        return Span(first.path, first.start, last.start + (end > start)) if last and is_in_order else first

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        cuts = self.starts[bisect_right(self.starts, start) : bisect_right(self.starts, end - 1)]
        for a, b in itertools.pairwise((start, *cuts, end)):
            yield self.data[a:b], self.origin(a) and self.span(a, b)
