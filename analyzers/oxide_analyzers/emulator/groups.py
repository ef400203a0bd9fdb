"""Which of a thread's asynchronous operations its waits have covered. Operations go by the times of their issue."""

import numpy as np

from oxide_analyzers.ptx.async_effects import AsyncGroup
from oxide_analyzers.ptx.datatypes import Array

_DEPTH = 32
"""A wait that leaves more groups than this in flight is taken to leave just so many."""


class GroupQueues:
    """The groups of one kind, for each lane of a batch."""

    def __init__(self, lane_count: int) -> None:
        self._commit_times = np.zeros((lane_count, _DEPTH), np.int32)
        """A ring for each lane."""
        self._counts = np.zeros(lane_count, np.int32)

    def apply(self, action: AsyncGroup, lanes: Array, now: int) -> Array:
        """Returns for each lane the time up to which this covers its operations, or 0."""
        if action.commits:
            self._commit_times[lanes, self._counts[lanes] % _DEPTH] = now
            self._counts[lanes] += 1
        if action.pending is None:
            return np.zeros(len(lanes), np.int32)
        return self.committed_until(lanes, skipped=min(action.pending, _DEPTH - 1))

    def committed_until(self, lanes: Array, skipped: int = 0) -> Array:
        """When each lane committed its last group but `skipped`, or 0."""
        return np.asarray(self._commit_times[lanes, (self._counts[lanes] - 1 - skipped) % _DEPTH])
