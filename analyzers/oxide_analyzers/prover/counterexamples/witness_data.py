"""The data that a replayed fault depends on.

The emulator may find the fault in other threads than the solver's, so the elements that the solver chose will not do.
"""

import contextlib
from collections.abc import Collection, Mapping

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.events import AccessEvent, Observer
from oxide_analyzers.prover.verdicts import BufferElement
from oxide_analyzers.ptx.datatypes import Array

_MAX_ELEMENTS_OF_A_THREAD = 6


class _ReadWatcher(Observer):
    """Notes where some threads read some buffers."""

    def __init__(self, thread_numbers: Collection[int], buffers: Collection[str]) -> None:
        self._buffers = buffers
        self.reads: dict[int, dict[tuple[str, int], int]] = {number: {} for number in thread_numbers}
        """For each thread, the size of what it read at each offset of each buffer."""

    def on_access(self, event: AccessEvent) -> None:
        if event.operand.writes:
            return
        for part in event.in_bounds:
            name = part.region.name
            if name is None or name not in self._buffers:
                continue
            for number, reads in self.reads.items():
                for offset in part.offsets[part.lanes + event.batch.first_thread == number]:
                    reads[name, int(offset)] = part.size


def data_read_by(
    threads: Collection[Thread],
    launch: emulator.EmulatedLaunch,
    buffers: Mapping[str, Array],
    element_sizes: Mapping[str, int],
) -> dict[BufferElement, int] | None:
    """What the threads read of the buffers that have a size here. None if that is nothing, or too much to list."""
    watcher = _ReadWatcher([_number_of(thread, launch) for thread in threads], element_sizes)
    with contextlib.suppress(emulator.CannotEmulateError):
        emulator.CheckedRun(launch, [watcher]).emulation.run()
    if any(len(reads) > _MAX_ELEMENTS_OF_A_THREAD for reads in watcher.reads.values()):
        return None
    data = {}
    for reads in watcher.reads.values():
        for (name, offset), size in reads.items():
            value = buffers[name][offset : offset + size].tobytes()
            data[BufferElement(name, offset // element_sizes[name])] = int.from_bytes(value, "little")
    return data or None


def _number_of(thread: Thread, launch: emulator.EmulatedLaunch) -> int:
    """Counted through the whole grid, with x running fastest."""
    return int(np.ravel_multi_index(thread.thread + thread.block, launch.block + launch.grid, order="F"))
