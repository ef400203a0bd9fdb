"""The breakpoints and watchpoints of a session, and whether one of them is hit at a tick."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oxide_analyzers.debugger import expressions, operators, value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.program import LineCode
from oxide_analyzers.debugger.run_state import RunState, thread_number
from oxide_analyzers.debugger.stack import Variables, stack_at
from oxide_analyzers.debugger.stops import Breakpoint, BreakpointHit, MemoryWritten, WatchedMemory, Watchpoint
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.events import RegionWrite
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace


class _Passing(NamedTuple):
    """The lanes for which a condition holds. Where it cannot be evaluated they all count, and there is a problem."""

    lanes: Array
    problem: str | None = None


class Breakpoints:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._numbers = itertools.count(1)
        self.on_lines: list[Breakpoint] = []
        self.on_memory: list[Watchpoint] = []

    def add(
        self, code: LineCode, condition: str | None = None, thread: Thread | None = None, is_temporary: bool = False
    ) -> Breakpoint:
        if condition:
            expressions.parsed(condition)
        self.on_lines.append(Breakpoint(next(self._numbers), code, condition or None, thread, is_temporary))
        return self.on_lines[-1]

    def watch(self, memory: WatchedMemory, condition: str | None = None) -> Watchpoint:
        if condition:
            expressions.parsed(condition)
        self.on_memory.append(Watchpoint(next(self._numbers), memory, condition or None))
        return self.on_memory[-1]

    @property
    def numbers(self) -> list[int]:
        return sorted([each.number for each in self.on_lines] + [each.number for each in self.on_memory])

    def remove(self, number: int) -> None:
        self.on_lines = [each for each in self.on_lines if each.number != number]
        self.on_memory = [each for each in self.on_memory if each.number != number]

    def line_hit(self, state: RunState, focus: Thread, only_focus: bool) -> BreakpointHit | None:
        """Before a step. Of the threads that hit a breakpoint, it names the one that is nearest to the focus."""
        step = state.step
        for breakpoint in self.on_lines:
            if step.instruction.start not in breakpoint.code.instruction_starts:
                continue
            lanes = step.lanes
            for only in (breakpoint.thread, focus if only_focus else None):
                if only is not None:
                    lanes = lanes[lanes == state.lane_of(only)]
            lanes, problem = self._passing(breakpoint.condition, state, lanes)
            if len(lanes):
                return BreakpointHit(thread=nearest_thread(state, lanes, focus), breakpoint=breakpoint, problem=problem)
        return None

    def memory_hit(self, state: RunState) -> MemoryWritten | None:
        """After a step."""
        for watchpoint in self.on_memory:
            for write, is_watched in writes_to(watchpoint.memory, state):
                lanes, problem = self._passing(watchpoint.condition, state, write.lanes[is_watched])
                if len(lanes):
                    return written(watchpoint.memory, state, write, np.isin(write.lanes, lanes), watchpoint, problem)
        return None

    def _passing(self, condition: str | None, state: RunState, lanes: Array) -> _Passing:
        if condition is None or len(lanes) == 0:
            return _Passing(lanes)
        threads = ThreadGroup(state, lanes)
        stack = stack_at(self._variables.program, state.point)
        try:
            holds = operators.truth(expressions.evaluate(condition, self._variables, next(iter(stack), None), threads))
        except DebugError as error:
            return _Passing(lanes, str(error))
        return _Passing(lanes[holds & ~threads.has_failed])


def nearest_thread(state: RunState, lanes: Array, focus: Thread) -> Thread:
    """The focus if it is among the lanes, else the first in its block, else the first."""
    batch = state.step.batch
    wanted = thread_number(state.launch, focus) - batch.first_thread
    if wanted in lanes:
        return focus
    in_block = lanes[batch.geometry.block_of(lanes) == wanted // batch.geometry.threads_per_block]
    return batch.thread(in_block[0] if len(in_block) else lanes[0])


def memory_of(expression: str, value: Value) -> WatchedMemory:
    """What to watch for a value of one thread. For a slice that is its elements, and for a reference its target."""
    value = value.behind_references()
    watched_type = value.type
    if value.has_elements:
        watched_type = value_types.array_of(value.element_type, int(value.lengths()[0]))
        value = value.element(np.array(0))
    threads = value.threads
    region = None if value.addresses is None else threads.region_at(int(value.addresses[0]))
    if value.addresses is None or region is None or watched_type.size == 0:
        raise DebugError(f"`{expression}` is not in memory, so nothing writes it; watch a variable or an element")
    geometry = threads.state.launch.geometry
    number = int(threads.lanes[0]) + threads.state.step.batch.first_thread
    sharing = {StateSpace.LOCAL: 1, StateSpace.SHARED: geometry.threads_per_block}
    count = sharing.get(region.space, geometry.block_count * geometry.threads_per_block)
    first = number - number % count
    return WatchedMemory(expression, watched_type, int(value.addresses[0]), range(first, first + count))


def writes_to(memory: WatchedMemory, state: RunState) -> Iterator[tuple[RegionWrite, Array]]:
    """Each part of the last step's writes that touches the memory, and which of its lanes do."""
    for event in state.tracker.last_accesses:
        for part in event.in_bounds:
            if isinstance(part, RegionWrite) and memory.address in part.region.span:
                start = memory.address - part.region.generic_address
                numbers = part.lanes + event.batch.first_thread
                is_watched = (part.offsets < start + memory.type.size) & (part.offsets + part.size > start)
                is_watched &= (numbers >= memory.thread_numbers.start) & (numbers < memory.thread_numbers.stop)
                if is_watched.any():
                    yield part, is_watched


def written(
    memory: WatchedMemory,
    state: RunState,
    write: RegionWrite,
    is_watched: Array,
    watchpoint: Watchpoint | None = None,
    problem: str | None = None,
) -> MemoryWritten:
    """Where several lanes have written one address together, it names one whose value has stayed."""
    has_stayed = is_watched & (write.stored_values == write.final_values)
    position = int((has_stayed if has_stayed.any() else is_watched).argmax())
    return MemoryWritten(
        thread=state.step.thread(write.lanes[position]),
        memory=memory,
        watchpoint=watchpoint,
        offset=int(write.offsets[position]) + write.region.generic_address - memory.address,
        old_bytes=write.old_values[position].tobytes(),
        problem=problem,
    )
