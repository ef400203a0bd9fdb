"""A launch at one moment of its run, with all the checks attached."""

import copy
import threading
from collections.abc import Callable
from typing import TypeVar

from oxide_analyzers.debugger.tracking import InstructionPositions, ThreadTracker, has_lane
from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.emulator import CannotEmulateError, CheckedRun, EmulatedLaunch
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import ExecutionStep, LineEvent, Observer
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.in_flight import InFlightOperations
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.syntax import PtxModule

Found = TypeVar("Found")

_TICKS_OF_A_BATCH = 2**40


class RunState:
    """Time counts in ticks, two for each step: one just before it, and one just after it.

    Memory is the same after a step as before the next. But after a step its threads are still shown at its
    instruction, which is where a write or a fault is to be seen.

    Each batch of blocks starts at a round tick, so that later ticks are the same if its steps are not counted.
    """

    def __init__(self, launch: EmulatedLaunch) -> None:
        self.launch = launch
        self.tracker = ThreadTracker(InstructionPositions(launch.module))
        self.in_flight = InFlightOperations() if _has_asynchronous_operations(launch.module) else None
        self._constant_observers: list[Observer] = [self.in_flight] if self.in_flight else []
        self.checked = CheckedRun(launch, [self.tracker, *self._constant_observers])
        self._is_tracked = True
        self.tick = 0
        self.new_findings: list[RuntimeFinding] = []
        """Those that the last step has led to."""
        self.unsupported: str | None = None
        """What the emulator lacks to go on, if it lacks anything."""
        self._known_findings: list[RuntimeFinding] = []

    def copy(self) -> "RunState":
        module = self.launch.module
        constant = [self.launch, module, *module.functions.values(), *module.instructions, *module.all_variables]
        return copy.deepcopy(self, {id(each): each for each in constant})

    @property
    def is_after_step(self) -> bool:
        return self.tick % 2 == 1

    @property
    def is_at_start_of_batch(self) -> bool:
        return self.tick == start_of_batch(self.tick)

    @property
    def has_ended(self) -> bool:
        return self.checked.emulation.next_step is None or self.unsupported is not None

    @property
    def step(self) -> ExecutionStep:
        """The one that has just run, or else the one that runs next."""
        step = self.tracker.last_step if self.is_after_step else self.checked.emulation.next_step
        assert step is not None
        return step

    @property
    def point(self) -> ProgramPoint:
        """That of `step`."""
        step = self.step
        return self.tracker.positions.point(step.frame, step.instruction)

    @property
    def buffers(self) -> dict[str, MemoryRegion]:
        return self.checked.emulation.buffers

    def lane_of(self, thread: Thread) -> int | None:
        """None unless its block is in the running batch."""
        batch = self.step.batch
        lane = thread_number(self.launch, thread) - batch.first_thread
        return lane if 0 <= lane < len(batch.lanes) else None

    def is_in_step(self, thread_number: int) -> bool:
        step = self.step
        return has_lane(step.lanes, thread_number - step.batch.first_thread)

    def point_of(self, lane: int) -> ProgramPoint | None:
        """None if that thread has exited."""
        return self.point if has_lane(self.step.lanes, lane) else self.tracker.point_of(lane)

    def advance(self, test: "Callable[[RunState], Found | None]", last_tick: int) -> Found | None:
        """Goes on to the first later tick at which `test` finds something, or else to `last_tick` or the end."""
        answer = None

        def stops_at_next_tick() -> bool:
            nonlocal answer
            self._count_tick()
            answer = test(self)
            return answer is not None or self.tick >= last_tick

        self._set_tracking(True)
        if self.has_ended or self.tick >= last_tick or (self.is_after_step and stops_at_next_tick()):
            return answer
        try:
            # Between two steps come the tick after the first and the tick before the second.
            self.checked.emulation.run(until=lambda step: stops_at_next_tick() or stops_at_next_tick())
        except CannotEmulateError as error:
            self.unsupported = str(error)
        if self.has_ended:
            stops_at_next_tick()
        return answer

    def skip_batch(self, interruption: threading.Event | None = None) -> bool:
        """From the start of a batch to that of the next, or to the launch's end. False if it does not get there."""
        emulation = self.checked.emulation
        first = self.step
        self._set_tracking(False)
        # After the launch's end, a thread is still looked for in the last step's batch.
        self.tracker.on_line(LineEvent(first.instruction, first.frame, first.lanes, first.lanes))
        try:
            while (step := emulation.next_step) and step.batch is first.batch:
                if interruption is not None and interruption.is_set():
                    return False
                emulation.advance()
        except CannotEmulateError:
            return False
        self.tick += _TICKS_OF_A_BATCH - 1 if self.has_ended else _TICKS_OF_A_BATCH
        self._note_findings()
        return emulation.fault is None

    def _set_tracking(self, is_tracked: bool) -> None:
        if is_tracked != self._is_tracked:
            self._is_tracked = is_tracked
            trackers = [self.tracker] if is_tracked else []
            self.checked.change_observers([*trackers, *self._constant_observers])

    def _count_tick(self) -> None:
        self.tick += 1
        if self.is_after_step:
            self._note_findings()
        elif self.step.batch is not self.tracker.batch:
            self.tick = start_of_next_batch(self.tick)

    def _note_findings(self) -> None:
        findings = self.checked.log.findings
        if self.checked.emulation.fault is not None:
            findings = [*findings, self.checked.emulation.fault]
        known = self._known_findings
        self.new_findings = [] if findings == known else [finding for finding in findings if finding not in known]
        self._known_findings = findings


def start_of_batch(tick: int) -> int:
    return tick - tick % _TICKS_OF_A_BATCH


def start_of_next_batch(tick: int) -> int:
    return start_of_batch(tick) + _TICKS_OF_A_BATCH


def _has_asynchronous_operations(module: PtxModule) -> bool:
    kinds = (effects.AsyncCopy, async_effects.BulkCopy, async_effects.AsyncStore, async_effects.WarpgroupProduct)
    return any(isinstance(instruction.effect, kinds) for instruction in module.instructions)


def thread_number(launch: EmulatedLaunch, thread: Thread) -> int:
    """Counted through the whole grid."""
    return _index(thread.block, launch.grid) * launch.geometry.threads_per_block + _index(thread.thread, launch.block)


def _index(ids: Dim3, extents: Dim3) -> int:
    x, y, z = ids
    return (z * extents[1] + y) * extents[0] + x
