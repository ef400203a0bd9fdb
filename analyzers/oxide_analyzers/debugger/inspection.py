"""Look at one thread, or at one expression in all the threads of its block."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oxide_analyzers.debugger import expressions
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.run_state import RunState
from oxide_analyzers.debugger.sources import SourcePlace
from oxide_analyzers.debugger.stack import StackFrame, Variables, stack_at
from oxide_analyzers.debugger.stops import MemoryWritten
from oxide_analyzers.debugger.value_types import ArrayType, Member, RecordType, ValueType
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.findings import KernelTrap
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.in_flight import OperationInFlight
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.ptx.dwarf import DwarfTag


class NamedValue(NamedTuple):
    name: str
    value: Value | DebugError
    """Or why it has none."""


class MemoryChange(NamedTuple):
    name: str
    old: Value
    new: Value


class Whereabouts(Enum):
    SAME_PATH = auto()
    """At the instruction of the thread in focus, in the same call."""
    OTHER_PATH = auto()
    EXITED = auto()


@dataclass(frozen=True, slots=True)
class ThreadSummary:
    thread: Thread
    whereabouts: Whereabouts
    place: SourcePlace | None
    value: Value | None = None
    """Of the expression that was asked for. None where it has none, such as outside its scope."""


class ThreadView:
    """It is good until the session runs again."""

    def __init__(self, state: RunState, thread: Thread, variables: Variables, has_ended: bool = False) -> None:
        self.state = state
        self.thread = thread
        self.lane = state.lane_of(thread)
        """None unless its block is running."""
        self._variables = variables
        self._has_ended = has_ended

    @cached_property
    def stack(self) -> list[StackFrame]:
        """From the innermost frame. It is empty once the thread has exited."""
        return [] if self.lane is None else stack_at(self._variables.program, self._point_of(self.lane))

    def evaluate(self, expression: str, level: int = 0) -> Value:
        """`level` counts frames from the innermost."""
        return expressions.evaluate(expression, self._variables, self._frame(level), self._alone(self.lane or 0))

    def locals(self, level: int = 0, only_parameters: bool = False) -> list[NamedValue]:
        frame = self._frame(level)
        if frame is None or self.lane is None:
            return []
        in_scope = self._variables.locals_of(frame)
        if only_parameters:
            in_scope = {name: each for name, each in in_scope.items() if each.tag == DwarfTag.PARAMETER}
        threads = self._alone(self.lane)
        return [
            _named(name, partial(self._variables.value_of, each, frame, threads)) for name, each in in_scope.items()
        ]

    def statics(self, level: int = 0) -> list[NamedValue]:
        """The shared arrays come first."""
        in_scope = self._variables.statics_seen_from(self._frame(level)).values()
        threads = self._alone(self.lane or 0)
        return [
            _named(static.name, partial(self._variables.value_of_static, static, threads))
            for static in sorted(in_scope, key=lambda static: (not static.is_shared, static.name))
        ]

    def in_flight(self) -> list[tuple[Thread, OperationInFlight]]:
        """The asynchronous operations that nothing has waited for yet: its own, and its block's bulk copies."""
        operations = self.state.in_flight
        if operations is None or self.lane is None or not self.stack:
            return []
        block = self._lanes_of_block(self.lane)
        others = [lane for lane in operations.lanes_with_bulk_copies() if lane in block and lane != self.lane]
        issuers = [self.lane, *others]
        return [(self.state.step.thread(lane), each) for lane in issuers for each in operations.of_lane(lane)]

    def mbarriers(self) -> list[Mbarrier]:
        """Those of its block."""
        if self.lane is None or not self.stack:
            return []
        block = self.lane // self.state.launch.geometry.threads_per_block
        return [mbarrier for mbarrier in self.state.checked.emulation.mbarriers if mbarrier.block == block]

    def buffer(self, name: str) -> Value | None:
        """One of the launch's."""
        return self._variables.buffer(name, self._alone(self.lane or 0))

    def change(self, write: MemoryWritten) -> MemoryChange:
        """The innermost element or field that a write of this thread has touched."""
        threads = self._alone(self.lane or 0)
        name = write.memory.expression
        value = Value(write.memory.type, threads, threads.each(write.memory.address))
        offset = write.offset
        while part := _part_at(value.type, offset):
            name += part.name
            value = value.part(part)
            offset -= part.offset
        old_data = value.data().copy()
        for index, byte in enumerate(write.old_bytes, start=offset):
            if 0 <= index < value.type.size:
                old_data[0, index] = byte
        return MemoryChange(name, Value(value.type, threads, held=old_data), value)

    def block(self, expression: str | None = None, level: int = 0) -> list[ThreadSummary]:
        """Each thread of its block, in order. One that is in the same call has the expression's value there."""
        own_frame = self._frame(level)
        if own_frame is None or self.lane is None:
            raise DebugError("this thread has exited; switch to another, or step back")
        if expression is not None:
            self._require_names(expression, level)
        summaries = {}
        for point, lanes in self._block_by_point(self.lane).items():
            stack = stack_at(self._variables.program, point)
            frame = next((each for each in stack if each.activation == own_frame.activation), None)
            whereabouts = Whereabouts.EXITED if point is None else Whereabouts.OTHER_PATH
            if frame is not None and frame.point == own_frame.point:
                whereabouts = Whereabouts.SAME_PATH
            place = frame.place if frame else next((each.place for each in stack), None)
            # In C++ a thread that has returned early is in the scope of variables that it never set.
            is_readable = whereabouts is Whereabouts.SAME_PATH or own_frame.place.is_in_rust
            values = self._values(expression, frame if is_readable else None, lanes)
            for lane, value in zip(lanes, values, strict=True):
                summaries[lane] = ThreadSummary(self.state.step.thread(lane), whereabouts, place, value)
        return [summaries[lane] for lane in sorted(summaries)]

    def _require_names(self, expression: str, level: int) -> None:
        """Any other failure may be this thread's alone, such as an index that is out of range."""
        expressions.parsed(expression)
        try:
            self.evaluate(expression, level)
        except expressions.UnknownNameError:
            raise
        except DebugError:
            pass

    def _values(self, expression: str | None, frame: StackFrame | None, lanes: list[int]) -> Iterator[Value | None]:
        """Evaluates for all the lanes at once, and gives each its own value."""
        threads = ThreadGroup(self.state, np.array(lanes))
        value = None
        if expression is not None and frame is not None:
            with contextlib.suppress(DebugError):
                value = expressions.evaluate(expression, self._variables, frame, threads).loaded()
        for index in range(len(lanes)):
            yield None if value is None or threads.has_failed[index] else value.of_thread(index)

    def _block_by_point(self, lane: int) -> dict[ProgramPoint | None, list[int]]:
        groups = defaultdict(list)
        for other in self._lanes_of_block(lane):
            groups[self._point_of(other)].append(other)
        return groups

    def _lanes_of_block(self, lane: int) -> range:
        count = self.state.launch.geometry.threads_per_block
        first = lane - lane % count
        return range(first, first + count)

    def _point_of(self, lane: int) -> ProgramPoint | None:
        point = None if self._has_ended else self.state.point_of(lane)
        fault = self.state.checked.emulation.fault
        if point is not None and isinstance(fault, KernelTrap) and lane == self.state.lane_of(fault.threads[0]):
            return self._point_of_panic(point, fault)
        return point

    def _point_of_panic(self, branch: ProgramPoint, fault: KernelTrap) -> ProgramPoint:
        """The emulator stops at the branch that leads to a panic, which may be some lines before it."""
        trap = self.state.tracker.positions.point(branch.frame, fault.trap)
        lines = [[frame.place.line for frame in stack_at(self._variables.program, each)] for each in (branch, trap)]
        return branch if lines[0] == lines[1] else trap

    def _frame(self, level: int) -> StackFrame | None:
        return self.stack[level] if level < len(self.stack) else None

    def _alone(self, lane: int) -> ThreadGroup:
        return ThreadGroup(self.state, np.array([lane]))


def _part_at(value_type: ValueType, offset: int) -> Member | None:
    """The element or field that has a byte. Its name is what it adds to an expression."""
    if isinstance(value_type, ArrayType):
        index = max(offset, 0) // value_type.element.size
        return Member(f"[{index}]", value_type.element, index * value_type.element.size)
    for member in value_type.members if isinstance(value_type, RecordType) else ():
        if member.offset <= offset < member.offset + member.type.size:
            return Member(f".{member.name}", member.type, member.offset)
    return None


def _named(name: str, read: Callable[[], Value]) -> NamedValue:
    try:
        return NamedValue(name, read())
    except DebugError as error:
        return NamedValue(name, error)
