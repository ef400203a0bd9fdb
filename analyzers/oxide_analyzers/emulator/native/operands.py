"""How machine code reads and writes the slots of a bank."""

from typing import Any

import numpy as np

from oxide_analyzers.emulator.native.groups import Chunk
from oxide_analyzers.emulator.native.routines import Code, Record, Span, Table, routine
from oxide_analyzers.emulator.native.state import CHUNK, Group, Machine, Step
from oxide_analyzers.emulator.native.values import where

_VALUE_BYTES = 8


class Source:
    """One of those that `locate_sources` has found."""

    def __init__(self, machine: Record, number: int) -> None:
        self._values = Table(machine.sources[number], np.uint64)
        self._lane_mask = machine.source_masks[number]

    def read(self, first_lane: Any, width: int = CHUNK) -> Any:
        return self._values[Span(first_lane & self._lane_mask, width)]


class Result:
    """One of those that `locate_results` has found. As in any register, a signed value fills the 64 bits."""

    def __init__(self, machine: Record, number: int) -> None:
        self._values = Table(machine.results[number], np.uint64)

    def write(self, first_lane: Any, values: Any, width: int = CHUNK) -> None:
        self._values[Span(first_lane, width)] = values

    def write_masked(self, chunk: Chunk, values: Any) -> None:
        kept = self._values[Span(chunk.first_lane, CHUNK)]
        self.write(chunk.first_lane, where(chunk.mask.unpacked(), values.astype(np.uint64), kept))


@routine(Machine, Step)
def locate_sources(code: Code, machine: Record, step: Record) -> Any:
    """Whether any of them varies."""
    bank = machine.bank
    any_varies = code.variable(False, bool)
    with code.count(step.source_count) as number:
        slot = step.slots[number]
        varies = bank.is_varying[slot] != 0
        machine.sources[number] = where(varies, _row_address(bank, slot), _uniform_address(bank, slot))
        machine.source_masks[number] = where(varies, -1, 0)
        any_varies.value |= varies
    return any_varies.value


@routine(Machine, Step, Group, int)
def locate_results(code: Code, machine: Record, step: Record, group: Record, varies: Any) -> Any:
    """The group to compute them for. That is one chunk if the whole batch gets the same values."""
    bank = machine.bank
    is_whole = group.lane_count == machine.lane_count
    is_uniform = is_whole & (varies == 0)
    with code.count(step.result_count) as number:
        slot = step.slots[step.source_count + number]
        with code.when(~is_whole & (bank.is_varying[slot] == 0)):
            row = Table(_row_address(bank, slot), np.uint64)
            value = bank.uniform[Span(slot * CHUNK, CHUNK)]
            with code.count(machine.chunk_count) as chunk:
                row[Span(chunk * CHUNK, CHUNK)] = value
        bank.is_varying[slot] = ~is_uniform
        machine.results[number] = where(is_uniform, _uniform_address(bank, slot), _row_address(bank, slot))
    return where(is_uniform, machine.first_chunk.address, group.address)


def _row_address(bank: Record, slot: Any) -> Any:
    return bank.rows.address + slot * bank.row_length * _VALUE_BYTES


def _uniform_address(bank: Record, slot: Any) -> Any:
    return bank.uniform.address + slot * (CHUNK * _VALUE_BYTES)
