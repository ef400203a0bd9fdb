"""What the emulator finds."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.diagnostics import Dim3, Thread

_MAX_REPORTS = 20


class StoppedError(Exception):
    """The launch ends here, as it would on a GPU. The last report says why."""


@dataclass(frozen=True, slots=True)
class Report:
    code: str
    message: str
    lines: tuple[int, ...] = ()
    """Of the PTX, from 0: its own, and for a race that of the other access."""
    threads: tuple[Thread, ...] = ()
    is_error: bool = True


class Reports:
    """The first of each kind on each line. Threads are numbered through the whole grid."""

    def __init__(self, grid: Dim3, block: Dim3) -> None:
        self._grid, self._block, self._shape = grid, block, (*reversed(grid), *reversed(block))
        self.found: dict[tuple[str, tuple[int, ...]], Report] = {}

    def add(
        self,
        code: str,
        template: str,
        lines: tuple[int, ...],
        *numbers: int,
        is_error: bool = True,
        is_last: bool = False,
    ) -> None:
        """`{0}` and `{1}` in the template are the threads."""
        if (code, lines) not in self.found and (len(self.found) < _MAX_REPORTS or is_last):
            ids = [[int(i) for i in reversed(np.unravel_index(number, self._shape))] for number in numbers]
            threads = tuple(Thread((bx, by, bz), (x, y, z)) for x, y, z, bx, by, bz in ids)
            for index, thread in enumerate(threads):
                template = template.replace(f"{{{index}}}", thread.within(self._grid, self._block))
            self.found[code, lines] = Report(code, template, lines, threads, is_error)
        if is_last:
            raise StoppedError
