"""Hold threads at a matrix instruction until their whole warp, or warpgroup, is there."""

import numpy as np

from oxide_analyzers.emulator import execution
from oxide_analyzers.emulator.async_findings import IncompleteWarp
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.ptx.async_effects import WarpWide
from oxide_analyzers.ptx.datatypes import Array


class WholeWarps:
    def __init__(self, device: EmulatedDevice, batch: Batch, ready: ThreadGroups) -> None:
        self._device = device
        self._batch = batch
        self._ready = ready
        self.waiting = ThreadGroups()

    def holds(self, point: ProgramPoint, lanes: Array) -> bool:
        """False if these lanes can run the instruction as they are. Otherwise it runs for those that it can."""
        if self._is_whole(point, lanes).all():
            return False
        self.waiting.add(point, lanes)
        lanes = self.waiting.pop(point)
        is_whole = np.broadcast_to(self._is_whole(point, lanes), lanes.shape)
        self.waiting.add(point, lanes[~is_whole])
        if is_whole.any():
            execution.execute(self._device, ExecutionStep(point.instruction, point.frame, lanes[is_whole]))
            self._ready.add(point.next, lanes[is_whole])
        return True

    def give_up(self, has_exited: Array | None = None) -> None:
        """Ends the launch if any thread waits. With `has_exited`, only if it waits for one of those."""
        for point, lanes in self.waiting.items():
            width = _width_at(point)
            indices = self._batch.index_in_block[lanes]
            for lane, index in dict(zip((lanes - indices % width).tolist(), indices.tolist(), strict=True)).items():
                exists = np.arange(width) + index - index % width < self._batch.geometry.threads_per_block
                partners = lane + np.arange(width) * exists
                is_lost = ~exists | (~np.isin(partners, lanes) if has_exited is None else has_exited[partners])
                if is_lost.any():
                    thread = self._batch.thread(lanes[np.searchsorted(lanes, lane)])
                    absent = int(is_lost.argmax())
                    raise LaunchAbortedError(
                        IncompleteWarp(instructions=(point.site,), threads=(thread,), width=width, absent=absent)
                    )

    def _is_whole(self, point: ProgramPoint, lanes: Array) -> Array:
        """For each of these lanes, whether all its partners are among them."""
        width = _width_at(point)
        if len(lanes) == len(self._batch.lanes) and self._batch.geometry.threads_per_block % width == 0:
            return np.ones(1, bool)
        firsts = lanes - self._batch.index_in_block[lanes] % width
        return np.asarray(np.bincount(firsts)[firsts] == width)


def _width_at(point: ProgramPoint) -> int:
    effect = point.instruction.effect
    assert isinstance(effect, WarpWide)
    return effect.width
