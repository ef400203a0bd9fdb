"""One file of a device view."""

import re
from dataclasses import dataclass, field

from oxide_analyzers.text import Source

_COMMA = re.compile(rb"\s*,")

Range = tuple[int, int]


@dataclass(slots=True)
class ViewFile:
    """It starts empty. What is kept stays on its line, and in its column unless text is inserted before it."""

    original: Source
    _kept: list[Range] = field(default_factory=list)
    _blanked: list[Range] = field(default_factory=list)
    _insertions: list[tuple[int, bytes]] = field(default_factory=list)

    def keep(self, start: int, end: int) -> None:
        self._kept.append((start, end))

    def has(self, offset: int) -> bool:
        is_kept = any(start <= offset < end for start, end in self._kept)
        return is_kept and not any(start <= offset < end for start, end in self._blanked)

    def insert(self, offset: int, text: str, is_spaced: bool = True) -> None:
        """The text has no line break."""
        self._insertions.append((offset, f" {text} ".encode() if is_spaced else text.encode()))

    def replace(self, start: int, end: int, text: str) -> None:
        self._blanked.append((start, end))
        if text:
            self.insert(end, text)

    def blank_entry(self, start: int, end: int) -> None:
        """Blanks an entry of a list, with its comma."""
        comma = _COMMA.match(self.original.data, end)
        self._blanked.append((start, comma.end() if comma else end))

    def render(self) -> bytes:
        """Blanked lines are left empty, so that the view is the same whatever the host code says."""
        data = self.original.data
        steps = [(start, end, data[start:end]) for start, end in self._visible_ranges()]
        steps += [(offset, offset, text) for offset, text in self._insertions]
        steps.sort(key=lambda step: step[:2])
        pieces = []
        position = 0
        for start, end, text in steps:
            last_break = data.rfind(b"\n", position, start)
            pieces += [b"\n" * data.count(b"\n", position, start), b" " * (start - max(position, last_break + 1)), text]
            position = end
        return b"".join([*pieces, b"\n"])

    def offset(self, line: int, column: int) -> int | None:
        """Where a line and byte column of the view is in the original; None in text that we added."""
        starts = self.original.line_starts
        if line >= len(starts):
            return len(self.original.data)
        offset = starts[line] + column
        for position, added in sorted(self._insertions, key=lambda insertion: insertion[0]):
            if starts[line] <= position < offset:
                if offset < position + len(added):
                    return None
                offset -= len(added)
        return min(offset, len(self.original.data))

    def _visible_ranges(self) -> list[Range]:
        """What is kept and not blanked, cut at each insertion."""
        changes = [(offset, 0, 0) for offset, _ in self._insertions]
        for start, end in self._kept:
            changes += [(start, 1, 0), (end, -1, 0)]
        for start, end in self._blanked:
            changes += [(start, 0, 1), (end, 0, -1)]
        ranges = []
        position = keeping = blanking = 0
        for offset, keeping_step, blanking_step in sorted(changes):
            if offset > position and keeping and not blanking:
                ranges.append((position, offset))
            position = offset
            keeping += keeping_step
            blanking += blanking_step
        return ranges
