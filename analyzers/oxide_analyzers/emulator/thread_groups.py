"""Threads that are parked, in groups by the instruction that they are at."""

import numpy as np

from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.ptx.datatypes import Array


class ThreadGroups(dict[ProgramPoint, Array]):
    """The lanes at each point, in rising order. No group is empty."""

    def add(self, point: ProgramPoint, lanes: Array) -> None:
        """The lanes join any that are there already, and run with them from then on."""
        if len(lanes) == 0:
            return
        if point in self:
            lanes = np.sort(np.concatenate([self[point], lanes]), kind="stable")
        self[point] = lanes

    def take_all(self) -> list[tuple[ProgramPoint, Array]]:
        groups = list(self.items())
        self.clear()
        return groups


def grouped(keys: Array) -> list[tuple[int, Array]]:
    """Each distinct key, with the positions that have it."""
    if len(keys) == 0:
        return []
    order = np.argsort(keys, kind="stable")
    in_order = keys[order]
    starts = [0, *(np.flatnonzero(in_order[1:] != in_order[:-1]) + 1).tolist()]
    ends = [*starts[1:], len(keys)]
    return [(int(in_order[start]), order[start:end]) for start, end in zip(starts, ends, strict=True)]
