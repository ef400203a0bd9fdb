"""Move the registers of a call into a bank, whose addresses stay the same, so that machine code can use them."""

from typing import Any

import numpy as np

from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.native.program import Program
from oxide_analyzers.emulator.native.state import CHUNK, Bank
from oxide_analyzers.emulator.registers import Registers, select_lanes
from oxide_analyzers.ptx.datatypes import Array, DataType

_CACHE_LINE = 64
_ROW_GAP = 5 * CHUNK
"""Rows that lay a power of two apart would compete for the same places in the processor's caches."""


def new_bank(program: Program, lane_count: int) -> Bank:
    row_length = -(-lane_count // CHUNK) * CHUNK + _ROW_GAP
    return Bank(
        is_varying=np.zeros(program.slot_count, np.uint8),
        rows=aligned(program.row_count * row_length, np.uint64).reshape(-1, row_length),
        row_length=row_length,
        uniform=aligned(program.slot_count * CHUNK, np.uint64).reshape(-1, CHUNK),
    )


def aligned(length: int, dtype: type[np.generic]) -> Array:
    """An uninitialised array of 64-bit items, in which no chunk straddles two cache lines."""
    roomy = np.empty(length + CHUNK, dtype)
    skipped = -roomy.ctypes.data % _CACHE_LINE // roomy.itemsize
    return roomy[skipped : skipped + length]


def pin(frame: CallFrame, program: Program, bank: Bank) -> None:
    """Whatever the bank held is lost."""
    lanes = frame.batch.lanes
    bank.is_varying[:] = False
    bank.uniform[:] = 0
    pinned = PinnedRegisters(len(lanes), program.registers, bank)
    for name, values in frame.registers.values.items():
        pinned.write(name, lanes, values)
    for (operand, datatype), slot in program.constants.items():
        pinned.fill(slot, frame.read(operand, datatype, lanes))
    frame.registers = pinned


class PinnedRegisters(Registers):
    """One that no instruction names, such as the carry flag, has no slot and is kept in the usual way."""

    def __init__(self, lane_count: int, slots: dict[str, int], bank: Bank) -> None:
        super().__init__(lane_count)
        self.bank = bank
        self._slots = slots
        self._is_varying = bank.is_varying
        self._rows = bank.rows[:, :lane_count]
        self._uniform = bank.uniform

    def read(self, name: str, datatype: DataType, lanes: Array) -> Array:
        if name not in self._slots:
            return super().read(name, datatype, lanes)
        values = select_lanes(self._values_in(self._slots[name]), datatype, lanes)
        return values if values.flags.owndata else values.copy()  # the bank will be overwritten

    def write(self, name: str, lanes: Array, values: Array) -> None:
        slot = self._slots.get(name)
        if slot is None:
            super().write(name, lanes, values)
        elif len(lanes) == self.lane_count:
            self.fill(slot, values)
        else:
            if not self._is_varying[slot]:
                self._rows[slot] = self._uniform[slot, 0]
                self._is_varying[slot] = True
            self._rows[slot][lanes] = values.astype(np.uint64)

    def fill(self, slot: int, values: Array) -> None:
        varies = len(values) > 1
        self._is_varying[slot] = varies
        np.copyto(self._rows[slot] if varies else self._uniform[slot], values, casting="unsafe")

    def _values_in(self, slot: int) -> Array:
        values: Array = self._rows[slot] if self._is_varying[slot] else self._uniform[slot, :1]
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is not pinned."""
        in_bank = {name: self._values_in(slot) for name, slot in self._slots.items()}
        return Registers, (self.lane_count, self.values | in_bank)
