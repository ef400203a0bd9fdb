"""How observers come along into machine code, where there are no events."""

from collections.abc import Sequence
from typing import Protocol

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import Observer
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.native.routines import Routine
from oxide_analyzers.emulator.native.structs import Struct


class RunningChecks(Protocol):
    """Both routines take the machine and `state`, and give a `Status`. They change nothing unless that is `DONE`."""

    @property
    def state(self) -> Struct: ...

    @property
    def check_access(self) -> Routine:
        """Called once the machine's `access` is known, and before it is made."""

    @property
    def pass_barrier(self) -> Routine:
        """Called when the whole batch passes a block barrier."""

    @property
    def allows_shuffles(self) -> bool:
        """Whether a shuffle by whole warps may go unseen."""

    def start_batch(self, batch: Batch) -> None:
        """The machine's list of regions starts anew."""

    def add_region(self, region: MemoryRegion) -> None: ...

    def prepare(self, region_number: int, writes: bool) -> None:
        """The answer to `NEEDS_PREPARATION`."""

    def enter(self) -> None:
        """Before machine code runs."""

    def leave(self, frame: CallFrame) -> None:
        """After it has run. This tells the observers what they have missed."""


class CompiledChecks(Protocol):
    """Stands in for some observers. Any other one keeps the instructions that it listens to in the interpreter."""

    @property
    def observers(self) -> Sequence[Observer]: ...

    def start(self) -> RunningChecks:
        """Called only if a launch runs for long enough to be compiled."""
