"""Report barriers and warp operations that not all of their threads reach."""

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator import warps
from oxide_analyzers.emulator.events import BarrierEvent, BlockBarrierEvent, ExecutionStep, Observer, WarpSyncEvent
from oxide_analyzers.emulator.findings import DivergentBarrier, FindingLog, LaneNotInMask, LaneOutOfStep, MissingLane
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import WarpCollective, WarpSync


class DivergenceChecker(Observer):
    def __init__(self, log: FindingLog) -> None:
        self._log = log
        self._strayed: Array | None = None
        """For each warp, the mask of the lanes that have met one at another instruction. None until any has."""
        self._strayed_through: dict[int, Array] = {}
        """By the position of an instruction: the same, for those lanes that have run it since."""

    @property
    def has_strayed_lanes(self) -> bool:
        """Until it has, a shuffle by whole warps tells it nothing."""
        return self._strayed is not None

    def on_batch(self, batch: Batch) -> None:
        self._strayed = None
        self._strayed_through.clear()

    def on_arrival(self, event: ExecutionStep) -> None:
        effect = event.instruction.effect
        if not isinstance(effect, WarpSync):
            return
        masks = event.frame.read(effect.mask, DataType.U32, event.lanes)
        is_left_out = masks >> event.batch.lane_ids[event.lanes].astype(np.uint32) & 1 == 0
        if is_left_out.any():
            thread = event.thread(event.lanes[is_left_out.argmax()])
            self._log.add(LaneNotInMask(instructions=(event.site,), threads=(thread,)))

    def on_barrier(self, event: BarrierEvent) -> None:
        if isinstance(event, BlockBarrierEvent):
            self._check_whole_blocks(event)
        elif isinstance(event, WarpSyncEvent):
            self._check_no_lane_is_missing(event)
            if isinstance(event.instruction.effect, WarpCollective):
                self._check_lanes_are_in_step(event)

    def _check_whole_blocks(self, event: BlockBarrierEvent) -> None:
        batch = event.batch
        if len(event.lanes) == len(batch.lanes):
            return
        is_here = np.zeros(len(batch.lanes), bool)
        is_here[event.lanes] = True
        by_block = is_here.reshape(batch.block_count, -1)
        is_absent = by_block.any(axis=1, keepdims=True) & ~by_block
        if not is_absent.any():
            return
        waits_elsewhere = is_absent.ravel() & ~event.has_exited
        absent = int(waits_elsewhere.argmax() if waits_elsewhere.any() else is_absent.argmax())
        block = absent // batch.geometry.threads_per_block
        present = int(block * batch.geometry.threads_per_block + by_block[block].argmax())
        finding = DivergentBarrier(
            instructions=(event.site,),
            threads=(event.thread(present), event.thread(absent)),
            other_has_exited=bool(event.has_exited[absent]),
        )
        self._log.add(finding)

    def _check_no_lane_is_missing(self, event: WarpSyncEvent) -> None:
        if event.missing.any():
            thread, lane_id = _first_thread_and_lane(event, event.missing)
            self._log.add(MissingLane(instructions=(event.site,), threads=(thread,), lane_id=lane_id))

    def _check_lanes_are_in_step(self, event: WarpSyncEvent) -> None:
        """Lanes that skip a shuffle meet the others with their next one instead, and end up one short."""
        batch = event.batch
        if not event.is_alone:
            elsewhere = event.masks & ~event.missing & ~event.exited & ~warps.ballot(batch, event.lanes)
            strayed = warps.warp_masks(batch, event.lanes, elsewhere != 0)
            self._strayed = strayed if self._strayed is None else self._strayed | strayed
        if self._strayed is None:
            return

        earlier = self._strayed_through.setdefault(event.instruction.start, np.zeros_like(self._strayed))
        gone = event.exited & earlier[batch.warps[event.lanes]]
        if gone.any():
            thread, lane_id = _first_thread_and_lane(event, gone)
            self._log.add(LaneOutOfStep(instructions=(event.site,), threads=(thread,), lane_id=lane_id))
        earlier |= self._strayed & warps.warp_masks(batch, event.lanes)


def _first_thread_and_lane(event: WarpSyncEvent, masks: Array) -> tuple[Thread, int]:
    """The first thread whose mask is not empty, and the lowest lane in that."""
    position = (masks != 0).argmax()
    mask = int(masks[position])
    return event.thread(event.lanes[position]), (mask & -mask).bit_length() - 1
