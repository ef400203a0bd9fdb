"""Report uses of a block's shared memory that may come before the block starts, or after it exits."""

from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.async_findings import AbsentBlock, ExitInFlight
from oxide_analyzers.emulator.events import AccessEvent, ExitEvent, Observer, RegionAccess
from oxide_analyzers.emulator.findings import BufferLocation, FindingLog
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.observers.async_order import AsyncOrder
from oxide_analyzers.emulator.observers.clocks import COLUMN_SHIFT, VALUE_MASK
from oxide_analyzers.emulator.thread_groups import grouped
from oxide_analyzers.ptx.async_effects import BulkCopy
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_USE = np.dtype([("value", np.int32), ("number", np.int32), ("lane", np.int32), ("offset", np.int32)])


class _Access(NamedTuple):
    instruction: Instruction
    region: MemoryRegion
    writes: bool


class BlockLifetimeChecker(Observer):
    def __init__(self, log: FindingLog, order: AsyncOrder) -> None:
        self._log = log
        self._order = order

    def on_batch(self, batch: Batch) -> None:
        self._batch = batch
        self._accesses: list[_Access] = []
        self._last_uses = np.zeros((batch.block_count, self._order.clocks.width), _USE)
        """By block and by column of the clocks: the latest use that the block must know of before it exits."""
        self._is_gone = np.zeros(batch.block_count, bool)

    def on_access(self, event: AccessEvent) -> None:
        is_bulk = event.operand.is_async and isinstance(event.instruction.effect, BulkCopy)
        if is_bulk or self._batch.geometry.blocks_per_cluster > 1:
            for part in event.in_bounds:
                if part.region.space is StateSpace.SHARED:
                    self._note_uses(event, part, is_bulk)

    def _note_uses(self, event: AccessEvent, part: RegionAccess, is_bulk: bool) -> None:
        geometry = self._batch.geometry
        owners = part.indices * part.size // part.region.stride
        is_remote = owners != geometry.block_of(part.lanes)
        is_first_piece = np.diff(part.lanes, prepend=-1) != 0
        (positions,) = np.nonzero((is_remote | is_bulk) & is_first_piece)
        if len(positions) == 0:
            return
        lanes = part.lanes[positions]
        owners = owners[positions]
        marks = self._order.marks(event, lanes)
        uses = np.zeros(len(positions), _USE)
        uses["value"] = marks & VALUE_MASK
        uses["number"] = len(self._accesses)
        uses["lane"] = lanes
        uses["offset"] = part.offsets[positions]
        self._accesses.append(_Access(event.site, part.region, event.operand.writes))
        self._last_uses[owners, marks >> COLUMN_SHIFT] = uses

        uses = uses[is_remote[positions]]
        owners = owners[is_remote[positions]]
        for rank, among in grouped(owners % geometry.blocks_per_cluster):
            threads = slice(rank * geometry.threads_per_block, (rank + 1) * geometry.threads_per_block)
            has_started = self._order.clocks.has_heard_from(uses["lane"][among], threads)
            for position in among[~has_started][:1]:
                self._report(uses[position], int(owners[position]), has_started=False)
        for position in np.flatnonzero(self._is_gone[owners])[:1]:
            self._report(uses[position], int(owners[position]))

    def on_exit(self, event: ExitEvent) -> None:
        """A block lives as long as its last thread, so it is enough that any of them knows of a use."""
        batch = self._batch
        is_gone = np.asarray(event.has_exited.reshape(batch.block_count, -1).all(axis=1))
        for block in np.flatnonzero(is_gone & ~self._is_gone).tolist() if self._accesses else ():
            known = self._order.clocks.blank()
            self._order.clocks.release(batch.lanes.reshape(batch.block_count, -1)[block], known, self._order.now)
            uses = self._last_uses[block]
            unknown = uses[uses["value"] > known]
            for _, positions in grouped(unknown["number"]):
                self._report(unknown[positions[0]], block)
        self._is_gone = is_gone

    def _report(self, use: np.void, block: int, has_started: bool = True) -> None:
        geometry = self._batch.geometry
        instruction, region, writes = self._accesses[use["number"]]
        location = BufferLocation.of(region, use["offset"])
        thread = self._batch.thread(use["lane"])
        if use["lane"] // geometry.threads_per_block != block:
            threads = (thread, self._batch.thread(block * geometry.threads_per_block))
            self._log.add(
                AbsentBlock(instructions=(instruction,), threads=threads, location=location, has_started=has_started)
            )
        elif not any(finding.is_error for finding in self._log.findings):  # or else this only follows from that
            self._log.add(
                ExitInFlight(instructions=(instruction,), threads=(thread,), location=location, writes=writes)
            )
