"""Find a thread whose index is out of bounds."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.search import NoWitness
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.thread_arithmetic import MAX_UNWRAPPED
from oxide_analyzers.flow.trace import MemoryAccess


@dataclass(frozen=True, slots=True)
class OverrunWitness:
    trial: Trial
    thread: Thread
    element: int
    length: int


def find_overrun(evaluation: Evaluation, access: MemoryAccess, length: Term) -> OverrunWitness | NoWitness:
    """A probe. Of the first iteration that has an index of `length` or more, it gives the least such index."""
    answer = NoWitness.NOT_REACHED
    for iteration, is_there in evaluation.visits(access.reach):
        elements = iteration.array(access.pointer.offset)
        lengths = iteration.array(length)
        is_known = is_there & (elements < MAX_UNWRAPPED) & (lengths >= 0)
        outside = np.flatnonzero(is_known & (elements >= lengths))
        if len(outside):
            nearest = outside[elements[outside].argmin()]
            thread = evaluation.threads.thread(nearest)
            return OverrunWitness(evaluation.trial, thread, int(elements[nearest]), int(lengths[nearest]))
        if is_known.any():
            answer = NoWitness.NO_FAULT
    return answer
