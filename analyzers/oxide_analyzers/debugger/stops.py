"""Breakpoints and watchpoints, and the reasons for which a session stops."""

from dataclasses import dataclass

from oxide_analyzers.debugger.program import LineCode
from oxide_analyzers.debugger.value_types import ValueType
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.findings import RuntimeFinding


@dataclass(frozen=True, slots=True)
class Breakpoint:
    number: int
    code: LineCode
    condition: str | None = None
    thread: Thread | None = None
    """The only one that stops there."""
    is_temporary: bool = False


@dataclass(frozen=True, slots=True)
class WatchedMemory:
    expression: str
    """As the user wrote it."""
    type: ValueType
    address: int
    """A generic one."""
    thread_numbers: range
    """Of those that see this copy of the memory: one thread, a block or the grid."""


@dataclass(frozen=True, slots=True)
class Watchpoint:
    number: int
    memory: WatchedMemory
    condition: str | None = None


@dataclass(frozen=True, kw_only=True)
class Stop:
    thread: Thread
    """The one that comes into focus."""


class Stepped(Stop):
    """A step has ended, or another thread was chosen."""


class Interrupted(Stop):
    pass


class ReachedStart(Stop):
    """Going back, there was nothing to stop at before the kernel's first statement."""


class ReachedBlock(Stop):
    """A thread was chosen whose block was not running, so the session has gone to when it does."""


@dataclass(frozen=True, kw_only=True)
class ThreadExited(Stop):
    """The thread that was being stepped has exited, so the focus is on another."""

    exited: Thread


@dataclass(frozen=True, kw_only=True)
class BreakpointHit(Stop):
    breakpoint: Breakpoint
    problem: str | None = None
    """Why its condition could not be evaluated."""


@dataclass(frozen=True, kw_only=True)
class MemoryWritten(Stop):
    """The thread has just written watched memory."""

    memory: WatchedMemory
    watchpoint: Watchpoint | None
    """None for the last store to an element."""
    offset: int
    """Of the write, from the start of the watched memory."""
    old_bytes: bytes
    problem: str | None = None
    """Why its condition could not be evaluated."""


@dataclass(frozen=True, kw_only=True)
class NeverWritten(Stop):
    """The last store to an element was asked for, and there is none. It has stopped at the first statement."""

    memory: WatchedMemory


@dataclass(frozen=True, kw_only=True)
class FaultFound(Stop):
    finding: RuntimeFinding


@dataclass(frozen=True, kw_only=True)
class Unsupported(Stop):
    """The emulator cannot run the instruction that the thread is at."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class Ended(Stop):
    is_complete: bool
    """Whether every thread has run to its end."""
    findings: tuple[RuntimeFinding, ...] = ()
    """All that the run has met, with the warnings, at which it did not stop."""
    unreached: tuple[Breakpoint, ...] = ()
    """The temporary breakpoints that are still there."""
