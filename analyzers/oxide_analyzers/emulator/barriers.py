"""Hold threads at their block's barrier and at warp operations until their partners have arrived."""

from collections import defaultdict

import numpy as np

from oxide_analyzers.emulator import warps
from oxide_analyzers.emulator.events import BlockBarrierEvent, EventListeners, ExecutionStep, WarpSyncEvent, notify
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.named_barriers import barrier_at, reduce_predicates
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.datatypes import Array, DataType


class PlainBarriers:
    """No thread waits for one that has exited. Those that are released join `ready`."""

    def __init__(self, batch: Batch, ready: ThreadGroups, listeners: EventListeners) -> None:
        self._batch = batch
        self._ready = ready
        self._listeners = listeners.barrier
        self.has_exited = np.zeros(len(batch.lanes), bool)
        self.at_block_barrier = ThreadGroups()
        self.at_warp_sync = defaultdict[tuple[str, ...], ThreadGroups](ThreadGroups)
        """By the qualifiers of their operations. Machine code adds no keys, so their order here must not matter."""
        self._live_lanes: Array | None = None
        """For each warp, the mask of the lanes that have not exited. None if that has to be worked out again."""

    def exit(self, lanes: Array) -> None:
        self.has_exited[lanes] = True
        self._live_lanes = None

    def arrive_at_block_barrier(self, point: ProgramPoint, lanes: Array) -> None:
        self.at_block_barrier.add(point, lanes)

    def arrive_at_warp_sync(self, point: ProgramPoint, lanes: Array) -> None:
        qualifiers = _warp_sync_at(point).qualifiers
        self.at_warp_sync[qualifiers].add(point, lanes)
        self._release_warps(self.at_warp_sync[qualifiers])

    def release(self) -> None:
        """Lets all go whose partners have arrived or exited."""
        for _, waiting in sorted(self.at_warp_sync.items()):
            self._release_warps(waiting)
        if self.at_block_barrier:
            self._release_blocks()

    def break_deadlock(self) -> None:
        """For when no thread can run: warp operations go ahead without their missing lanes."""
        for _, waiting in sorted(self.at_warp_sync.items()):
            self._release_warps(waiting, without_missing=True)

    def _release_warps(self, waiting: ThreadGroups, without_missing: bool = False) -> None:
        """All these threads are at operations with the same qualifiers. Those with the same mask meet."""
        if not waiting:
            return
        groups = waiting.take_all()
        masks_by_group = [_masks_at(point, lanes) for point, lanes in groups]
        missing_by_group = self._missing_lanes([lanes for _, lanes in groups], masks_by_group)

        released = []
        for (point, lanes), masks, missing in zip(groups, masks_by_group, missing_by_group, strict=True):
            if not without_missing and missing.any():
                goes = missing == 0
                waiting.add(point, lanes[~goes])
                lanes = lanes[goes]
                masks = masks[goes]
                missing = missing[goes]
            if len(lanes) == 0:
                continue
            released.append(ExecutionStep(point.instruction, point.frame, lanes))
            self._ready.add(point.next, lanes)
            if isinstance(point.instruction.effect, effects.WarpElection):
                _elect(released[-1], masks & ~missing & self._live_lanes_beside(lanes))
            if self._listeners:
                exited = masks & ~self._live_lanes_beside(lanes)
                event = WarpSyncEvent(point.instruction, point.frame, lanes, masks, missing, exited, len(groups) == 1)
                notify(self._listeners, event)
        if released and isinstance(released[0].instruction.effect, effects.WarpCollective):
            warps.exchange(released)

    def _missing_lanes(self, lanes_by_group: list[Array], masks_by_group: list[Array]) -> list[Array]:
        """For each waiting thread, the lanes of its mask that have neither exited nor come with the same mask."""
        lanes = warps.concatenated(lanes_by_group)
        masks = warps.concatenated(masks_by_group)
        missing = masks & self._live_lanes_beside(lanes) & ~warps.lanes_with_same_mask(self._batch, lanes, masks)
        return warps.split_like(missing, lanes_by_group)

    def _live_lanes_beside(self, lanes: Array) -> Array:
        """For each of these lanes, the mask of those in its warp that have not exited."""
        if self._live_lanes is None:
            self._live_lanes = warps.warp_masks(self._batch, self._batch.lanes, ~self.has_exited)
        return np.asarray(self._live_lanes[self._batch.warps[lanes]])

    def _release_blocks(self) -> None:
        """A block goes on once all its threads are at a barrier, even if not at the same one."""
        batch = self._batch
        is_accounted_for = self.has_exited.copy()
        for lanes in self.at_block_barrier.values():
            is_accounted_for[lanes] = True
        is_block_complete = np.asarray(is_accounted_for.reshape(batch.block_count, -1).all(axis=1))
        voters = []
        for point, lanes in self.at_block_barrier.take_all():
            goes = is_block_complete[batch.geometry.block_of(lanes)]
            released = lanes if goes.all() else lanes[goes]
            self.at_block_barrier.add(point, lanes[~goes])
            self._ready.add(point.next, released)
            if self._listeners and len(released):
                notify(self._listeners, BlockBarrierEvent(point.instruction, point.frame, released, self.has_exited))
            if barrier_at(point).reduction and len(released):
                voters.append((point, released))
        if voters:
            reduce_predicates(voters, batch)


def _warp_sync_at(point: ProgramPoint) -> effects.WarpSync:
    effect = point.instruction.effect
    assert isinstance(effect, effects.WarpSync)
    return effect


def _elect(step: ExecutionStep, members: Array) -> None:
    """`members` has, for each lane, the mask of those that take part with it. The lowest is their leader."""
    leaders = np.log2(members & -members).astype(np.uint32)
    leader, is_leader = step.instruction.effect.results
    step.frame.write(leader, step.lanes, leaders)
    step.frame.write(is_leader, step.lanes, step.batch.lane_ids[step.lanes] == leaders)


def _masks_at(point: ProgramPoint, lanes: Array) -> Array:
    return point.frame.read_each(_warp_sync_at(point).mask, DataType.U32, lanes)
