"""Compiled loads and stores, for accesses that are aligned and in the bounds of one region."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from oxide_analyzers.emulator.native.groups import Chunk, each_chunk
from oxide_analyzers.emulator.native.operands import Result, Source
from oxide_analyzers.emulator.native.routines import Code, Record, Routine, Span, Table, routine
from oxide_analyzers.emulator.native.state import CHUNK, FULL_MASK, Group, Machine, Pattern, Region, Status, Step
from oxide_analyzers.emulator.native.values import where

_LAST_TWO_LANES = 0b11 << CHUNK - 2


class Run(NamedTuple):
    """One lane of an access, or a chunk whose lanes access consecutive memory."""

    first_lane: Any
    position: Any
    """Of the first lane's first byte, in the region's data."""
    width: int


def for_each_run(
    code: Code,
    access: Record,
    write: Callable[[Run], None],
    joins_lanes: Any,
    write_same: Callable[[Run], None] | None = None,
) -> None:
    """Writes a loop over the lanes, in rising order. Its body is written twice: for a chunk, and for one lane.

    Unless `joins_lanes` holds, consecutive lanes go one by one as well. A chunk whose lanes all access one address
    is for `write_same`. Without that its last two lanes stand for all: one gets the last word, and one is its rival.
    """
    positions, patterns = access.positions, access.patterns
    with each_chunk(code, access.group) as chunk:
        first = chunk.number * CHUNK
        pattern = patterns[chunk.number]
        is_joined = (pattern == Pattern.CONSECUTIVE.value) & joins_lanes
        is_same = pattern == Pattern.SAME.value
        if joins_lanes is not False:
            with code.when(is_joined):
                write(Run(chunk.first_lane, positions[first], CHUNK))
        if write_same is not None:
            with code.when(is_same):
                write_same(Run(chunk.first_lane, positions[first], CHUNK))
        lanes_of_same = np.uint8(0 if write_same else _LAST_TWO_LANES)
        remaining = code.variable(where(is_joined, 0, where(is_same, lanes_of_same, chunk.mask)))
        with code.loop() as leave_if:
            mask = remaining.value
            leave_if(mask == 0)
            lane = code.lowest_bit(mask)
            write(Run(chunk.first_lane + lane, positions[first + lane], 1))
            remaining.value = mask & mask - 1


@routine(Machine, int)
def _region_at(code: Code, machine: Record, generic_address: Any) -> None:
    """The one that has this address in its bounds, or 0."""
    regions = machine.regions
    with code.count(machine.region_count) as number:
        region = regions[number]
        offset = generic_address - region.generic_address
        code.finish_if((offset >= 0) & (offset < region.size), region.address)


def _pattern(chunk: Chunk, positions: Any, strides: Any) -> Any:
    distances = positions - positions.item(0)
    is_consecutive = (distances == strides).packed() & chunk.mask == FULL_MASK
    is_same = (distances == 0).packed() & chunk.mask == FULL_MASK
    return is_consecutive.astype(np.int64) * Pattern.CONSECUTIVE.value + is_same.astype(np.int64) * Pattern.SAME.value


@routine(Machine, Step, Group)
def resolve(code: Code, machine: Record, step: Record, group: Record) -> Status:
    """Fills in the machine's `access`, unless it is one for the interpreter. The sources have been located."""
    base = Source(machine, 0)
    offset, address_mask, window, size = step.offset, step.address_mask, step.window, step.size

    def generic_addresses(first_lane: Any, width: int) -> Any:
        return base.read(first_lane, width).view(np.int64) + offset & address_mask | window

    first_lane = group.chunks[0] * CHUNK + code.lowest_bit(group.masks[0])
    access = machine.access
    access.first_address = generic_addresses(first_lane, 1)
    region = Record(Region, code.call(_region_at, machine, access.first_address))
    code.finish_if(region.address == 0, Status.NEEDS_REGION)

    positions, patterns = access.positions, access.patterns
    start, copies, stride = region.generic_address, region.copies, region.stride
    strides = code.counting(CHUNK) * size
    is_in_one_warp = machine.threads_per_block & CHUNK - 1 == 0
    highest = code.variable(0, np.uint64, CHUNK)
    all_bits = code.variable(0, np.int64, CHUNK)
    with each_chunk(code, group) as chunk:
        offsets = where(chunk.mask.unpacked(), generic_addresses(chunk.first_lane, CHUNK) - start, 0)
        highest.value = np.maximum(highest.value, offsets.view(np.uint64))  # a negative offset is too high as well
        all_bits.value |= offsets
        in_data = code.variable(offsets, np.int64, CHUNK)
        with code.when(stride):
            in_data.value = offsets + copies[Span(chunk.first_lane, CHUNK)] * stride
        positions[Span(chunk.number * CHUNK, CHUNK)] = in_data.value
        patterns[chunk.number] = where(is_in_one_warp, _pattern(chunk, in_data.value, strides), Pattern.SCATTERED.value)

    last_offset = code.variable(0, np.uint64)
    for lane in range(CHUNK):
        last_offset.value = np.maximum(last_offset.value, highest.value.item(lane))
    end = last_offset.value.view(np.int64) + size
    is_outside = (last_offset.value >= region.size.view(np.uint64)) | (end > region.size)
    is_misaligned = (all_bits.value & size - 1 != 0).any()
    code.finish_if(is_outside | is_misaligned, Status.NEEDS_INTERPRETER)
    access.step = step
    access.group = group
    access.region = region
    access.region_number = region.number
    access.end = end
    return Status.DONE


@cache
def load_routine(dtype: np.dtype[Any], count: int) -> Routine:
    def write(code: Code, machine: Record, group: Record) -> None:
        access = machine.access
        data = access.region.data.address
        results = [Result(machine, element) for element in range(count)]

        def load(run: Run) -> None:
            for element, result in enumerate(results):
                result.write(run.first_lane, Table(data + run.position, dtype)[Span(element, run.width)], run.width)

        def load_same(run: Run) -> None:
            for element, result in enumerate(results):
                result.write(run.first_lane, Table(data + run.position, dtype)[element])

        with code.when(group.address == machine.first_chunk.address):
            load_same(Run(0, access.positions[0], CHUNK))
            code.finish(0)
        for_each_run(code, access, load, count == 1, load_same)

    return Routine(write, (Machine, Group))


@cache
def store_routine(dtype: np.dtype[Any], count: int) -> Routine:
    def write(code: Code, machine: Record, group: Record) -> None:
        data = machine.access.region.data.address
        sources = [Source(machine, 1 + element) for element in range(count)]

        def store(run: Run) -> None:
            for element, source in enumerate(sources):
                Table(data + run.position, dtype)[Span(element, run.width)] = source.read(run.first_lane, run.width)

        for_each_run(code, machine.access, store, count == 1)

    return Routine(write, (Machine, Group))
