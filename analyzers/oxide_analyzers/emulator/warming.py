"""Decide when a launch has run for long enough to be worth compiling."""

import contextlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.events import ExecutionStep, Observer

if TYPE_CHECKING:
    from oxide_analyzers.emulator.native.checks import CompiledChecks
    from oxide_analyzers.emulator.native.runner import NativeRunner

HOT_WORK = 4 * 10**7
"""In lanes that run an arithmetic instruction. The interpreter takes about a tenth of a second for these."""
_SHARE_ONCE_COMPILED = 0.1
"""Of that work, in a process that has compiled the driver and the common instructions for an earlier launch."""
_WEIGHT_OF_AN_ACCESS = 12
_WORK_OF_A_STEP = 2000
"""An instruction costs the interpreter about as much as this many lanes do, before its first lane."""


class Warming:
    _has_compiled = False

    def __init__(self, device: EmulatedDevice, observers: Sequence[Observer], checks: "CompiledChecks | None") -> None:
        self._device = device
        self._observers = observers
        self._checks = checks
        hot_work = HOT_WORK * _SHARE_ONCE_COMPILED if Warming._has_compiled else HOT_WORK
        self._work_to_go = math.inf if device.listeners.line else hot_work
        self._runner: NativeRunner | None = None

    def runner_for(self, step: ExecutionStep) -> "NativeRunner | None":
        """None while the launch is cold. The step then counts as interpreted, in this batch and in those to come."""
        if self._runner is None:
            batch = step.batch
            batches_to_go = (batch.geometry.block_count - batch.first_block) / batch.block_count
            weight = _WEIGHT_OF_AN_ACCESS if step.instruction.effect.accesses else 1
            self._work_to_go -= (len(step.lanes) + _WORK_OF_A_STEP) * weight * batches_to_go
            if self._work_to_go < 0:
                self._start_runner()
        return self._runner

    def _start_runner(self) -> None:
        """Without LLVM, or where the system forbids a process to make machine code, the interpreter goes on."""
        self._work_to_go = math.inf
        with contextlib.suppress(ImportError, OSError):
            from oxide_analyzers.emulator.native.runner import NativeRunner

            self._runner = NativeRunner(self._device, self._observers, self._checks)
            self._work_to_go = 0
            Warming._has_compiled = True

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_runner": None}
