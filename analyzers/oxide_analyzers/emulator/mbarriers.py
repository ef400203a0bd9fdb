"""Barriers that live in shared memory. Ours count arrivals; those that count bytes are not known.

PTX leaves the 64 bits of one opaque. Ours hold, from the lowest up: the arrivals that are still pending,
the arrivals that each phase expects, and the number of the phase.
"""

from collections.abc import Callable

import numpy as np

from oxide_analyzers.ptx.datatypes import Array

_COUNT_MASK = np.uint64(2**20 - 1)
_EXPECTED_SHIFT = np.uint64(20)
_PHASE_SHIFT = np.uint64(40)


def _initialize(memory: Array, indices: Array, counts: Array) -> Array:
    memory[indices] = counts << _EXPECTED_SHIFT | counts
    return counts


def _arrive(memory: Array, indices: Array, counts: Array) -> Array:
    """Returns the phase in which each thread arrived."""
    phases = memory[indices] >> _PHASE_SHIFT
    np.subtract.at(memory, indices, counts)
    completed = np.unique(indices[memory[indices] & _COUNT_MASK == 0])
    expected = memory[completed] >> _EXPECTED_SHIFT & _COUNT_MASK
    memory[completed] += (np.uint64(1) << _PHASE_SHIFT) + expected
    return np.asarray(phases)


def _invalidate(memory: Array, indices: Array, counts: Array) -> Array:
    return counts


UPDATES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "init": _initialize,
    "arrive": _arrive,
    "inval": _invalidate,
}
"""Each is given a region's words, and each thread's index there and its count. It returns each thread's result."""


def is_phase_complete(states: Array, phases: Array) -> Array:
    """Only the parity of a phase counts, as on a GPU."""
    return np.asarray((states >> _PHASE_SHIFT ^ phases) & np.uint64(1) == 1)
