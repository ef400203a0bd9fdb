"""How a value differs between threads."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.collisions import Outcome
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.terms import Op, Term
from oxide_analyzers.flow.trace import Reach, Trace
from oxide_analyzers.model.program import Site


class Uniformity(IntEnum):
    """The widest group of threads that certainly agree on a value, from widest to narrowest."""

    CONSTANT = 0
    GRID = 1
    BLOCK = 2
    WARP = 3
    THREAD = 4
    UNKNOWN = 5


_SPREADS = {
    Op.FOREIGN: Uniformity.UNKNOWN,
    Op.THREAD: Uniformity.THREAD,
    Op.BLOCK: Uniformity.BLOCK,
    Op.LOAD: Uniformity.GRID,
    Op.OPAQUE: Uniformity.GRID,
    Op.CARRIED: Uniformity.GRID,
    **dict.fromkeys(terms.SYMBOLS + terms.SIZES, Uniformity.GRID),
}


def uniformity_of(term: Term) -> Uniformity:
    found, seen, stack = Uniformity.CONSTANT, set(), [term]
    while stack:
        inner = stack.pop()
        if inner in seen:
            continue
        seen.add(inner)
        if inner.op is Op.DIV and inner.args[0] is terms.THREAD[0] and (inner.args[1].value or 1) % 32 == 0:
            found = max(found, Uniformity.WARP)
            continue
        is_writable = inner.op is Op.LOAD and inner.args[1] != 0
        found = max(found, Uniformity.UNKNOWN if is_writable else _SPREADS.get(inner.op, Uniformity.CONSTANT))
        if inner.op is Op.CARRIED:
            stack += (inner.args[0].first[inner], inner.args[0].next.get(inner, inner))
        stack += inner.inputs
    return found


def reads_ids(*roots: Term) -> bool:
    return any(term.op in terms.IDS for term in terms.subterms(*roots))


def reads_data(*roots: Term) -> bool:
    return any(term.op is Op.LOAD for term in terms.subterms(*roots))


def origin(trace: Trace, *roots: Term) -> Site | None:
    """Where the terms came to vary: the load or the id that they stem from."""
    inner = [term for term in terms.subterms(*roots) if term in trace.origins and reads_ids(term)]
    ranked = sorted(inner, key=lambda t: (t.op is not Op.LOAD, t.op is not Op.THREAD, trace.origins[t]))
    return trace.origins[ranked[0]] if ranked else None


@dataclass(frozen=True, slots=True)
class Difference:
    trial: Trial
    first: Thread
    first_value: int
    second: Thread
    second_value: int


def difference(lanes: Evaluation, reach: Reach, term: Term) -> Outcome[Term, Difference]:
    """Two threads that get to a place in the same iteration, and see different values there."""
    outcome: Outcome[Term, Difference] = {}
    for inner, active in lanes.visits(reach):
        values = inner.array(term)
        known = np.flatnonzero(active & (values >= 0) & (values < 2.0**53))
        if len(known) < 2:
            continue
        others = known[values[known] != values[known[0]]]
        if len(others):
            a, b = (lanes.threads.thread(lane) for lane in (known[0], others[0]))
            return {term: Difference(lanes.trial, a, int(values[known[0]]), b, int(values[others[0]]))}
        outcome[term] = None
    return outcome
