"""Searches over trials: for collisions, indices out of range, and threads that miss a barrier."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import TypeVar

import numpy as np

from oxide_analyzers.diagnostics import Dim3, Thread
from oxide_analyzers.flow import collisions, device
from oxide_analyzers.flow.collisions import Collision, Outcome
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.guesses import GeometryGuesser
from oxide_analyzers.flow.scenarios import Scenario
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access, ApiCall, Reach

Key = TypeVar("Key", bound=Hashable)
Witness = TypeVar("Witness")
WARP_SIZE = 32


def search(
    trials: Iterable[Evaluation], probe: Callable[[Evaluation], Outcome[Key, Witness]]
) -> tuple[Witness | None, bool]:
    """The first witness, and whether every trial that had its chance gave one."""
    results = [witness for lanes in trials for witness in probe(lanes).values()]
    found = [witness for witness in results if witness is not None]
    return (found[0], len(found) == len(results)) if found else (None, False)


def collision(
    bench: GeometryGuesser, scenario: Scenario, writes: Sequence[Access], seed: int | None = None
) -> Collision | None:
    """A collision among writes, for some sizes."""
    grid, block = bench.several_blocks(scenario), bench.typical_block(scenario)
    trials = bench.trials(scenario, grid, block, collisions.access_terms(writes), seed=seed)
    return next(iter(collisions.in_some(trials, partial(collisions.write_collisions, writes=writes)).values()), None)


class Needs(Enum):
    """What a launch must be like for a collision not to happen."""

    NOTHING = auto()  # no launch in the scenario avoids it
    ONE_THREAD = auto()
    ONE_BLOCK = auto()
    SMALL_BLOCKS = auto()


def staged(
    bench: GeometryGuesser,
    scenario: Scenario,
    accesses: Sequence[Access],
    keys: Sequence[Access],
    probe: Callable[[Evaluation], Outcome[Access, Collision]],
) -> Iterator[tuple[Needs, dict[Access, Collision]]]:
    """The collisions that do not depend on sizes, from the most certain to the least."""
    about = collisions.access_terms(accesses)

    def under(grid: Dim3, *blocks: Dim3) -> dict[Access, Collision]:
        trials = (lanes for block in dict.fromkeys(blocks) for lanes in bench.trials(scenario, grid, block, about))
        return collisions.in_every(trials, keys, probe)

    fewest, several = bench.one_block(scenario), bench.several_blocks(scenario)
    smallest, typical = bench.smallest_block(scenario), bench.typical_block(scenario)
    is_unindexed = not bench.thread_axes and not bench.block_axes and None in scenario.block
    yield Needs.ONE_THREAD if is_unindexed else Needs.NOTHING, under(fewest, smallest, typical)
    if several != fewest:
        yield Needs.ONE_BLOCK, under(several, smallest)
    if typical != smallest and fewest == (1, 1, 1) and len(bench.thread_axes) == 1:
        yield Needs.SMALL_BLOCKS, under(fewest, typical)


def is_reached(bench: GeometryGuesser, scenario: Scenario, reach: Reach) -> bool:
    trials = bench.trials(
        scenario, bench.one_block(scenario), bench.typical_block(scenario), collisions.terms_of(reach)
    )
    return any(any(lanes.visits(reach)) for lanes in trials)


def value_at(lanes: Evaluation, reach: Reach, term: Term) -> int | None:
    """A term's value for the first thread that certainly gets to a place."""
    for inner, active in lanes.visits(reach):
        value = inner.array(term)[active][0]
        if 0 <= value < 2.0**53:
            return int(value)
    return None


@dataclass(frozen=True, slots=True)
class Overrun:
    trial: Trial
    thread: Thread
    element: int
    limit: int


def overrun(lanes: Evaluation, access: Access, limit: Term) -> Outcome[Access, Overrun]:
    """A thread whose index is `limit` or more."""
    outcome: Outcome[Access, Overrun] = {}
    for inner, active in lanes.visits(access.reach):
        elements, limits = inner.array(access.pointer.offset), inner.array(limit)
        known = active & (elements < 2.0**32) & (limits >= 0)
        outside = np.flatnonzero(known & (elements >= limits))
        if len(outside):
            lane = outside[elements[outside].argmin()]
            thread = lanes.threads.thread(lane)
            return {access: Overrun(lanes.trial, thread, int(elements[lane]), int(limits[lane]))}
        if known.any():
            outcome[access] = None
    return outcome


@dataclass(frozen=True, slots=True)
class Split:
    trial: Trial
    inside: Thread
    outside: Thread
    is_sure: bool
    """False if `inside` gets there only under a condition that we cannot work out."""


def split(lanes: Evaluation, call: ApiCall, group: int | None, mask: int | None = None) -> Outcome[Reach, Split]:
    """Two threads of one group, of which only one gets to a place.

    A group is `group` consecutive threads of a block, or with None the whole grid. `mask` picks
    the lanes of a warp that are waited for. A shuffle does not wait for lanes that have left the
    kernel, so those count only if another lane reads from them.
    """
    reach, source = call.reach, device.source_lane(call)
    threads, outcome = lanes.threads, Outcome[Reach, Split]()
    block, rank = np.divmod(np.arange(threads.count), threads.per_block)
    groups = np.zeros_like(rank) if group is None else block * threads.per_block + rank // group
    awaited = np.True_ if mask is None else (mask >> (rank % WARP_SIZE)) & 1 == 1
    for inner in lanes.iterations(reach.loops):
        reached = inner.reached(reach.guard)
        absent = (reached == 0) & awaited
        if source is not None and absent.any():
            read = (np.arange(threads.count) - rank % WARP_SIZE + inner.array(source))[reached != 0]
            absent &= (inner.array(call.returned) == 0) | np.isin(np.arange(threads.count), read)
        for present, is_sure in ((reached == 1, True), (reached != 0, False)):
            if present.any():
                outcome[reach] = None
                missing = np.flatnonzero(absent & np.isin(groups, groups[present]) if absent.any() else absent)
                if len(missing):
                    inside = np.flatnonzero(present & (groups == groups[missing[0]]))[0]
                    return {reach: Split(lanes.trial, threads.thread(inside), threads.thread(missing[0]), is_sure)}
    return outcome
