"""What the user is told about a range of a file, whoever found it."""

from dataclasses import dataclass
from enum import StrEnum

from oxide_analyzers.text import Span

Dim3 = tuple[int, int, int]


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"
    HINT = "hint"


@dataclass(frozen=True, slots=True)
class Related:
    """A note on other code that has a part in a diagnostic."""

    span: Span
    message: str


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    edits: tuple[tuple[Span, str], ...]
    """Each range with its new text."""


@dataclass(frozen=True, slots=True, order=True)
class Thread:
    """One thread of a launch, by its `blockIdx` and its `threadIdx`."""

    block: Dim3
    thread: Dim3

    def __str__(self) -> str:
        return f"thread {_shortest(self.thread)} of block {_shortest(self.block)}"

    def within(self, grid: Dim3, block: Dim3) -> str:
        """Its name in a launch of this shape."""
        return f"thread {position(self.thread, block)} of block {position(self.block, grid)}"


def position(ids: Dim3, extents: Dim3) -> str:
    """With as many coordinates as its launch has dimensions."""
    used_axes = [axis for axis in range(3) if extents[axis] > 1]
    return _up_to(ids, max(used_axes, default=0))


def _shortest(ids: Dim3) -> str:
    """Without the zeros at its end."""
    used_axes = [axis for axis in range(3) if ids[axis] != 0]
    return _up_to(ids, max(used_axes, default=0))


def _up_to(ids: Dim3, last_axis: int) -> str:
    """`3`, `(3, 1)` or `(3, 1, 0)`."""
    return str(ids[0]) if last_axis == 0 else str(ids[: last_axis + 1])


@dataclass(frozen=True, slots=True)
class Witness:
    """A launch that shows a fault, and the threads that its message names."""

    kernel: str
    grid: Dim3
    block: Dim3
    threads: tuple[Thread, ...]
    arguments: tuple[tuple[str, str], ...]
    """As a user would give them."""
    shared_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Diagnostic:
    span: Span
    severity: Severity
    code: str
    message: str
    related: tuple[Related, ...] = ()
    origin: str = "oxide-lsp"
    """The tool that found it."""
    fix: Fix | None = None
    witness: Witness | None = None
