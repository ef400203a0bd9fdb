"""Find a barrier or a warp operation that only some of the threads which it waits for get to."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, ThreadMask, Trial
from oxide_analyzers.flow.sampled_threads import SampledThreads
from oxide_analyzers.flow.search import NoWitness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.thread_ids import LANE_ID, WARP_SIZE
from oxide_analyzers.flow.trace import ApiCall
from oxide_analyzers.model.dialect import ShuffleMode

ALL_LANES = (1 << WARP_SIZE) - 1


class SyncGroup(Enum):
    """The threads that wait for each other."""

    WARP = auto()
    BLOCK = auto()
    GRID = auto()


@dataclass(frozen=True, slots=True)
class DivergenceWitness:
    trial: Trial
    waiting: Thread
    missing: Thread
    is_sure: bool
    """False if the waiting thread gets there only under a condition that we cannot work out."""


def find_divergence(
    evaluation: Evaluation, call: ApiCall, group: SyncGroup, lane_mask: int = ALL_LANES
) -> DivergenceWitness | NoWitness:
    """A probe for two threads of one group, of which only one gets to a call.

    `lane_mask` picks the lanes of a warp that are waited for.
    """
    threads = evaluation.threads
    lanes = np.arange(threads.count) % threads.per_block % WARP_SIZE
    groups = _group_numbers(threads, group)
    is_awaited = (lane_mask >> lanes) & 1 == 1
    source_lane = _source_lane(call)

    answer = NoWitness.NOT_REACHED
    for iteration in evaluation.iterations(call.reach.loops):
        reached = iteration.reached(call.reach.guard)
        is_missing = (reached == 0) & is_awaited
        if source_lane is not None and is_missing.any():
            # A shuffle does not wait for lanes that have left the kernel, so those count only if they are read from.
            is_running = iteration.array(call.has_returned) == 0
            is_missing &= is_running | _is_read_from(iteration.array(source_lane), lanes, is_reading=reached != 0)
        for is_waiting, is_sure in ((reached == 1, True), (reached != 0, False)):
            if not is_waiting.any():
                continue
            answer = NoWitness.NO_FAULT
            if pair := _pair_in_one_group(groups, is_waiting, is_missing):
                waiting, missing = map(threads.thread, pair)
                return DivergenceWitness(evaluation.trial, waiting, missing, is_sure)
    return answer


def _group_numbers(threads: SampledThreads, group: SyncGroup) -> NDArray[np.int64]:
    """For each thread, a number that it shares with just those of its group."""
    blocks, ranks = np.divmod(np.arange(threads.count), threads.per_block)
    if group is SyncGroup.GRID:
        return np.zeros_like(blocks)
    if group is SyncGroup.BLOCK:
        return blocks
    warps: NDArray[np.int64] = blocks * threads.per_block + ranks // WARP_SIZE
    return warps


def _pair_in_one_group(
    groups: NDArray[np.int64], is_waiting: ThreadMask, is_missing: ThreadMask
) -> tuple[int, int] | None:
    """A thread that waits, and one of its group that is missing."""
    if not is_missing.any():
        return None
    missed = np.flatnonzero(is_missing & np.isin(groups, groups[is_waiting]))
    if not len(missed):
        return None
    waiting = np.flatnonzero(is_waiting & (groups == groups[missed[0]]))
    return waiting[0], missed[0]


def _is_read_from(source_lanes: NDArray[np.float64], lanes: NDArray[np.int64], is_reading: ThreadMask) -> ThreadMask:
    """For each thread, whether another lane of its warp shuffles from it."""
    numbers = np.arange(len(lanes))
    sources = numbers - lanes + source_lanes
    return np.isin(numbers, sources[is_reading])


def _source_lane(call: ApiCall) -> Term | None:
    """The lane that a shuffle reads from. None for any other call."""
    operand = call.arguments[-1] if call.arguments else None
    if call.shuffle is None or not isinstance(operand, Term):
        return None
    warp_size = terms.const(WARP_SIZE)
    if call.shuffle is ShuffleMode.INDEX:
        return terms.binary(Op.REM, operand, warp_size)
    if call.shuffle is ShuffleMode.XOR:
        return terms.binary(Op.XOR, LANE_ID, operand)
    # A lane whose source would be outside the warp keeps its own value.
    if call.shuffle is ShuffleMode.DOWN:
        return terms.if_then_else(terms.less(LANE_ID + operand, warp_size), LANE_ID + operand, LANE_ID)
    return terms.if_then_else(terms.less(LANE_ID, operand), LANE_ID, LANE_ID - operand)
