"""The stamps that travel with NaNs and infinities, in a shadow of the registers and of memory.

A stamp is a moment of a launch: a step, and one of its lanes. A value has two. Its *birth* is where it became what it
is, and its *root* is where it stopped being finite: for the NaN of `inf / inf`, that is the birth of an infinity.
An array of stamps has a row for each lane, with those two columns. Zero is no stamp.
"""

import numpy as np

from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.events import ExecutionStep, RegionAccess
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import MAX_THREADS
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.operands import Operand, Register, registers_in

ROOT, BIRTH = 0, 1
_GRANULE_BYTES = 2
"""The smallest float."""


def of_step(step_number: int, lanes: Array) -> Array:
    """For values that are born in this step. Steps count from 1."""
    return np.repeat((step_number * MAX_THREADS + lanes)[:, None], 2, axis=1)


def step_and_lane(stamp: int) -> tuple[int, int]:
    return divmod(stamp, MAX_THREADS)


def blank(count: int) -> Array:
    return np.zeros((count, 2), np.int64)


def either(first: Array | None, second: Array | None) -> Array | None:
    """For each lane the first's stamps, or the second's where it has none. None stands for all blank."""
    if first is None or second is None:
        return second if first is None else first
    return np.where(first != 0, first, second)


class Shadow:
    """Only a register or a region that has held a stamp takes memory."""

    def __init__(self) -> None:
        self._registers: dict[tuple[CallFrame, str], Array] = {}
        self._memory: dict[MemoryRegion, Array] = {}

    def start_batch(self) -> None:
        self._registers.clear()
        self._memory = {region: stamps for region, stamps in self._memory.items() if not region.has_copies}

    def read(self, frame: CallFrame, operand: Operand, lanes: Array) -> Array | None:
        """A vector has the stamps of any of its registers."""
        combined = None
        for register in (operand,) if isinstance(operand, Register) else registers_in((operand,)):
            if (frame, register.name) in self._registers:
                combined = either(combined, self._registers[frame, register.name][lanes])
        return combined

    def write(self, step: ExecutionStep, operand: Operand, lanes: Array, stamps: Array | None) -> None:
        for register in (operand,) if isinstance(operand, Register) else registers_in((operand,)):
            key = (step.frame, register.name)
            if key in self._registers:
                self._registers[key][lanes] = 0 if stamps is None else stamps
                if not self._registers[key].any():
                    del self._registers[key]
            elif stamps is not None and stamps.any():
                self._registers[key] = blank(len(step.batch.lanes))
                self._registers[key][lanes] = stamps

    def load(self, access: RegionAccess) -> Array | None:
        if access.region not in self._memory:
            return None
        combined = None
        for granules in _granules_of(access):
            combined = either(combined, self._memory[access.region][granules])
        return combined

    def store(self, access: RegionAccess, stamps: Array | None) -> None:
        if access.region not in self._memory:
            if stamps is None or not stamps.any():
                return
            self._memory[access.region] = blank(len(access.region.data) // _GRANULE_BYTES + 1)
        for granules in _granules_of(access):
            self._memory[access.region][granules] = 0 if stamps is None else stamps

    def at(self, region: MemoryRegion, offsets: Array) -> Array:
        """Of the values that start at these bytes of a buffer."""
        if region not in self._memory:
            return blank(len(offsets))
        return np.asarray(self._memory[region][offsets // _GRANULE_BYTES])


def _granules_of(access: RegionAccess) -> list[Array]:
    first_bytes = access.indices * access.size
    return [(first_bytes + byte) // _GRANULE_BYTES for byte in range(0, access.size, _GRANULE_BYTES)]
