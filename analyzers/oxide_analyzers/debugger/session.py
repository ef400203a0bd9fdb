"""One debugging session: it runs from stop to stop, in either direction, with one thread in focus."""

import threading
from collections.abc import Callable, Iterator, Mapping

from oxide_analyzers.debugger import breakpoints, races, stepping, stops
from oxide_analyzers.debugger.breakpoints import Breakpoints, nearest_thread
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.inspection import ThreadView
from oxide_analyzers.debugger.program import DebugProgram
from oxide_analyzers.debugger.run_state import Found, RunState, start_of_batch, thread_number
from oxide_analyzers.debugger.skipping import Interests
from oxide_analyzers.debugger.stack import Variables, stack_at
from oxide_analyzers.debugger.stepping import Step, StepKind
from oxide_analyzers.debugger.stops import Stop, WatchedMemory
from oxide_analyzers.debugger.timeline import Test, Timeline
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator import EmulatedLaunch
from oxide_analyzers.emulator.findings import DataRace
from oxide_analyzers.ptx.datatypes import Array

FIRST_THREAD = Thread((0, 0, 0), (0, 0, 0))


class _SearchInterruptedError(Exception):
    pass


class EmulatorSession:
    """It starts before the kernel's first instruction. Each method that runs returns why it has stopped."""

    def __init__(self, launch: EmulatedLaunch, program: DebugProgram, arguments: Mapping[str, Array]) -> None:
        self.launch = launch
        self.program = program
        self.variables = Variables(program, arguments)
        self.breakpoints = Breakpoints(self.variables)
        self.focus = FIRST_THREAD
        self.stop: Stop = stops.ReachedStart(thread=FIRST_THREAD)
        self.interruption = threading.Event()
        """Set from anywhere, it pauses what is running."""
        self._timeline = Timeline(launch)
        self._earlier_access: tuple[Thread, RunState] | None = None
        """At a race, the other thread, and the run as it was at that one's access."""

    # Looking

    @property
    def now(self) -> RunState:
        return self._timeline.now

    def view(self, thread: Thread | None = None) -> ThreadView:
        """Of the focus, or of another thread."""
        thread = thread or self.focus
        state = self.now
        if self._earlier_access is not None and self._earlier_access[0] == thread:
            state = self._earlier_access[1]
        return ThreadView(state, thread, self.variables, has_ended=isinstance(self.stop, stops.Ended))

    @property
    def threads_in_view(self) -> list[Thread]:
        """The focus, and any others that have a part in the fault at which the session has stopped."""
        involved = self.stop.finding.threads if isinstance(self.stop, stops.FaultFound) else ()
        return list(dict.fromkeys([self.focus, *involved]))

    def switch_to(self, thread: Thread) -> bool:
        """False if its block is not running. `run_to_block` is for that."""
        require_in_launch(thread, self.launch)
        if self.view(thread).lane is None:
            return False
        self.focus = thread
        return True

    # Running forwards

    def resume(self) -> Stop:
        return self._forwards(
            lambda state: self.breakpoints.line_hit(state, self.focus, only_focus=False), self._interests()
        )

    def _interests(self) -> Interests | None:
        """None if any thread may stop at a line."""
        numbers = []
        for breakpoint in self.breakpoints.on_lines:
            if breakpoint.thread is None:
                return None
            numbers.append(thread_number(self.launch, breakpoint.thread))
        memory = [watchpoint.memory for watchpoint in self.breakpoints.on_memory]
        return Interests(self.interruption, numbers, memory, stops_at_faults=True)

    def run_to_first_statement(self) -> Stop:
        def first_statement(state: RunState) -> Stop | None:
            if not self.program.facts(state.step.instruction).is_statement:
                return None
            return stops.ReachedStart(thread=nearest_thread(state, state.step.lanes, self.focus))

        return self._forwards(first_statement)

    def restart(self) -> Stop:
        return self._arrive(self._back_to_start())

    def step(self, kind: StepKind, level: int = 0) -> Stop:
        """Steps the focus, in the frame that is `level` calls up. Only its own breakpoints stop it on the way."""
        stack = self.view().stack[level:]
        if kind is StepKind.OUT and len(stack) == 1:
            raise DebugError("the kernel is the outermost frame, so there is nothing to step out to")
        step = Step(self.program, self.focus, stack, kind)
        self._return_to_focus()
        return self._forwards(
            lambda state: self.breakpoints.line_hit(state, self.focus, only_focus=True) or step.end(state)
        )

    def run_to_block(self, thread: Thread) -> Stop:
        """Forwards or back to where a thread first comes to the line of the focus, or else to its first statement."""
        number = thread_number(self.launch, thread)
        wanted_lines = [(frame.place.file, frame.place.line) for frame in self.view().stack]
        statements = Step(self.program, thread, [], StepKind.INTO)
        best_tick = None

        def search(state: RunState) -> Stop | None:
            nonlocal best_tick
            if state.is_after_step:
                return None
            is_found = state.step.batch.first_thread > number  # its block has ended
            if visit := statements.visit(state):
                is_found = not wanted_lines or (visit.file, visit.line) == wanted_lines[0]
                best_tick = state.tick if is_found or best_tick is None else best_tick
            return stops.ReachedBlock(thread=thread) if is_found else self._pause(state)

        if number < self.now.step.batch.first_thread:
            self._timeline.go_to(0)
        stop = self._timeline.forwards(search, Interests(self.interruption, thread_numbers=[number]))
        if isinstance(stop, stops.Interrupted) or best_tick is None:
            return self._arrive(stop or self._end())
        self._timeline.go_to(best_tick)
        return self._arrive(stops.ReachedBlock(thread=thread))

    def run_to_last_store(self, memory: WatchedMemory) -> Stop:
        """Through the whole launch, whatever faults it has, and then back to the last write of the memory."""
        last: tuple[int, Stop] | None = None

        def note_writes(state: RunState) -> Stop | None:
            nonlocal last
            if not state.is_after_step:
                return self._pause(state)
            for write, is_watched in breakpoints.writes_to(memory, state):
                last = state.tick, breakpoints.written(memory, state, write, is_watched)
            return None

        interests = Interests(self.interruption, memory=[memory])
        early_stop = self._timeline.forwards(note_writes, interests) or self._unsupported(self.now)
        if early_stop is not None:
            return self._arrive(early_stop)
        if last is None:
            return self._arrive(stops.NeverWritten(thread=self._back_to_start().thread, memory=memory))
        self._timeline.go_to(last[0])
        return self._arrive(last[1])

    def _forwards(self, before_step: Test[Stop], interests: Interests | None = None) -> Stop:
        def test(state: RunState) -> Stop | None:
            return self._after_step(state) if state.is_after_step else before_step(state) or self._pause(state)

        stop = self._timeline.forwards(test, interests)
        if isinstance(stop, stops.BreakpointHit) and stop.breakpoint.is_temporary:
            self.breakpoints.remove(stop.breakpoint.number)
        return self._arrive(stop or self._end())

    def _after_step(self, state: RunState) -> Stop | None:
        for finding in state.new_findings:
            if finding.is_error:
                return stops.FaultFound(thread=finding.threads[0], finding=finding)
        return self._unsupported(state) or self.breakpoints.memory_hit(state)

    def _unsupported(self, state: RunState) -> Stop | None:
        if state.unsupported is None:
            return None
        return stops.Unsupported(thread=nearest_thread(state, state.step.lanes, self.focus), reason=state.unsupported)

    def _pause(self, state: RunState) -> Stop | None:
        if not (self.interruption.is_set() and stack_at(self.program, state.point)):
            return None
        return stops.Interrupted(thread=nearest_thread(state, state.step.lanes, self.focus))

    def _end(self) -> Stop:
        is_complete = self.now.unsupported is None and self.now.checked.emulation.fault is None
        unreached = tuple(each for each in self.breakpoints.on_lines if each.is_temporary)
        findings = tuple(self.now.checked.result().findings)
        return stops.Ended(thread=self.focus, is_complete=is_complete, findings=findings, unreached=unreached)

    # Running backwards

    def reverse(self) -> Stop:
        """Back to the last breakpoint, watched write or fault."""

        def test(state: RunState) -> Stop | None:
            if state.is_after_step:
                return self._after_step(state)
            return self.breakpoints.line_hit(state, self.focus, only_focus=False)

        def search() -> Stop:
            # After the end, a fault that ended the launch is behind us too.
            before = self.view().state.tick + (1 if isinstance(self.stop, stops.Ended) else 0)
            for tick, stop in self._search(test, before):
                self._timeline.go_to(tick)
                return stop
            return self._back_to_start()

        return self._unless_interrupted(search)

    def step_back(self, kind: StepKind = StepKind.OVER, level: int = 0) -> Stop:
        """To the start of the line that the focus ran last."""
        view = self.view()
        step = Step(self.program, self.focus, view.stack[level:], kind)

        def search() -> Stop:
            since = start_of_batch(view.state.tick) if view.lane is not None else 0
            tick = stepping.start_of_latest_line(self._search(step.visit, view.state.tick, since))
            if tick is None:
                return stops.ReachedStart(thread=self.focus) if view.stack else self._back_to_start()
            self._timeline.go_to(tick)
            return stops.Stepped(thread=self.focus)

        return self._unless_interrupted(search)

    def _back_to_start(self) -> Stop:
        self._timeline.go_to(0)
        self._earlier_access = None
        return self.run_to_first_statement()

    def _search(self, test: Test[Found], before: int, since: int = 0) -> Iterator[tuple[int, Found]]:
        def interruptible(state: RunState) -> Found | None:
            if self.interruption.is_set():
                raise _SearchInterruptedError
            return test(state)

        return self._timeline.backwards(interruptible, before, since)

    def _unless_interrupted(self, search: Callable[[], Stop]) -> Stop:
        """An interrupted search leaves the session where it was."""
        try:
            return self._arrive(search())
        except _SearchInterruptedError:
            self.interruption.clear()
            return stops.Interrupted(thread=self.focus)

    # Arriving

    def _arrive(self, stop: Stop) -> Stop:
        self.interruption.clear()
        self.stop = stop
        self.focus = stop.thread
        self._earlier_access = None
        if isinstance(stop, stops.FaultFound) and isinstance(stop.finding, DataRace):
            state = races.state_at_other_access(stop.finding, self._timeline)
            self._earlier_access = (stop.finding.threads[1], state) if state else None
        return stop

    def _return_to_focus(self) -> None:
        """Stepping the other thread of a race goes on from its own access."""
        self._timeline.now = self.view().state


def require_in_launch(thread: Thread, launch: EmulatedLaunch) -> None:
    for kind, ids, extents in (("block", thread.block, launch.grid), ("thread", thread.thread, launch.block)):
        if not all(index < extent for index, extent in zip(ids, extents, strict=True)):
            shape = "×".join(map(str, extents))
            raise DebugError(f"there is no {kind} {ids}: this launch has {shape}, counted from 0")
