"""Keep the calls at which LLVM has inlined an instruction. The PTX that it emits names only the innermost line."""

import re

from oxide_analyzers.ptx.listing import PtxListing

_LOCATION = re.compile(
    r"^(?P<head>!(?P<node>\d+) = (?:distinct )?!DILocation\(line: )(?P<line>\d+)"
    r"(?P<rest>, scope: !\d+(?:, inlinedAt: !(?P<call>\d+))?\))",
    re.MULTILINE,
)


class CallStacks:
    """Gives each location of a module a line number of its own, which stands for its line and its callers' lines."""

    def __init__(self, module: str) -> None:
        self._locations = {location["node"]: location for location in _LOCATION.finditer(module)}
        # A function's own line is that of its prologue, and keeps its number.
        self._first_number = 1 + max(map(int, re.findall(r"\bline: (\d+)", module)), default=0)
        self.module = _LOCATION.sub(self._renumbered, module)

    def _renumbered(self, location: re.Match[str]) -> str:
        return f"{location['head']}{self._first_number + int(location['node'])}{location['rest']}"

    def restored(self, listing: PtxListing) -> PtxListing:
        """The PTX of `module`, with all the lines that each number stands for."""
        places = []
        for place in listing.places:
            places.append(tuple((file, line) for file, number in place[:1] for line in self._lines_of(number)))
        return PtxListing(listing.text, tuple(places))

    def _lines_of(self, number: int) -> list[int]:
        location = self._locations.get(str(number - self._first_number))
        if location is None:
            return [number]
        lines = []
        while location is not None:
            lines.append(int(location["line"]))
            location = self._locations.get(location["call"])
        return lines
