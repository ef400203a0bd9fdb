"""Compiled shuffles, for warps whose 32 lanes all run one together."""

from functools import cache
from typing import Any

import numpy as np

from oxide_analyzers.emulator import warps
from oxide_analyzers.emulator.native.groups import each_chunk
from oxide_analyzers.emulator.native.operands import Result, Source
from oxide_analyzers.emulator.native.routines import Code, Record, Routine, Span, routine
from oxide_analyzers.emulator.native.state import CHUNK, FULL_MASK, Group, Machine
from oxide_analyzers.ptx.architecture import WARP

_MASK_OPERAND = 3
_WHOLE_WARP = 2**WARP - 1


@routine(Machine, Group)
def has_whole_warps(code: Code, machine: Record, group: Record) -> Any:
    """Whether the group is made of whole warps, and each lane's mask names all of its warp."""
    masks = Source(machine, _MASK_OPERAND)
    chunks_per_warp = WARP // CHUNK
    expected_lane = code.variable(0)
    with each_chunk(code, group) as chunk:
        starts_warp = chunk.number & chunks_per_warp - 1 == 0
        is_in_place = np.where(starts_warp, chunk.first_lane & WARP - 1 == 0, chunk.first_lane == expected_lane.value)
        leaves_lanes_out = (masks.read(chunk.first_lane).astype(np.uint32) != _WHOLE_WARP).any()
        code.finish_if((chunk.mask != FULL_MASK) | ~is_in_place | leaves_lanes_out, False)
        expected_lane.value = chunk.first_lane + CHUNK
    return (group.chunk_count & chunks_per_warp - 1 == 0) & (machine.threads_per_block & WARP - 1 == 0)


@cache
def shuffle_routine(mode: str, result_count: int) -> Routine:
    """A second result says whether the source lane was in range."""

    def write(code: Code, machine: Record, group: Record) -> None:
        values, distances, controls = (Source(machine, number) for number in range(3))
        results = [Result(machine, number) for number in range(result_count)]
        offered = machine.scratch
        with each_chunk(code, group) as chunk:
            offered[Span(chunk.first_lane, CHUNK)] = values.read(chunk.first_lane).astype(np.uint32)
        with each_chunk(code, group) as chunk:
            first_lane_id = chunk.first_lane & WARP - 1
            distance = distances.read(chunk.first_lane).astype(np.int32)
            control = controls.read(chunk.first_lane).astype(np.int32)
            source_ids: Any
            source_ids, is_in_range = warps.shuffle_sources(
                mode, first_lane_id + code.counting(CHUNK), distance, control
            )
            source_lanes = chunk.first_lane - first_lane_id + source_ids
            for lane in range(CHUNK):
                results[0].write(chunk.first_lane + lane, offered[source_lanes.item(lane)], width=1)
            for result in results[1:]:
                result.write(chunk.first_lane, is_in_range)

    return Routine(write, (Machine, Group))
