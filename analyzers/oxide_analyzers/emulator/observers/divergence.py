"""Report barriers and warp operations that not all of their threads reach."""

import numpy as np

from oxide_analyzers.emulator.events import BarrierEvent, BlockBarrierEvent, ExecutionStep, Observer, WarpSyncEvent
from oxide_analyzers.emulator.findings import DivergentBarrier, FindingLog, LaneNotInMask, MissingLane
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import WarpCollective, WarpSync


class DivergenceChecker(Observer):
    def __init__(self, log: FindingLog) -> None:
        self._log = log

    def on_arrival(self, event: ExecutionStep) -> None:
        effect = event.instruction.effect
        if not isinstance(effect, WarpSync):
            return
        masks = event.frame.read(effect.mask, DataType.U32, event.lanes)
        is_left_out = masks >> event.batch.lane_ids[event.lanes].astype(np.uint32) & 1 == 0
        if is_left_out.any():
            thread = event.thread(event.lanes[is_left_out.argmax()])
            self._log.add(LaneNotInMask(instructions=(event.instruction,), threads=(thread,)))

    def on_barrier(self, event: BarrierEvent) -> None:
        if isinstance(event, BlockBarrierEvent):
            self._check_whole_blocks(event)
        elif isinstance(event, WarpSyncEvent):
            self._check_no_lane_is_missing(event)

    def _check_whole_blocks(self, event: BlockBarrierEvent) -> None:
        batch = event.batch
        if len(event.lanes) == len(batch.lanes):
            return
        is_here = np.zeros(len(batch.lanes), bool)
        is_here[event.lanes] = True
        by_block = is_here.reshape(batch.block_count, -1)
        is_divergent = by_block.any(axis=1) & ~by_block.all(axis=1)
        if not is_divergent.any():
            return
        block = is_divergent.argmax()
        first_lane = block * batch.geometry.threads_per_block
        present = int(first_lane + by_block[block].argmax())
        absent = int(first_lane + by_block[block].argmin())
        finding = DivergentBarrier(
            instructions=(event.instruction,),
            threads=(event.thread(present), event.thread(absent)),
            other_has_exited=bool(event.has_exited[absent]),
        )
        self._log.add(finding)

    def _check_no_lane_is_missing(self, event: WarpSyncEvent) -> None:
        """A plain warp barrier is let off, because its lanes may meet at different instructions."""
        if not isinstance(event.instruction.effect, WarpCollective) or not event.missing.any():
            return
        position = event.missing.argmax()
        missing = int(event.missing[position])
        lowest_bit = (missing & -missing).bit_length() - 1
        thread = event.thread(event.lanes[position])
        self._log.add(MissingLane(instructions=(event.instruction,), threads=(thread,), lane_id=lowest_bit))
