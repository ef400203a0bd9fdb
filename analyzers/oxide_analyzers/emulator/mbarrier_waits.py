"""Hold the threads whose wait on an mbarrier would fail.

Such a wait gives up after a time, and the kernel may then do something else. So when nothing else can run, the waits
fail. It is a deadlock only if the threads keep coming back, with nothing changed.
"""

from collections.abc import Iterator

import numpy as np

from oxide_analyzers.emulator import mbarrier_instructions
from oxide_analyzers.emulator.async_findings import MbarrierStall, Stall
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.frames import CallFrame, ProgramPoint
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array, DataType

_PATIENCE = 64
"""How often other threads may poll memory before the waits fail, in case it is these threads that they poll for."""
_COMPARED_FAILURES = (2, 3)
"""If all registers are the same at both of these, the threads spin for ever."""
_MAX_FAILURES = 2**11
"""Threads that count their attempts get this many."""


class MbarrierWaits:
    def __init__(self, device: EmulatedDevice, ready: ThreadGroups) -> None:
        self._device = device
        self._ready = ready
        self.waiting = ThreadGroups()
        self._idle_rounds = 0
        self._failures = 0
        self._progress = -1
        self._registers_hash = 0

    def release(self) -> None:
        self._idle_rounds += 1
        if self._idle_rounds > _PATIENCE:
            self._fail()
        for point, lanes in self.waiting.take_all():
            passes = mbarrier_instructions.would_pass(
                self._device, ExecutionStep(point.instruction, point.frame, lanes)
            )
            self.waiting.add(point, lanes[~passes])
            if passes.any():
                self._idle_rounds = 0
                self._run(point, lanes[passes])

    def time_out(self, progress: int) -> None:
        """Lets the waits fail, unless that has proved useless. `progress` rises whenever any thread gets anywhere."""
        self._failures = self._failures + 1 if progress == self._progress else 0
        self._progress = progress
        if self._failures in _COMPARED_FAILURES:
            previous, self._registers_hash = self._registers_hash, hash(tuple(self._registers()))
            if self._failures == _COMPARED_FAILURES[-1] and previous == self._registers_hash:
                return
        if self._failures < _MAX_FAILURES:
            self._fail()

    def stalls(self) -> Iterator[tuple[ProgramPoint, Array, Stall]]:
        for point, lanes in self.waiting.items():
            step = ExecutionStep(point.instruction, point.frame, lanes)
            addresses = step.addresses_of(point.instruction.effect.accesses[0])
            for mbarrier, positions in mbarrier_instructions.shares(self._device, step, addresses):
                stall = MbarrierStall(
                    mbarrier.location,
                    mbarrier.phase,
                    mbarrier.expected_arrivals,
                    mbarrier.arrivals,
                    mbarrier.expected_bytes,
                    mbarrier.arrived_bytes,
                )
                yield point, lanes[positions], stall

    def _fail(self) -> None:
        self._idle_rounds = 0
        for point, lanes in self.waiting.take_all():
            self._run(point, lanes)

    def _run(self, point: ProgramPoint, lanes: Array) -> None:
        effect = point.instruction.effect
        assert isinstance(effect, effects.MbarrierOperation)
        mbarrier_instructions.operate(self._device, ExecutionStep(point.instruction, point.frame, lanes), effect)
        self._ready.add(point.next, lanes)

    def _registers(self) -> Iterator[int]:
        """A hash of where each group waits, and of each register of each call that it is in."""
        for point, lanes in self.waiting.items():
            yield hash((point.instruction.start, lanes.tobytes()))
            frame: CallFrame | None = point.frame
            while frame is not None:
                instructions = frame.function.instructions
                for register in dict.fromkeys(written for each in instructions for written in each.registers_written):
                    yield hash(np.ascontiguousarray(frame.read(register, DataType.U64, lanes)).tobytes())
                frame = frame.caller.frame if frame.caller else None
