"""The observer that counts what the sampled blocks and iterations do, each as often as it stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.cost.buffers import GlobalMemory, PagedBuffer
from oxide_analyzers.cost.bulk_copies import BulkCopyTally
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.cost.loop_sampling import LoopVisit
from oxide_analyzers.cost.requests import Region, RequestKind, RequestTally, WarpLayout
from oxide_analyzers.cost.skeleton import (
    IS_EMULATED,
    AccessProbe,
    BlockProbe,
    BulkCopyProbe,
    CallProbe,
    ExitTestProbe,
    HeaderProbe,
    LatchProbe,
    Skeleton,
)
from oxide_analyzers.emulator import atomics
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import LineEvent, Observer
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import StateSpace

_STEPS_BEFORE_HURRYING = 20_000
_MAX_STEPS = 80_000
_MAX_STEPS_WITH_NO_COUNTER = 16_000
"""For one run of a loop. On made-up data a search may never end, and other kernels wait for their estimates."""
_ATOMICS_PER_STEP = 8
"""Updates of one address are made one after another, so they take longer than other steps."""


@dataclass(slots=True)
class Passes:
    """How often a basic block is run in the whole launch."""

    by_warps: float = 0
    by_lanes: float = 0
    by_blocks: float = 0
    """A block of threads counts as often as the warp that is here most."""


class CostCounter(Observer):
    def __init__(
        self,
        skeleton: Skeleton,
        memory: GlobalMemory,
        block_weights: Mapping[int, int],
        warps_per_block: int,
        box_bytes: Mapping[str, int],
    ) -> None:
        """`block_weights` says how many blocks each stands for, by their numbers and in the order that they run."""
        self._blocks = list(block_weights)
        self._block_weights = np.array(list(block_weights.values()), float)
        self.passes: dict[BlockProbe, Passes] = {}
        self.tallies: dict[tuple[AccessProbe, int], RequestTally] = {}
        """By the instruction's access, and the address of the region."""
        self.bulk_copies = BulkCopyTally(memory, box_bytes)
        self.entries: dict[Loop, float] = {}
        """How often warps enter each loop."""
        self.work_by_warp = np.zeros((len(block_weights), warps_per_block))
        self._probes = skeleton.probes
        self._memory = memory
        self.steps = 0
        self._weights = np.zeros(0)
        self._weights_of_calls: dict[CallFrame, Array] = {}
        self._visits: dict[tuple[CallFrame, Loop], LoopVisit] = {}
        self._latest_layout: tuple[Array, Array, WarpLayout] | None = None

    @property
    def work_of_each_block(self) -> dict[int, float]:
        """By the numbers of those that ran, with no weights."""
        return dict(zip(self._blocks, (self.work_by_warp.sum(axis=1) / self._block_weights).tolist(), strict=True))

    @property
    def share_of_busiest_warp(self) -> float:
        """How much of `by_blocks` one warp goes through. Warps that take different branches wait side by side."""
        of_busiest = self.work_by_warp.max(axis=1).sum()
        return float(of_busiest / sum(probe.work * passes.by_blocks for probe, passes in self.passes.items()))

    def on_batch(self, batch: Batch) -> None:
        self._weights = self._block_weights[batch.first_block + batch.geometry.block_of(batch.lanes)]
        self._weights_of_calls.clear()
        self._visits.clear()

    def on_line(self, event: LineEvent) -> None:
        self.steps += 1
        match probe := self._probes.get(id(event.instruction)):
            case None:
                pass
            case AccessProbe():
                self._count_access(event, probe)
            case BulkCopyProbe() if len(event.active_lanes):
                weights = self._weights_in(event.frame, probe.loop)
                self.bulk_copies.add(event, probe.instruction, event.active_lanes, weights, _variables_of(event.frame))
            case BlockProbe():
                self._count_pass(event, probe)
            case HeaderProbe():
                self._start_iteration(event, probe)
            case LatchProbe():
                self._visits[event.frame, probe.loop].goes_round = True
            case ExitTestProbe():
                self._visits[event.frame, probe.loop].note_test(event, probe.test)
            case CallProbe():
                self._weights_of_calls[event.frame] = self._weights_in(event.frame, probe.loop)

    # Weights

    def _weights_in(self, frame: CallFrame, loop: Loop | None) -> Array:
        while loop is not None:
            if visit := self._visits.get((frame, loop)):
                return visit.weights
            loop = loop.parent  # a loop with two entrances may be entered past its header
        return self._weights if frame.caller is None else self._weights_of_calls[frame.caller.frame]

    def _layout(self, batch: Batch, lanes: Array, weights: Array) -> WarpLayout:
        """The same lanes usually run many instructions in a row."""
        if self._latest_layout is None or self._latest_layout[0] is not lanes or self._latest_layout[1] is not weights:
            self._latest_layout = (lanes, weights, WarpLayout(batch, lanes, weights))
        return self._latest_layout[2]

    def _start_iteration(self, event: LineEvent, probe: HeaderProbe) -> None:
        loop = probe.exits.loop
        visit = self._visits.get((event.frame, loop))
        if visit is None or not visit.goes_round:
            visit = LoopVisit(probe, self._weights_in(event.frame, loop.parent), self.steps)
            self._visits[event.frame, loop] = visit
            entering = self._layout(event.batch, event.lanes, visit.weights).weights.sum()
            self.entries[loop] = self.entries.get(loop, 0) + float(entering)
        is_hopeless = not probe.exits.counters and self.steps - visit.first_step > _MAX_STEPS_WITH_NO_COUNTER
        if is_hopeless or self.steps > _MAX_STEPS:
            raise CannotEstimateError("a loop runs too long, and no counter says when it ends", probe.exits.line)
        visit.goes_round = False
        visit.start_iteration(event, self.steps, is_hurried=self.steps > _STEPS_BEFORE_HURRYING)

    # Counting

    def _count_pass(self, event: LineEvent, probe: BlockProbe) -> None:
        batch = event.batch
        layout = self._layout(batch, event.lanes, self._weights_in(event.frame, probe.loop))
        by_warp = np.zeros(batch.warp_count)
        by_warp[layout.warps] = layout.weights
        by_block = by_warp.reshape(batch.block_count, -1)
        passes = self.passes.setdefault(probe, Passes())
        passes.by_warps += float(layout.weights.sum())
        passes.by_lanes += layout.lane_weight
        passes.by_blocks += float(by_block.max(axis=1).sum())
        blocks = slice(batch.first_block, batch.first_block + batch.block_count)
        self.work_by_warp[blocks] += by_block * probe.work

    def _count_access(self, event: LineEvent, probe: AccessProbe) -> None:
        if probe.is_made:
            self._make_access(event, probe)
        weights = self._weights_in(event.frame, probe.loop)
        layout = self._layout(event.batch, _lanes_with_addresses(event, probe), weights)
        visit = self._visits.get((event.frame, probe.loop)) if probe.loop else None
        for region, lanes, offsets in self._by_region(event.frame, probe, layout.lanes):
            if (probe, region.address) not in self.tallies:
                self.tallies[probe, region.address] = RequestTally(_kind_of(probe, region.space), region)
            tally = self.tallies[probe, region.address]
            tally.add(
                layout if lanes is layout.lanes else WarpLayout(event.batch, lanes, weights), offsets + probe.shift
            )
            tally.note_execution(event.batch, lanes, offsets, weights, visit.iteration if visit else 0)

    def _by_region(self, frame: CallFrame, probe: AccessProbe, lanes: Array) -> Iterator[tuple[Region, Array, Array]]:
        """The lanes that access each region, with their offsets. Nearly always there is one.

        Lanes that are far from any region are left out: the check that was taken to pass would have stopped them.
        """
        addresses = np.broadcast_to(frame.generic_address(probe.operand, lanes), lanes.shape).view(np.int64)
        for region, span in self._regions_near(frame, addresses):
            is_here = (addresses >= span.start) & (addresses < span.stop)
            if is_here.all():
                yield region, lanes, addresses - region.address
                return
            if is_here.any():
                yield region, lanes[is_here], addresses[is_here] - region.address

    def _regions_near(self, frame: CallFrame, addresses: Array) -> Iterator[tuple[Region, range]]:
        """Those that lie between the lowest address and the highest, each with the addresses that count as its own."""
        if len(addresses) == 0:
            return
        lowest = int(addresses.min())
        highest = int(addresses.max())
        for paged in self._memory.buffers:
            if paged.span.start <= highest and lowest < paged.span.stop:
                buffer = paged.buffer
                yield (
                    Region(StateSpace.GLOBAL, paged.address, buffer.name, buffer.size, buffer.element_size),
                    paged.span,
                )
        for variable in _variables_of(frame):
            if variable.span.start <= highest and lowest < variable.span.stop:
                yield (
                    Region(
                        variable.space, variable.generic_address, variable.name, variable.size, variable.element_size
                    ),
                    variable.span,
                )

    # The accesses whose values matter

    def _make_access(self, event: LineEvent, probe: AccessProbe) -> None:
        frame = event.frame
        if probe.operand.reads and probe.operand.writes:
            self.steps += len(event.active_lanes) // _ATOMICS_PER_STEP
        frame.write(IS_EMULATED, event.lanes, np.zeros(1, bool))
        for region, lanes, offsets in list(self._by_region(frame, probe, event.active_lanes)):
            if paged := self._memory.at(region.address):
                _access_buffer(frame, probe, paged, lanes, offsets)
            else:
                frame.write(IS_EMULATED, lanes, np.ones(1, bool))


def _variables_of(frame: CallFrame) -> dict[MemoryRegion, None]:
    """With those of its callers, which it may have pointers to."""
    variables = dict.fromkeys(frame.variables.values())
    return variables if frame.caller is None else variables | _variables_of(frame.caller.frame)


def _kind_of(probe: AccessProbe, space: StateSpace) -> RequestKind:
    effect = probe.instruction.effect
    is_matrix = isinstance(effect, async_effects.MatrixAccess)
    return RequestKind(space, probe.size, probe.operand.writes, isinstance(effect, effects.AtomicUpdate), is_matrix)


def _lanes_with_addresses(event: LineEvent, probe: AccessProbe) -> Array:
    lanes = event.active_lanes
    match effect := probe.instruction.effect:
        case async_effects.MatrixAccess():
            return lanes[event.batch.lane_ids[lanes] < effect.row_count]
        case effects.AsyncCopy(source_size=size) if size is not None and probe.operand.reads:
            return lanes[event.frame.read_each(size, DataType.U32, lanes) > 0]
    return lanes


def _access_buffer(frame: CallFrame, probe: AccessProbe, paged: PagedBuffer, lanes: Array, offsets: Array) -> None:
    effect = probe.instruction.effect
    datatype = probe.operand.type
    if isinstance(effect, effects.MemoryLoad):
        for position, result in enumerate(effect.results):
            frame.write(result, lanes, paged.read(offsets + position * datatype.size, datatype.dtype))
    elif isinstance(effect, effects.AtomicUpdate) and effect.results:
        distinct, indices = np.unique(offsets, return_inverse=True)
        values = paged.read(distinct, datatype.dtype)
        sources = effect.sources[: 2 if effect.operator == "cas" else 1]
        operands = [frame.read_each(source, datatype, lanes) for source in sources]
        frame.write(effect.results[0], lanes, atomics.apply(effect.operator, datatype, values, indices, operands, True))
        paged.write(distinct, values)
