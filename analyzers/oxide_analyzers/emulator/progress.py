"""Tell how far a long launch has come, and whether it is on its way to an end.

It is, if blocks keep finishing, or if the running threads' outermost loop has an exit test whose two sides only ever
draw nearer. Where neither can be seen the launch may still end, as a loop does that waits for a value to converge.
"""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.ptx import control_flow, effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

_PATIENCE = 4
"""A batch may take this many times as long as the earlier ones did on average, and still count as usual."""
_MIN_LOOKS = 3
"""At an exit test, before its trend counts."""


@dataclass(frozen=True, slots=True)
class LaunchProgress:
    seconds: float
    finished_blocks: int
    block_count: int
    seconds_left: float | None
    """An estimate. None unless the launch is seen to advance."""


class ProgressMeter:
    """Show it the next step of a paused emulation now and then. It changes nothing."""

    def __init__(self) -> None:
        self._finished_blocks = 0
        self._batch_start = 0.0
        self._trend: _LoopTrend | None = None
        self._outermost_loops: dict[PtxFunction, list[Loop]] = {}

    def look(self, step: ExecutionStep, seconds: float) -> LaunchProgress:
        """`seconds` have gone by since the launch started."""
        batch = step.batch
        if batch.first_block != self._finished_blocks:
            self._finished_blocks = batch.first_block
            self._batch_start = seconds
        seconds_in_batch = seconds - self._batch_start
        left_in_batch = self._seconds_left_in_loop(step, seconds)
        batch_seconds = None if left_in_batch is None else seconds_in_batch + left_in_batch
        if batch.first_block:
            usual_seconds = self._batch_start / batch.first_block * batch.block_count
            if seconds_in_batch <= _PATIENCE * usual_seconds:
                batch_seconds = max(usual_seconds, seconds_in_batch)

        block_count = batch.geometry.block_count
        if batch_seconds is None:
            return LaunchProgress(seconds, batch.first_block, block_count, None)
        batches_left = (block_count - batch.first_block) / batch.block_count
        return LaunchProgress(seconds, batch.first_block, block_count, batches_left * batch_seconds - seconds_in_batch)

    def _seconds_left_in_loop(self, step: ExecutionStep, seconds: float) -> float | None:
        place = self._outermost_loop(step)
        if place is None:
            return None
        if self._trend is None or (self._trend.frame, self._trend.loop) != place:
            self._trend = _LoopTrend(*place, seconds)
        return self._trend.seconds_left(step.lanes, seconds)

    def _outermost_loop(self, step: ExecutionStep) -> tuple[CallFrame, Loop] | None:
        """It may be in a caller."""
        outermost = None
        frame, instruction = step.frame, step.instruction
        while True:
            function = frame.function
            if function not in self._outermost_loops:
                self._outermost_loops[function] = [loop for loop in control_flow.loops(function) if not loop.parent]
            for loop in self._outermost_loops[function]:
                if any(function.instructions[position] is instruction for position in loop.body):
                    outermost = (frame, loop)
            if frame.caller is None:
                return outermost
            instruction = frame.caller.instruction
            frame = frame.caller.frame


class _LoopTrend:
    """Its arrays have a row for each exit test, and a column for each lane of the batch."""

    def __init__(self, frame: CallFrame, loop: Loop, seconds: float) -> None:
        self.frame = frame
        self.loop = loop
        self._tests = _exit_tests(frame.function, loop)
        self._start = seconds
        self._first_gaps = self._last_gaps = self._gaps()
        self._has_widened = np.zeros(self._first_gaps.shape, bool)
        self._looks = 0

    def seconds_left(self, lanes: Array, seconds: float) -> float | None:
        """Until the last of these lanes leaves the loop. None if any of them is not seen to near its end."""
        gaps = self._gaps()
        self._has_widened |= gaps > self._last_gaps
        self._last_gaps = gaps
        self._looks += 1
        if self._looks < _MIN_LOOKS or not self._tests:
            return None
        closed = (self._first_gaps - gaps)[:, lanes]
        is_closing = (closed > 0) & ~self._has_widened[:, lanes]
        if not is_closing.any(axis=0).all():
            return None
        share_left = np.where(is_closing, gaps[:, lanes] / np.maximum(closed, 1), np.inf)
        return float(share_left.min(axis=0).max()) * (seconds - self._start)

    def _gaps(self) -> Array:
        """How far apart the two sides of each test are."""
        lanes = self.frame.batch.lanes
        gaps = np.zeros((len(self._tests), len(lanes)), np.uint64)
        for row, test in enumerate(self._tests):
            datatype = test.mnemonic.type
            left, right = (self.frame.read(source, datatype, lanes) for source in test.effect.sources[:2])
            gaps[row] = (np.maximum(left, right) - np.minimum(left, right)).astype(f"u{datatype.size}")
        return gaps


def _exit_tests(function: PtxFunction, loop: Loop) -> list[Instruction]:
    """The comparisons of integers that decide whether a thread leaves a loop, other than by a trap."""
    body = [function.instructions[position] for position in sorted(loop.body)]
    deciding: list[Register] = []
    for position in sorted(loop.body):
        instruction = function.instructions[position]
        exits = [target for target in control_flow.successors(function, position) if target not in loop.body]
        returns = isinstance(instruction.effect, effects.FunctionReturn | effects.ThreadExit)
        if returns or not all(control_flow.leads_to_trap(function, target) for target in exits):
            deciding += instruction.registers_read
    tests = []
    for predicate in deciding:
        for instruction in body:
            if predicate not in instruction.registers_written:
                continue
            if instruction.mnemonic.opcode != "setp":
                deciding += [read for read in instruction.registers_read if read not in deciding]
            elif instruction.mnemonic.type.is_integer and isinstance(instruction.effect, effects.Arithmetic):
                tests.append(instruction)
    return tests
