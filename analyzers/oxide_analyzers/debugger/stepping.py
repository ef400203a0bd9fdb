"""Where a step of one thread ends, forwards or backwards. All the other threads run along with it."""

from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from oxide_analyzers.debugger.breakpoints import nearest_thread
from oxide_analyzers.debugger.program import DebugProgram
from oxide_analyzers.debugger.run_state import RunState, thread_number
from oxide_analyzers.debugger.stack import StackFrame, stack_at
from oxide_analyzers.debugger.stops import Stepped, Stop, ThreadExited
from oxide_analyzers.diagnostics import Thread


class StepKind(Enum):
    OVER = auto()
    INTO = auto()
    OUT = auto()


class LineVisit(NamedTuple):
    """A thread is on a line of one call."""

    depth: int
    activation: Hashable
    file: str
    line: int

    @staticmethod
    def of(stack: list[StackFrame]) -> "LineVisit":
        top = stack[0]
        return LineVisit(len(stack), top.activation, top.place.file, top.place.line)


class Step:
    def __init__(self, program: DebugProgram, thread: Thread, stack: list[StackFrame], kind: StepKind) -> None:
        """`stack` starts at the frame to step in."""
        self._program = program
        self._thread = thread
        self._start = LineVisit.of(stack) if stack else None
        self._kind = kind if stack else StepKind.INTO

    def visit(self, state: RunState) -> LineVisit | None:
        """Where the thread is, if it is about to run a statement at a depth that this step may stop at."""
        if state.is_after_step or not self._program.facts(state.step.instruction).is_statement:
            return None
        if not state.is_in_step(thread_number(state.launch, self._thread)):
            return None
        visit = LineVisit.of(stack_at(self._program, state.point))
        if self._start is None or self._kind is StepKind.INTO:
            return visit
        deepest = self._start.depth - 1 if self._kind is StepKind.OUT else self._start.depth
        return visit if visit.depth <= deepest else None

    def end(self, state: RunState) -> Stop | None:
        """Going forwards, before a step of the emulator."""
        visit = self.visit(state)
        if visit is not None:
            return None if visit == self._start else Stepped(thread=self._thread)
        if not self._program.facts(state.step.instruction).is_statement:
            return None
        lane = state.lane_of(self._thread)
        if lane is not None and state.point_of(lane) is not None:
            return None
        return ThreadExited(thread=nearest_thread(state, state.step.lanes, self._thread), exited=self._thread)


def start_of_latest_line(visits: Iterable[tuple[int, LineVisit]]) -> int | None:
    """The tick at which a thread came to the line that it was last on. Its visits are given from the latest."""
    start = None
    latest = None
    for tick, visit in visits:
        latest = latest or visit
        if visit != latest:
            break
        start = tick
    return start
