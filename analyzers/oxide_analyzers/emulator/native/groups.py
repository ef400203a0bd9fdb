"""Split the running group of lanes, park its parts, and pick the next: the scheduler's policy within one call."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oxide_analyzers.emulator.native.routines import Code, Record, Span, Table, routine
from oxide_analyzers.emulator.native.state import CHUNK, Group, Machine, Status, Step


class Chunk(NamedTuple):
    number: Any
    """Among the chunks of its group."""
    first_lane: Any
    mask: Any


@contextlib.contextmanager
def each_chunk(code: Code, group: Record) -> Iterator[Chunk]:
    chunks, masks = group.chunks, group.masks
    with code.count(group.chunk_count) as number:
        yield Chunk(number, chunks[number] * CHUNK, masks[number])


class _GroupWriter:
    def __init__(self, code: Code, group: Record) -> None:
        self._code = code
        self._group = group
        self._chunks, self._masks = group.chunks, group.masks
        self._chunk_count = code.variable(0)
        self._lane_count = code.variable(0)

    def add(self, chunk: Any, mask: Any) -> None:
        """An empty chunk is overwritten by the next."""
        number = self._chunk_count.value
        self._chunks[number] = chunk
        self._masks[number] = mask
        self._chunk_count.value = number + (mask != 0)
        self._lane_count.value += self._code.intrinsic("ctpop", mask)

    def close(self) -> None:
        self._group.chunk_count = self._chunk_count.value
        self._group.lane_count = self._lane_count.value


@routine(Machine, Step)
def lanes_to_run(code: Code, machine: Record, step: Record) -> Any:
    """The group of the running lanes whose guard is true."""
    slot, bank = step.guard, machine.bank
    code.finish_if(slot < 0, machine.running.address)
    is_negated = step.is_guard_negated != 0
    writer = _GroupWriter(code, machine.guarded)
    with code.when(bank.is_varying[slot] == 0):
        code.finish_if((bank.uniform[slot * CHUNK] != 0) != is_negated, machine.running.address)
    with code.when(bank.is_varying[slot]):
        row = Table(bank.rows.address + slot * bank.row_length * 8, np.uint64)
        with each_chunk(code, machine.running) as chunk:
            holds = (row[Span(chunk.first_lane, CHUNK)] != 0) != is_negated
            writer.add(chunk.first_lane >> 3, holds.packed() & chunk.mask)
    writer.close()
    return machine.guarded.address


@routine(Machine, Group, int)
def toggle_parked(code: Code, machine: Record, group: Record, position: Any) -> None:
    """Parks a group's lanes at a position. Any that are parked there already are taken out instead."""
    parked = _masks_at(machine, position)
    with each_chunk(code, group) as chunk:
        parked[chunk.first_lane >> 3] ^= chunk.mask
    positions, count = machine.parked_positions, machine.parked_count
    with code.count(count) as number:
        code.finish_if(positions[number] == position, 0)
    positions[count] = position
    machine.parked_count = count + 1
    machine.lowest_rank = np.minimum(machine.lowest_rank, machine.function.steps[position].rank)


@routine(Machine)
def pick_group(code: Code, machine: Record) -> Status:
    """Makes the parked group with the lowest rank the running one, unless the scheduler has a lower one."""
    code.finish_if(machine.lowest_rank >= machine.outside_rank, Status.NEEDS_SCHEDULER)
    positions, last = machine.parked_positions, machine.parked_count - 1
    chosen = code.variable(0)
    next_lowest = code.variable(machine.outside_rank)
    with code.count(last + 1) as number:
        rank = machine.function.steps[positions[number]].rank
        with code.when(rank == machine.lowest_rank):
            chosen.value = number
        with code.when(rank != machine.lowest_rank):
            next_lowest.value = np.minimum(next_lowest.value, rank)
    machine.position = positions[chosen.value]
    positions[chosen.value] = positions[last]
    machine.parked_count = last
    machine.lowest_rank = next_lowest.value
    machine.regroupings += 1
    code.call(take_masks, machine, _masks_at(machine, machine.position).address)
    return Status.DONE


@routine(Machine, int)
def take_masks(code: Code, machine: Record, address: Any) -> None:
    """Makes the running group from a mask for each chunk of the batch, and clears those masks."""
    masks = Table(address, np.uint8)
    writer = _GroupWriter(code, machine.running)
    with code.count(machine.chunk_count) as chunk:
        writer.add(chunk, masks[chunk])
        masks[chunk] = 0
    writer.close()


@routine(Machine, int)
def jump(code: Code, machine: Record, position: Any) -> Any:
    """The running group goes to a position, and gives way there to any group that is at no later one."""
    machine.jumps_left -= 1
    with code.when(machine.function.steps[position].rank < machine.lowest_rank):
        machine.position = position
        code.finish(Status.DONE)
    code.call(toggle_parked, machine, machine.running, position)
    return code.call(pick_group, machine)


def _masks_at(machine: Record, position: Any) -> Table:
    return Table(machine.parked_masks.address + position * machine.chunk_count, np.uint8)
