"""Find two threads that touch one element with nothing to order them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.flow import terms
from oxide_analyzers.flow.evaluation import Evaluation, Trial
from oxide_analyzers.flow.terms import Term
from oxide_analyzers.flow.trace import Access, Reach
from oxide_analyzers.flow.values import BufferKind

Key = TypeVar("Key", bound=Hashable)
Witness = TypeVar("Witness")
Outcome = dict[Key, Witness | None]
"""What one trial showed: a witness, or None where it had its chance and found none."""

# Each block's shared memory is numbered from a multiple of this, so that blocks never meet in it.
_BLOCK_SPAN = 2.0**40


@dataclass(frozen=True, slots=True)
class Collision:
    trial: Trial
    element: int
    first: Thread
    second: Thread
    other: Access
    """The access of the first thread. The second thread's is the one that this is filed under."""


def terms_of(reach: Reach, *more: Term) -> list[Term]:
    """Everything that decides who gets to a place."""
    return [reach.guard, *(loop.again for loop in reach.loops), *more]


def access_terms(accesses: Iterable[Access]) -> list[Term]:
    return [term for access in accesses for term in terms_of(access.reach, access.pointer.offset)]


def depends_on(access: Access, *ids: Term) -> bool:
    return not set(ids).isdisjoint(terms.subterms(access.pointer.offset))


def in_every(
    trials: Iterable[Evaluation], keys: Iterable[Key], probe: Callable[[Evaluation], Outcome[Key, Witness]]
) -> dict[Key, Witness]:
    """The first witness for each key that has one in every trial that gave it a chance."""
    open_, found = set(keys), dict[Key, Witness]()
    for lanes in trials if open_ else ():
        for key, witness in probe(lanes).items():
            if witness is None:
                open_.discard(key)
            else:
                found.setdefault(key, witness)
        if not open_:
            break
    return {key: witness for key, witness in found.items() if key in open_}


def in_some(trials: Iterable[Evaluation], probe: Callable[[Evaluation], Outcome[Key, Witness]]) -> dict[Key, Witness]:
    found: dict[Key, Witness] = {}
    for lanes in trials:
        for key, witness in probe(lanes).items():
            if witness is not None:
                found.setdefault(key, witness)
    return found


@dataclass(frozen=True, slots=True)
class _Touches:
    """The elements that one access touches in one iteration, and the lane that touches each."""

    access: int
    elements: NDArray[np.float64]
    lanes: NDArray[np.intp]


def write_collisions(lanes: Evaluation, writes: Sequence[Access]) -> Outcome[Access, Collision]:
    """Collisions among writes to one buffer. A write that collides with itself is blamed first."""
    outcome, phases = _phases(lanes, writes)
    crossed = []
    for (between_blocks, *_), group in phases.items():
        for a, b, collision in _pairs(lanes, writes, group, between_blocks):
            if a == b:
                outcome[writes[a]] = outcome.get(writes[a]) or collision
            else:
                crossed.append((writes[a], writes[b], collision))
    for first, second, collision in crossed:
        if not outcome.get(first) and not outcome.get(second):
            outcome[second] = collision
    return outcome


def read_collisions(lanes: Evaluation, reads: Sequence[Access], writes: Sequence[Access]) -> Outcome[Access, Collision]:
    """For each read of a buffer, another thread's write to the element that it reads."""
    accesses = [*writes, *reads]
    live, phases = _phases(lanes, accesses)
    outcome: Outcome[Access, Collision] = {read: None for read in reads if read in live}
    for (between_blocks, *_), group in phases.items():
        written = [touches for touches in group if touches.access < len(writes)]
        if not written:
            continue
        elements, owners, which = _sorted(written)
        for touches in group:
            if touches.access < len(writes) or outcome.get(accesses[touches.access]):
                continue
            at = np.searchsorted(elements, touches.elements).clip(max=len(elements) - 1)
            hit = (elements[at] == touches.elements) & _apart(lanes, owners[at], touches.lanes, between_blocks)
            if hit.any():
                i = int(hit.argmax())
                writer, reader = (lanes.threads.thread(lane) for lane in (owners[at[i]], touches.lanes[i]))
                element = int(touches.elements[i] % _BLOCK_SPAN)
                outcome[accesses[touches.access]] = Collision(
                    lanes.trial, element, writer, reader, writes[which[at[i]]]
                )
    return outcome


def _is_shared(access: Access) -> bool:
    return access.pointer.buffer.kind in (BufferKind.SHARED, BufferKind.DYNAMIC_SHARED)


def _phases(
    lanes: Evaluation, accesses: Sequence[Access]
) -> tuple[Outcome[Access, Collision], dict[tuple[bool, object], list[_Touches]]]:
    """Groups the touches that nothing orders: within a block, and between blocks."""
    live: Outcome[Access, Collision] = {}
    phases: dict[tuple[bool, object], list[_Touches]] = defaultdict(list)
    # A block's barriers matter only if there are some between the accesses.
    one_epoch = len({access.epoch for access in accesses}) == 1
    for number, access in enumerate(accesses):
        for inner, active in lanes.visits(access.reach):
            elements = inner.array(access.pointer.offset)
            chosen = np.flatnonzero(active & (elements >= 0) & (elements < _BLOCK_SPAN))
            if len(chosen) > 1:
                live[access] = None
            elements = elements[chosen]
            if _is_shared(access):
                elements = elements + chosen // lanes.threads.per_block * _BLOCK_SPAN
            pairs = zip(access.reach.loops, inner.iteration, strict=True)
            rounds = tuple((id(loop), index) for loop, index in pairs if loop.synchronises)
            touches, part = _Touches(number, elements, chosen), access.pointer.part
            phases[False, (access.epoch, rounds, part)].append(touches)
            if not one_epoch and not _is_shared(access) and len(lanes.threads.blocks) > 1:
                phases[True, (access.grid_epoch, rounds, part)].append(touches)
    return live, phases


def _sorted(group: list[_Touches]) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    elements = np.concatenate([touches.elements for touches in group])
    owners = np.concatenate([touches.lanes for touches in group])
    which = np.repeat([touches.access for touches in group], [len(touches.lanes) for touches in group])
    order = np.argsort(elements, kind="stable")
    return elements[order], owners[order], which[order]


def _apart(lanes: Evaluation, a: NDArray[np.intp], b: NDArray[np.intp], between_blocks: bool) -> NDArray[np.bool_]:
    unit = lanes.threads.per_block if between_blocks else 1
    return np.not_equal(a // unit, b // unit)


def _pairs(
    lanes: Evaluation, accesses: Sequence[Access], group: list[_Touches], between_blocks: bool
) -> Iterable[tuple[int, int, Collision]]:
    """The first collision of each pair of accesses."""
    elements, owners, which = _sorted(group)
    same = np.flatnonzero(elements[:-1] == elements[1:])
    hits = same[_apart(lanes, owners[same], owners[same + 1], between_blocks)]
    _, firsts = np.unique(which[hits] * len(accesses) + which[hits + 1], return_index=True)
    for i in hits[firsts]:
        a, b = int(which[i]), int(which[i + 1])
        first, second = lanes.threads.thread(owners[i]), lanes.threads.thread(owners[i + 1])
        yield a, b, Collision(lanes.trial, int(elements[i] % _BLOCK_SPAN), first, second, accesses[a])
