"""Find data races in one trial: two threads that access one element, with nothing to order them.

It is for global memory. Races in shared memory are left to the prover.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow.evaluation import Evaluation, ThreadMask, Trial
from oxide_analyzers.flow.terms import LoopRecurrence
from oxide_analyzers.flow.trace import MemoryAccess

# No buffer is this long, so a larger index has wrapped.
_MAX_ELEMENTS = 2.0**40


@dataclass(frozen=True, slots=True)
class RaceWitness:
    trial: Trial
    element: int
    first: Thread
    second: Thread
    first_access: MemoryAccess
    """The write that the first thread makes. The second thread's access is the one that this is filed under."""


RacesByAccess = dict[MemoryAccess, RaceWitness | None]
"""None for an access that several threads make with no race. One that hardly any makes has no entry."""


class _Interval(NamedTuple):
    """A stretch of the execution, from one barrier to the next, in which nothing orders the threads."""

    is_across_blocks: bool
    """It is between barriers of the whole grid, and orders nothing between threads of different blocks."""
    epoch: int
    iterations: tuple[tuple[LoopRecurrence, int], ...]
    """Of the loops around that have a barrier."""
    field_path: str
    """Accesses to different fields of an element do not race, so they are kept apart too."""


@dataclass(frozen=True, slots=True)
class _Footprint:
    """The elements that some accesses touch. The three arrays run in parallel."""

    elements: NDArray[np.float64]
    threads: NDArray[np.intp]
    accesses: NDArray[np.intp]
    """Positions in the list of the accesses that are searched."""


@dataclass(frozen=True, slots=True)
class _Visit:
    """One access in one iteration: the threads that make it, and the element of each."""

    access: int
    elements: NDArray[np.float64]
    threads: NDArray[np.intp]


def write_write_races(evaluation: Evaluation, writes: Sequence[MemoryAccess]) -> RacesByAccess:
    """Among writes to one buffer. A write that races with itself is blamed before one that races with another."""
    intervals, made_by_several = _visits_by_interval(evaluation, writes)
    races: RacesByAccess = dict.fromkeys(made_by_several)
    between_two_writes = []
    for interval, visits in intervals.items():
        for write, race in _first_race_of_each_pair(evaluation, writes, visits, interval):
            if race.first_access is not write:
                between_two_writes.append((write, race))
            elif not races.get(write):
                races[write] = race
    for write, race in between_two_writes:
        if not races.get(race.first_access) and not races.get(write):
            races[write] = race
    return races


def read_write_races(
    evaluation: Evaluation, reads: Sequence[MemoryAccess], writes: Sequence[MemoryAccess]
) -> RacesByAccess:
    """For each read of a buffer, another thread's write to the element that it reads."""
    accesses = [*writes, *reads]
    intervals, made_by_several = _visits_by_interval(evaluation, accesses)
    races: RacesByAccess = {read: None for read in reads if read in made_by_several}
    for interval, visits in intervals.items():
        write_visits = [visit for visit in visits if visit.access < len(writes) and len(visit.threads)]
        if not write_visits:
            continue
        written = _sorted_footprint(write_visits)
        for visit in visits:
            read = accesses[visit.access]
            if visit.access < len(writes) or races.get(read):
                continue
            if race := _race_with_writes(evaluation, visit, written, writes, interval):
                races[read] = race
    return races


def _visits_by_interval(
    evaluation: Evaluation, accesses: Sequence[MemoryAccess]
) -> tuple[dict[_Interval, list[_Visit]], list[MemoryAccess]]:
    """Groups the visits that nothing orders. Also gives the accesses that several threads make at once."""
    intervals: dict[_Interval, list[_Visit]] = defaultdict(list)
    made_by_several: dict[MemoryAccess, None] = {}
    # With no barrier between the accesses, one interval already holds all their visits, of all blocks.
    has_barriers = len({access.epoch for access in accesses}) > 1
    needs_grid_intervals = has_barriers and len(evaluation.threads.blocks) > 1
    for position, access in enumerate(accesses):
        field_path = access.pointer.field_path
        for iteration, is_there in evaluation.visits(access.reach):
            visit = _visit(iteration, position, access, is_there)
            if len(visit.threads) > 1:
                made_by_several[access] = None
            numbered_loops = zip(access.reach.loops, iteration.iteration, strict=True)
            iterations = tuple((loop, number) for loop, number in numbered_loops if loop.has_barrier)
            intervals[_Interval(False, access.epoch, iterations, field_path)].append(visit)
            if needs_grid_intervals:
                intervals[_Interval(True, access.grid_epoch, iterations, field_path)].append(visit)
    return intervals, list(made_by_several)


def _visit(iteration: Evaluation, position: int, access: MemoryAccess, is_there: ThreadMask) -> _Visit:
    offsets = iteration.array(access.pointer.offset)
    threads = np.flatnonzero(is_there & (offsets >= 0) & (offsets < _MAX_ELEMENTS))
    return _Visit(position, offsets[threads], threads)


def _sorted_footprint(visits: list[_Visit]) -> _Footprint:
    """Sorted by element, so that the accesses to one element are neighbours."""
    elements = np.concatenate([visit.elements for visit in visits])
    threads = np.concatenate([visit.threads for visit in visits])
    accesses = np.repeat([visit.access for visit in visits], [len(visit.threads) for visit in visits])
    order = np.argsort(elements, kind="stable")
    return _Footprint(elements[order], threads[order], accesses[order])


def _are_unordered(
    evaluation: Evaluation, first: NDArray[np.intp], second: NDArray[np.intp], interval: _Interval
) -> ThreadMask:
    """For each pair of threads, whether this interval leaves them free to race."""
    group_size = evaluation.threads.per_block if interval.is_across_blocks else 1
    return np.not_equal(first // group_size, second // group_size)


def _first_race_of_each_pair(
    evaluation: Evaluation, writes: Sequence[MemoryAccess], visits: list[_Visit], interval: _Interval
) -> Iterator[tuple[MemoryAccess, RaceWitness]]:
    """Gives each with the write of its second thread."""
    footprint = _sorted_footprint(visits)
    elements, threads, accesses = footprint.elements, footprint.threads, footprint.accesses
    # Each of these is the first of two neighbouring entries.
    same_element = np.flatnonzero(elements[:-1] == elements[1:])
    racing = same_element[_are_unordered(evaluation, threads[same_element], threads[same_element + 1], interval)]
    pair_numbers = accesses[racing] * len(writes) + accesses[racing + 1]
    _, first_of_each_pair = np.unique(pair_numbers, return_index=True)
    for entry in racing[first_of_each_pair]:
        race = _witness(evaluation, elements[entry], threads[entry], threads[entry + 1], writes[accesses[entry]])
        yield writes[accesses[entry + 1]], race


def _race_with_writes(
    evaluation: Evaluation, read: _Visit, written: _Footprint, writes: Sequence[MemoryAccess], interval: _Interval
) -> RaceWitness | None:
    # For each reader, the entry of the first write to its element, if there is such a write.
    entries = np.searchsorted(written.elements, read.elements).clip(max=len(written.elements) - 1)
    is_written = written.elements[entries] == read.elements
    is_racing = is_written & _are_unordered(evaluation, written.threads[entries], read.threads, interval)
    if not is_racing.any():
        return None
    reader = int(is_racing.argmax())
    entry = entries[reader]
    write = writes[written.accesses[entry]]
    return _witness(evaluation, read.elements[reader], written.threads[entry], read.threads[reader], write)


def _witness(
    evaluation: Evaluation, element: float, first: int, second: int, first_access: MemoryAccess
) -> RaceWitness:
    threads = evaluation.threads
    return RaceWitness(evaluation.trial, int(element), threads.thread(first), threads.thread(second), first_access)
