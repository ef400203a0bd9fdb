"""Hold threads at barriers and warp operations until their partners have arrived."""

import numpy as np

from oxide_analyzers.emulator import warps
from oxide_analyzers.emulator.events import BlockBarrierEvent, EventListeners, WarpSyncEvent, notify
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array, DataType


class WaitingThreads:
    """No thread waits for one that has exited. Those that are released join `ready`."""

    def __init__(self, batch: Batch, ready: ThreadGroups, listeners: EventListeners) -> None:
        self._batch = batch
        self._ready = ready
        self._listeners = listeners.barrier
        self._has_exited = np.zeros(len(batch.lanes), bool)
        self._at_block_barrier = ThreadGroups()
        self._at_warp_sync = ThreadGroups()

    def exit(self, lanes: Array) -> None:
        self._has_exited[lanes] = True

    def arrive_at_block_barrier(self, point: ProgramPoint, lanes: Array) -> None:
        self._at_block_barrier.add(point, lanes)

    def arrive_at_warp_sync(self, point: ProgramPoint, lanes: Array) -> None:
        self._at_warp_sync.add(point, lanes)
        self._release_warps(point)

    def release(self) -> None:
        """Lets all go whose partners have arrived or exited."""
        for point in list(self._at_warp_sync):
            self._release_warps(point)
        if self._at_block_barrier:
            self._release_blocks()

    def break_deadlock(self) -> None:
        """For when no thread can run: warp operations go ahead without their missing lanes."""
        for point in list(self._at_warp_sync):
            self._release_warps(point, without_missing=True)

    def _release_warps(self, point: ProgramPoint, without_missing: bool = False) -> None:
        batch = self._batch
        effect = point.instruction.effect
        assert isinstance(effect, effects.WarpSync)
        lanes = self._at_warp_sync.pop(point)
        masks = point.frame.read_each(effect.mask, DataType.U32, lanes)
        elsewhere = warps.warp_masks(batch, batch.lanes, ~self._has_exited) & ~warps.warp_masks(batch, lanes)
        missing = masks & elsewhere[batch.warps[lanes]]
        goes = (missing == 0) | without_missing
        self._at_warp_sync.add(point, lanes[~goes])
        released = lanes[goes]
        if len(released) == 0:
            return
        if self._listeners:
            notify(self._listeners, WarpSyncEvent(point.instruction, point.frame, released, masks[goes], missing[goes]))
        if isinstance(effect, effects.WarpCollective):
            warps.exchange(point.frame, effect, released)
        self._ready.add(point.next, released)

    def _release_blocks(self) -> None:
        """A block goes on once all its threads are at a barrier, even if not at the same one."""
        batch = self._batch
        is_accounted_for = self._has_exited.copy()
        for lanes in self._at_block_barrier.values():
            is_accounted_for[lanes] = True
        is_block_complete = np.asarray(is_accounted_for.reshape(batch.block_count, -1).all(axis=1))
        for point, lanes in self._at_block_barrier.take_all():
            goes = is_block_complete[batch.geometry.block_of(lanes)]
            released = lanes if goes.all() else lanes[goes]
            self._at_block_barrier.add(point, lanes[~goes])
            self._ready.add(point.next, released)
            if self._listeners and len(released):
                notify(self._listeners, BlockBarrierEvent(point.instruction, point.frame, released, self._has_exited))
