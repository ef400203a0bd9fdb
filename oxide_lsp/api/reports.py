"""What a launch from Python gives back or raises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from oxide_analyzers.diagnostics import Diagnostic, Severity, Thread
from oxide_analyzers.text import Source
from oxide_lsp.errors import ToolError
from oxide_lsp.render.annotate import annotated


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a launch did wrong, or may have."""

    code: str
    """Its kind, such as `race-observed`, `bounds-exceeded` or `trap`."""
    is_error: bool
    message: str
    file: str
    line: int
    """From 1. It is that of the kernel's name if no better one is known."""
    threads: tuple[Thread, ...]
    """Those that the message names, each with its `block` and its `thread`."""
    text: str = field(repr=False)
    """The message with the source lines, as rustc would show it."""

    def __str__(self) -> str:
        return self.text


def finding_of(diagnostic: Diagnostic, sources: Mapping[str, Source]) -> Finding:
    path = diagnostic.span.path
    return Finding(
        code=diagnostic.code,
        is_error=diagnostic.severity is Severity.ERROR,
        message=diagnostic.message,
        file=path,
        line=sources[path].line_of(diagnostic.span.start) + 1,
        threads=diagnostic.witness.threads if diagnostic.witness else (),
        text=annotated(diagnostic, sources, has_colour=False).rstrip(),
    )


@dataclass(frozen=True, slots=True)
class LaunchReport:
    """What a launch that succeeded returns. Its outputs are in the arrays that it was given."""

    kernel: str
    on: Literal["cpu", "gpu"]
    device: str
    milliseconds: float | None
    """The median of some warm launches on a GPU. The emulator has no time."""
    printed: str = field(repr=False)
    """It has been written to `sys.stdout` too."""
    warnings: tuple[Finding, ...] = field(repr=False)
    """Each has been issued as a `KernelWarning` too."""


class KernelError(Exception):
    """A launch had a race, an overrun, a panic or another error. The caller's arrays are as they were before it."""

    def __init__(self, headline: str, findings: Sequence[Finding]) -> None:
        super().__init__(headline, tuple(findings))
        self.headline = headline
        self.findings = tuple(findings)
        """Its errors, and then its warnings."""

    def __str__(self) -> str:
        return "\n\n".join([self.headline, *map(str, self.findings)])


class KernelWarning(UserWarning):
    """A launch did something that is probably a mistake, such as making a NaN."""


class CompileError(ToolError):
    """A kernel does not compile. The message has the compiler's errors."""
