"""Barriers that live in shared memory. Ours count arrivals; those that count bytes are not known."""

from collections.abc import Callable

import numpy as np

from oxide_analyzers.ptx.datatypes import Array

WAITS = ("test_wait", "try_wait")
_COUNT, _PHASE = np.uint64(2**20 - 1), np.uint64(40)
"""A barrier's word has the arrivals that are missing, above them those of each phase, and then the phase."""

Change = Callable[[Array, Array, Array], Array]
"""Given a region's words, each thread's index there and its operand. It returns each thread's result."""


def _initialise(held: Array, indices: Array, counts: Array) -> Array:
    held[indices] = counts << np.uint64(20) | counts
    return counts


def _arrive(held: Array, indices: Array, counts: Array) -> Array:
    phases = held[indices] >> _PHASE
    np.subtract.at(held, indices, counts)
    done = np.unique(indices[held[indices] & _COUNT == 0])
    held[done] += (np.uint64(1) << _PHASE) + (held[done] >> np.uint64(20) & _COUNT)
    return np.asarray(phases)


CHANGES: dict[str, Change] = {"init": _initialise, "arrive": _arrive, "inval": lambda held, indices, counts: counts}


def has_passed(words: Array, phases: Array) -> Array:
    return np.asarray((words >> _PHASE ^ phases) & np.uint64(1) == 1)
