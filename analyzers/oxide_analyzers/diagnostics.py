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
