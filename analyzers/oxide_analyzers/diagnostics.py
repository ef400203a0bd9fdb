"""What the user is told about a place in a file, whoever found it."""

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
    span: Span
    message: str


@dataclass(frozen=True, slots=True)
class Fix:
    title: str
    edits: tuple[tuple[Span, str], ...]


@dataclass(frozen=True, slots=True, order=True)
class Thread:
    block: Dim3
    thread: Dim3

    def __str__(self) -> str:
        thread, block = (ids[: 3 if ids[2] else 2] if any(ids[1:]) else ids[0] for ids in (self.thread, self.block))
        return f"thread {thread} of block {block}"

    def within(self, grid: Dim3, block: Dim3) -> str:
        return f"thread {position(self.thread, block)} of block {position(self.block, grid)}"


def position(ids: Dim3, extents: Dim3) -> str:
    """With as many coordinates as its launch has dimensions."""
    rank = max((axis + 1 for axis in range(3) if extents[axis] > 1), default=1)
    return str(ids[0]) if rank == 1 else str(ids[:rank])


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
    fix: Fix | None = None
    witness: Witness | None = None
