"""Decide whether threads that miss a block's barrier do any harm.

Since sm_70 a barrier does not wait for threads that have exited. So to miss one is legal for a thread that waits at no
later one, as long as the others can do without it, and it can do without them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.flow.divergence import DivergenceWitness
from oxide_analyzers.flow.evaluation import Evaluation, ThreadMask
from oxide_analyzers.flow.search import NoWitness
from oxide_analyzers.flow.terms import LoopRecurrence, Term
from oxide_analyzers.flow.trace import AccessKind, ApiCall, MemoryAccess, Trace, terms_of
from oxide_analyzers.flow.values import Buffer
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.program import Site

_BARRIERS = (Meaning.BLOCK_BARRIER, Meaning.CLUSTER_BARRIER, Meaning.GRID_BARRIER)


class HarmKind(Enum):
    """What goes wrong with a thread that misses a barrier."""

    WAITS_ELSEWHERE = auto()  # at another barrier, or at this one in another iteration
    LEAVES_UNWRITTEN = auto()  # shared memory that it would have written is read after the barrier
    READS_TOO_EARLY = auto()  # it goes on to read what a waiting thread wrote before the barrier


@dataclass(frozen=True, slots=True)
class Harm:
    kind: HarmKind
    divergence: DivergenceWitness
    site: Site
    """The other barrier, or the read."""


class _Visit(NamedTuple):
    """One iteration of a barrier."""

    order: tuple[int, ...]
    """It sorts visits as the program does."""
    call: ApiCall
    reached: NDArray[np.float64]


def terms_that_decide_harm(trace: Trace) -> list[Term]:
    barrier_terms = [term for call in trace.calls_meaning(*_BARRIERS) for term in call.reach.terms]
    return barrier_terms + terms_of(trace.accesses)


def find_harm(evaluation: Evaluation, trace: Trace, barrier: ApiCall) -> Harm | NoWitness:
    """A probe for a thread that misses a barrier, and does more harm than just to exit."""
    return _HarmSearch(evaluation, trace, barrier).first()


class _HarmSearch:
    def __init__(self, evaluation: Evaluation, trace: Trace, barrier: ApiCall) -> None:
        self._evaluation = evaluation
        self._trace = trace
        self._barrier = barrier
        self._blocks = np.arange(evaluation.threads.count) // evaluation.threads.per_block
        self._visits = sorted(self._all_visits(), key=lambda visit: visit.order)

        barriers = trace.calls_meaning(*_BARRIERS)
        position = barriers.index(barrier)
        start = barriers[position - 1].accesses_before if position else 0
        end = barriers[position + 1].accesses_before if barrier is not barriers[-1] else len(trace.accesses)
        self._since_last_barrier = trace.accesses[start : barrier.accesses_before]
        self._until_next_barrier = trace.accesses[barrier.accesses_before : end]

    def first(self) -> Harm | NoWitness:
        answer = NoWitness.NOT_REACHED
        for visit in self._visits:
            if visit.call is not self._barrier:
                continue
            is_waiting = visit.reached == 1
            is_missing = (visit.reached == 0) & self._is_in_block_of(is_waiting)
            if not is_missing.any():
                continue
            harm = self._waits_elsewhere(visit, is_missing)
            if answer is NoWitness.NOT_REACHED:
                harm = harm or self._leaves_unwritten(is_waiting, is_missing)
                harm = harm or self._reads_too_early(is_waiting, is_missing)
            if harm:
                return harm
            answer = NoWitness.NO_FAULT
        return answer

    def _is_in_block_of(self, is_chosen: ThreadMask) -> ThreadMask:
        per_block = self._evaluation.threads.per_block
        return np.repeat(is_chosen.reshape(-1, per_block).any(axis=1), per_block)

    def _all_visits(self) -> Iterator[_Visit]:
        first_call_in: dict[LoopRecurrence, int] = {}
        for position, call in enumerate(self._trace.calls_meaning(*_BARRIERS)):
            starts = [first_call_in.setdefault(loop, position) for loop in call.reach.loops]
            for iteration in self._evaluation.iterations(call.reach.loops):
                order: list[int] = []
                for start, number in zip(starts, iteration.iteration, strict=True):
                    order += [start, number]
                yield _Visit((*order, position), call, iteration.reached(call.reach.guard))

    def _harm(self, kind: HarmKind, is_waiting: ThreadMask, missing: int, site: Site) -> Harm:
        threads = self._evaluation.threads
        waiting = int((is_waiting & (self._blocks == self._blocks[missing])).argmax())
        witness = DivergenceWitness(self._evaluation.trial, threads.thread(waiting), threads.thread(missing), True)
        return Harm(kind, witness, site)

    def _waits_elsewhere(self, visit: _Visit, is_missing: ThreadMask) -> Harm | None:
        """Either at a later barrier, or at an earlier one that the threads here have missed."""
        for other in self._visits:
            is_stray = is_missing & (other.reached == 1)
            if not is_stray.any():
                continue
            is_waiting = visit.reached == 1
            if other.order < visit.order:
                is_waiting &= other.reached == 0
                is_stray &= self._is_in_block_of(is_waiting)
            if is_stray.any():
                return self._harm(HarmKind.WAITS_ELSEWHERE, is_waiting, int(is_stray.argmax()), other.call.site)
        return None

    def _leaves_unwritten(self, is_waiting: ThreadMask, is_missing: ThreadMask) -> Harm | None:
        if self._trace.has_unknown_effects:
            return None
        reads_by_buffer = defaultdict(list)
        for access in self._until_next_barrier:
            if access.buffer.is_shared and access.kind is not AccessKind.WRITE:
                reads_by_buffer[access.buffer].append(access)

        for buffer, reads in reads_by_buffer.items():
            written = self._possibly_written(buffer, reads)
            if written is None:
                continue
            skipped = [write for write in self._since_last_barrier if write.writes and write.buffer is buffer]
            left_unwritten = np.setdiff1d(self._elements_meant(skipped, is_missing), written)
            for read in reads:
                needed = np.intersect1d(self._elements([read], is_waiting), left_unwritten)
                if len(needed):
                    owner = self._thread_meant_to_write(skipped, is_missing, needed[0])
                    return self._harm(HarmKind.LEAVES_UNWRITTEN, is_waiting, owner, read.site)
        return None

    def _possibly_written(self, buffer: Buffer, reads: Sequence[MemoryAccess]) -> NDArray[np.float64] | None:
        """The elements that may have a value by the time of these reads. None if that is unknown."""
        candidates = self._trace.accesses
        if not self._barrier.reach.loops:
            candidates = candidates[: self._barrier.accesses_before + len(self._until_next_barrier)]
        updates = set(reads)  # one that needs an element's old value does not give it its first
        writes = [access for access in candidates if _may_write(access, buffer) and access not in updates]
        if not all(_is_comparable(access, reads[0]) for access in (*writes, *reads)):
            return None
        elements = [np.empty(0)]
        for write in writes:
            for iteration in self._evaluation.iterations(write.reach.loops):
                elements.append(self._element_of_each(iteration, write)[iteration.reached(write.reach.guard) != 0])
        written = np.concatenate(elements)
        return None if np.isnan(written).any() else written

    def _elements_meant(self, writes: Sequence[MemoryAccess], among: ThreadMask) -> NDArray[np.float64]:
        """Those that some threads would write, if they got there."""
        return np.concatenate([np.empty(0), *(elements[among] for elements in self._elements_of_each(writes))])

    def _thread_meant_to_write(self, writes: Sequence[MemoryAccess], among: ThreadMask, element: float) -> int:
        is_owner = np.any([elements == element for elements in self._elements_of_each(writes)], axis=0)
        return int((is_owner & among).argmax())

    def _elements_of_each(self, accesses: Sequence[MemoryAccess]) -> Iterator[NDArray[np.float64]]:
        for access in accesses:
            for iteration in self._evaluation.iterations(access.reach.loops):
                yield self._element_of_each(iteration, access)

    def _reads_too_early(self, is_waiting: ThreadMask, is_missing: ThreadMask) -> Harm | None:
        for read in self._until_next_barrier:
            if read.kind not in (AccessKind.READ, AccessKind.UPDATE):
                continue
            for iteration, is_there in self._evaluation.visits(read.reach):
                is_early = is_there & is_missing
                if is_early.any():
                    written = self._elements(self._writes_that_only_the_barrier_orders(read), is_waiting)
                    is_early &= np.isin(self._element_of_each(iteration, read), written)
                if is_early.any():
                    return self._harm(HarmKind.READS_TOO_EARLY, is_waiting, int(is_early.argmax()), read.site)
        return None

    def _writes_that_only_the_barrier_orders(self, read: MemoryAccess) -> list[MemoryAccess]:
        writes = [access for access in self._since_last_barrier if access.writes and _is_comparable(access, read)]
        return [write for write in writes if write.epoch + 1 == read.epoch]

    def _elements(self, accesses: Sequence[MemoryAccess], among: ThreadMask) -> NDArray[np.float64]:
        """Those that some threads certainly access."""
        elements = [np.empty(0)]
        for access in accesses:
            for iteration, is_there in self._evaluation.visits(access.reach):
                elements.append(self._element_of_each(iteration, access)[is_there & among])
        return np.concatenate(elements)

    def _element_of_each(self, iteration: Evaluation, access: MemoryAccess) -> NDArray[np.float64]:
        """For each thread, a number for its block and its index. It is NaN if the index is unknown."""
        block_count = len(self._evaluation.threads.blocks)
        return iteration.array(access.pointer.offset) * block_count + self._blocks


def _may_write(access: MemoryAccess, buffer: Buffer) -> bool:
    """Two views of dynamic shared memory may overlap."""
    are_views = access.buffer.byte_offset is not None and buffer.byte_offset is not None
    return access.kind is not AccessKind.READ and (access.buffer is buffer or are_views)


def _is_comparable(first: MemoryAccess, second: MemoryAccess) -> bool:
    """Whether equal indices mean the same memory."""
    if first.pointer.is_retyped or second.pointer.is_retyped:
        return False
    return first.buffer is second.buffer and first.pointer.field_path == second.pointer.field_path
