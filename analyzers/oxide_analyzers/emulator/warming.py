"""Decide when a launch has run for long enough to be worth compiling."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import ExecutionStep, Observer

if TYPE_CHECKING:
    from oxide_analyzers.emulator.native.checks import CompiledChecks
    from oxide_analyzers.emulator.native.runner import NativeRunner

HOT_WORK = 2 * 10**7
"""In lanes that run an instruction. The interpreter takes about as long for these as LLVM takes to compile a kernel."""
_WORK_OF_A_STEP = 2000
"""An instruction costs the interpreter about as much as this many lanes do, before its first lane."""


class Warming:
    def __init__(self, device: EmulatedDevice, observers: Sequence[Observer], checks: "CompiledChecks | None") -> None:
        self._device = device
        self._observers = observers
        self._checks = checks
        self._work_to_go = float("inf") if device.listeners.line else HOT_WORK
        self._runner: NativeRunner | None = None

    def runner_for(self, step: ExecutionStep) -> "NativeRunner | None":
        """None while the launch is cold. The step then counts as interpreted, in this batch and in those to come."""
        if self._runner is None:
            batch = step.batch
            batches_to_go = (batch.geometry.block_count - batch.first_block) / batch.block_count
            self._work_to_go -= (len(step.lanes) + _WORK_OF_A_STEP) * batches_to_go
            if self._work_to_go < 0:
                self._start_runner()
        return self._runner

    def _start_runner(self) -> None:
        """Without LLVM, or where the system forbids a process to make machine code, the interpreter goes on."""
        self._work_to_go = float("inf")
        with contextlib.suppress(ImportError, OSError):
            from oxide_analyzers.emulator.native.runner import NativeRunner

            self._runner = NativeRunner(self._device, self._observers, self._checks)
            self._work_to_go = 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_runner": None}
