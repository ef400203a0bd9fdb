"""Source text and places in it. Offsets count UTF-8 bytes, as tree-sitter's and rustc's do."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, slots=True, order=True)
class Span:
    path: str
    start: int
    end: int

    def holds(self, path: str, offset: int) -> bool:
        return self.path == path and self.start <= offset <= self.end


@dataclass(frozen=True)
class Source:
    """One version of one file. `path` is absolute, with forward slashes."""

    path: str
    data: bytes

    @cached_property
    def line_starts(self) -> list[int]:
        data = np.frombuffer(self.data + b"\0", np.uint8)
        ends = (data[:-1] == ord("\n")) | ((data[:-1] == ord("\r")) & (data[1:] != ord("\n")))
        return [0, *(np.flatnonzero(ends) + 1).tolist()]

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
