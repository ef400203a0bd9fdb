"""One launch on the emulator, which can be paused before any instruction."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oxide_analyzers.emulator import loader
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import ExecutionStep, Observer
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.emulator.scheduler import BatchScheduler
from oxide_analyzers.emulator.warming import Warming

if TYPE_CHECKING:
    from oxide_analyzers.emulator.native.checks import CompiledChecks


class Emulation:
    """It starts paused, before its first instruction. Neither pauses nor observers change what it computes.

    All its state is plain data, so `copy.deepcopy` makes a checkpoint. After a `CannotEmulateError` it cannot go on.
    """

    def __init__(
        self, launch: EmulatedLaunch, observers: Sequence[Observer] = (), checks: "CompiledChecks | None" = None
    ) -> None:
        """`checks` takes the place of some of the observers, while the launch runs as machine code."""
        self._device = EmulatedDevice(launch, observers)
        self._checks = checks
        self._warming = Warming(self._device, observers, checks)
        self._remaining_batches = list(loader.batches(launch))[::-1]
        self._scheduler: BatchScheduler | None = None
        self.fault: RuntimeFinding | None = None
        """What ended the launch early, as it would on a GPU: a trap, or an illegal address."""
        self._start_next_batch()

    @property
    def next_step(self) -> ExecutionStep | None:
        """The instruction that runs next, and its threads. None once the launch has ended."""
        return self._scheduler.next_step if self._scheduler else None

    @property
    def buffers(self) -> dict[str, MemoryRegion]:
        """The launch's buffers, by name."""
        return self._device.loader.buffers

    @property
    def mbarriers(self) -> list[Mbarrier]:
        """Those of the running batch."""
        return list(self._device.loader.mbarriers.by_place.values())

    @property
    def printed(self) -> str:
        return "".join(self._device.printed)

    def change_observers(self, observers: Sequence[Observer]) -> None:
        """From the next step on, these are all the observers."""
        self._device.listeners.change_to(observers)
        self._warming = Warming(self._device, observers, self._checks)

    def step(self) -> None:
        """Runs one instruction for one group of threads."""
        self.run(until=lambda step: True)

    def run(self, until: Callable[[ExecutionStep], bool] | None = None) -> None:
        """Goes on to the end, or pauses before the first step after `next_step` for which `until` is true.

        With `until`, every instruction is interpreted. To pause only now and then, call `advance` in a loop.
        """
        with np.errstate(all="ignore"):
            while self._scheduler is not None:
                self._go_on(self._scheduler, may_compile=until is None)
                if until and (step := self.next_step) and until(step):
                    return

    def advance(self) -> None:
        """Runs one instruction, or as many as machine code does in some tens of milliseconds."""
        if self._scheduler is not None:
            with np.errstate(all="ignore"):
                self._go_on(self._scheduler, may_compile=True)

    def _go_on(self, scheduler: BatchScheduler, may_compile: bool) -> None:
        assert scheduler.next_step is not None
        try:
            if may_compile and (runner := self._warming.runner_for(scheduler.next_step)):
                scheduler.run_stretch(runner)
            else:
                scheduler.step()
        except LaunchAbortedError as error:
            self.fault = error.fault
            self._scheduler = None
            return
        if scheduler.next_step is None:
            self._start_next_batch()

    def _start_next_batch(self) -> None:
        self._scheduler = None
        while self._remaining_batches and self._scheduler is None:
            scheduler = BatchScheduler(self._device, self._remaining_batches.pop())
            if scheduler.next_step is not None:  # an empty kernel has none
                self._scheduler = scheduler
