"""A warp operation meets any other of the same kind and mask, wherever that stands."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow.evaluation import Evaluation
from oxide_analyzers.flow.thread_ids import WARP_SIZE
from oxide_analyzers.flow.trace import ApiCall


def lanes_meet_elsewhere(evaluation: Evaluation, call: ApiCall, partners: Sequence[ApiCall], lane_mask: int) -> bool:
    """Whether the lanes that miss a call make up for it at its partners, so that all of a warp run equally many.

    Lanes that return before any of them are left out. One that may get to a call counts as getting there.
    """
    threads = evaluation.threads
    own_counts = _counts(evaluation, call)
    counts = own_counts + sum(_counts(evaluation, partner) for partner in partners)

    ranks = np.arange(threads.count) % threads.per_block
    has_left = (evaluation.array(call.has_returned) == 1) & (counts == 0)
    is_awaited = ((lane_mask >> ranks % WARP_SIZE) & 1 == 1) & ~has_left
    first_of_warp = (np.arange(threads.count) - ranks % WARP_SIZE)[is_awaited]
    is_same_warp = np.diff(first_of_warp) == 0

    def differ_in_a_warp(values: NDArray[np.int64]) -> bool:
        return bool((is_same_warp & (np.diff(values[is_awaited]) != 0)).any())

    return differ_in_a_warp(own_counts) and not differ_in_a_warp(counts)


def has_returned(evaluation: Evaluation, call: ApiCall, thread: Thread) -> bool:
    """Whether a thread has certainly left the kernel before a call."""
    threads = evaluation.threads
    first = threads.blocks.index(thread.block) * threads.per_block
    number = next(number for number in range(first, first + threads.per_block) if threads.thread(number) == thread)
    return bool(evaluation.array(call.has_returned)[number] == 1)


def _counts(evaluation: Evaluation, call: ApiCall) -> NDArray[np.int64]:
    """How often each thread gets to a call."""
    counts = np.zeros(evaluation.threads.count, np.int64)
    for iteration in evaluation.iterations(call.reach.loops):
        counts += iteration.reached(call.reach.guard) != 0
    return counts
