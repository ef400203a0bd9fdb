"""Whether a value is the same in all threads, and where it is not, two threads in which it differs."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.search import NoWitness
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.thread_arithmetic import MAX_EXACT
from oxide_analyzers.flow.thread_ids import WARP_SIZE
from oxide_analyzers.flow.trace import Reachability, Trace
from oxide_analyzers.model.program import Site


class Uniformity(IntEnum):
    """The widest group of threads that certainly agree on a value, from widest to narrowest."""

    CONSTANT = 0
    GRID = 1
    BLOCK = 2
    WARP = 3
    THREAD = 4
    UNKNOWN = 5


# What a term adds by itself to the variation of its inputs. Any other kind adds none.
_UNIFORMITY_OF_OP = {
    Op.UNKNOWN: Uniformity.UNKNOWN,
    Op.THREAD: Uniformity.THREAD,
    Op.BLOCK: Uniformity.BLOCK,
    Op.LOAD: Uniformity.GRID,
    Op.OPAQUE: Uniformity.GRID,
    Op.CARRIED: Uniformity.GRID,
    **dict.fromkeys(terms.SYMBOLS + terms.SIZES, Uniformity.GRID),
}


def uniformity_of(root: Term) -> Uniformity:
    """That of the least uniform thing that a term depends on."""
    result = Uniformity.CONSTANT
    seen = set()
    stack = [root]
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        if term.is_mutable_load:
            return Uniformity.UNKNOWN
        if _counts_whole_warps(term):
            result = max(result, Uniformity.WARP)
            continue
        result = max(result, _UNIFORMITY_OF_OP.get(term.op, Uniformity.CONSTANT))
        stack += terms.recurrence_of(term) if term.op is Op.CARRIED else term.inputs
    return result


def _counts_whole_warps(term: Term) -> bool:
    """Whether it is `threadIdx.x` divided by a multiple of 32."""
    if term.op is not Op.DIV:
        return False
    dividend, divisor = term.inputs
    if dividend is not terms.THREAD[0] or not divisor.value:
        return False
    return divisor.value % WARP_SIZE == 0


def source_of_variation(trace: Trace, *roots: Term) -> Site | None:
    """Where terms start to differ between threads: at a load if there is one, or else where an id is read."""
    candidates = [term for term in terms.subterms(*roots) if term in trace.origins and terms.reads_ids(term)]
    if not candidates:
        return None

    def preference(term: Term) -> tuple[bool, bool, Site]:
        return term.op is not Op.LOAD, term.op is not Op.THREAD, trace.origins[term]

    return trace.origins[min(candidates, key=preference)]


@dataclass(frozen=True, slots=True)
class DifferenceWitness:
    trial: Trial
    first: Thread
    first_value: int
    second: Thread
    second_value: int


def find_difference(evaluation: Evaluation, reach: Reachability, term: Term) -> DifferenceWitness | NoWitness:
    """A probe for two threads that get to a point in the same iteration, and have different values there."""
    answer = NoWitness.NOT_REACHED
    for iteration, is_there in evaluation.visits(reach):
        values = iteration.array(term)
        with_known_value = np.flatnonzero(is_there & (values >= 0) & (values < MAX_EXACT))
        if len(with_known_value) < 2:
            continue
        answer = NoWitness.NO_FAULT
        first = with_known_value[0]
        differing = with_known_value[values[with_known_value] != values[first]]
        if len(differing):
            second = differing[0]
            thread = evaluation.threads.thread
            return DifferenceWitness(
                evaluation.trial, thread(first), int(values[first]), thread(second), int(values[second])
            )
    return answer
