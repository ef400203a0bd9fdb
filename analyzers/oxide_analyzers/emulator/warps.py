"""The instructions in which the lanes of a warp exchange values: shuffles, votes, matches and reductions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.atomic_arithmetic import REDUCTIONS
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import CollectiveKind, WarpCollective

_LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def warp_masks(batch: Batch, lanes: Array, is_chosen: Array | bool = True) -> Array:
    """For each warp of the batch, a mask with a bit for each of these lanes that is chosen."""
    bits = _LANE_BITS[batch.lane_ids[lanes]] * is_chosen
    return np.bincount(batch.warps[lanes], bits, batch.warp_count).astype(np.uint32)


def ballot(batch: Batch, lanes: Array, is_chosen: Array | bool = True) -> Array:
    """For each of these lanes, the mask of those among them that are in its warp and are chosen."""
    return np.asarray(warp_masks(batch, lanes, is_chosen)[batch.warps[lanes]])


def lanes_with_same_mask(batch: Batch, lanes: Array, masks: Array) -> Array:
    """For each of these lanes, the mask of those among them that are in its warp and have given the same mask."""
    if masks.min() == masks.max():
        return ballot(batch, lanes)
    keys = batch.warps[lanes] << WARP | masks
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    mask_of_each_key = np.bitwise_or.reduceat(_LANE_BITS[batch.lane_ids[lanes[order]]], starts)
    peers = np.empty(len(lanes), np.uint32)
    peers[order] = np.repeat(mask_of_each_key, np.diff(starts, append=len(lanes)))
    return peers


def concatenated(arrays: Sequence[Array]) -> Array:
    """Nearly always there is just one, which is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def split_like(values: Array, arrays: Sequence[Array]) -> list[Array]:
    """The opposite of `concatenated`."""
    if len(arrays) == 1:
        return [values]
    ends = np.cumsum([len(array) for array in arrays])
    return np.split(values, ends[:-1])


def exchange(steps: Sequence[ExecutionStep]) -> None:
    """Runs collectives that have the same qualifiers as one, for lanes whose partners have all arrived."""
    lanes_by_step = [step.lanes for step in steps]
    collective = _collective_of(steps[0])
    results = _COLLECTIVES[collective.kind](_Exchange(steps, steps[0].batch, collective, concatenated(lanes_by_step)))
    for index, values in enumerate(results):
        for step, own_values in zip(steps, split_like(values, lanes_by_step), strict=True):
            operands = step.instruction.effect.results
            if index < len(operands):
                step.frame.write(operands[index], step.lanes, own_values)


def _collective_of(step: ExecutionStep) -> WarpCollective:
    effect = step.instruction.effect
    assert isinstance(effect, WarpCollective)
    return effect


@dataclass(frozen=True, slots=True)
class _Exchange:
    steps: Sequence[ExecutionStep]
    batch: Batch
    collective: WarpCollective
    """That of the first step. The others differ from it only in their operands."""
    lanes: Array
    """Of all the steps."""

    def source(self, index: int, datatype: DataType) -> Array:
        values = []
        for step in self.steps:
            values.append(step.frame.read_each(step.instruction.effect.sources[index], datatype, step.lanes))
        return concatenated(values)

    def members(self) -> Array:
        """For each lane, those in its mask that are here."""
        masks = self.source(-1, DataType.U32)
        return np.asarray(masks & ballot(self.batch, self.lanes))

    def by_warp(self, values: Array) -> Array:
        """The lanes' values as a table, with a row for each warp of the batch and a column for each lane id."""
        batch = self.batch
        table = np.zeros((batch.warp_count, WARP), values.dtype)
        table[self.warps(), batch.lane_ids[self.lanes]] = values
        return table

    def warps(self) -> Array:
        return np.asarray(self.batch.warps[self.lanes])


def shuffle_sources(mode: str, lane_id: Array, distance: Array, control: Array) -> tuple[Array, Array]:
    """The id of the lane that each takes its value from, and whether that is in range. If not, it keeps its own."""
    distance = distance & 31
    segment_mask = control >> 8 & 31
    segment_start = lane_id & segment_mask
    bound = segment_start | control & 31 & ~segment_mask
    match mode:
        case "up":
            source = lane_id - distance
        case "down":
            source = lane_id + distance
        case "bfly":
            source = lane_id ^ distance
        case _:
            source = segment_start | distance & ~segment_mask
    is_in_range = source >= bound if mode == "up" else source <= bound
    return np.where(is_in_range, source, lane_id), is_in_range


def _shuffle(exchange: _Exchange) -> tuple[Array, ...]:
    lane_ids = exchange.batch.lane_ids[exchange.lanes]
    distance = exchange.source(1, DataType.S32)
    control = exchange.source(2, DataType.S32)
    sources, is_in_range = shuffle_sources(exchange.collective.mode, lane_ids, distance, control)
    table = exchange.by_warp(exchange.source(0, DataType.U32))
    return table[exchange.warps(), sources], is_in_range


def _vote(exchange: _Exchange) -> tuple[Array, ...]:
    members = exchange.members()
    votes = ballot(exchange.batch, exchange.lanes, exchange.source(0, DataType.PRED)) & members
    answers = {"ballot": votes, "all": votes == members, "any": votes != 0, "uni": (votes == 0) | (votes == members)}
    return (answers[exchange.collective.mode],)


def _match(exchange: _Exchange) -> tuple[Array, ...]:
    """The mask of the lanes with the same value, and whether all have it."""
    values = exchange.source(0, exchange.collective.type)
    members = exchange.members()
    is_equal = exchange.by_warp(values)[exchange.warps()] == values[:, None]
    peers = (is_equal * _LANE_BITS).sum(axis=1, dtype=np.uint32) & members
    all_agree = peers == members
    return (peers if exchange.collective.mode == "any" else members * all_agree), all_agree


def _reduce(exchange: _Exchange) -> tuple[Array, ...]:
    mode = exchange.collective.mode
    values = exchange.source(0, exchange.collective.type)
    # What stands in for a lane outside the mask must change nothing.
    neutral = values.dtype.type(0) if mode in ("add", "xor") else values[:, None]
    is_member = exchange.members()[:, None] & _LANE_BITS != 0
    rows = np.where(is_member, exchange.by_warp(values)[exchange.warps()], neutral)
    return (REDUCTIONS[mode].reduce(rows, axis=1, dtype=values.dtype),)


_COLLECTIVES: dict[CollectiveKind, Callable[[_Exchange], tuple[Array, ...]]] = {
    CollectiveKind.SHUFFLE: _shuffle,
    CollectiveKind.VOTE: _vote,
    CollectiveKind.MATCH: _match,
    CollectiveKind.REDUCE: _reduce,
}
