"""Turn what was counted in a sample into the cost of each instruction."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from oxide_analyzers.cost import locality, schedule
from oxide_analyzers.cost.counters import AccessPattern, BulkTraffic, Counters, InstructionCost, Waits, Work
from oxide_analyzers.cost.counting import CostCounter, Passes
from oxide_analyzers.cost.locality import Traffic
from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.cost.requests import RequestTally
from oxide_analyzers.cost.skeleton import AccessProbe
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_COUNTED_SPACES = (StateSpace.GLOBAL, StateSpace.SHARED, StateSpace.LOCAL)
_Figures = TypeVar("_Figures", Work, Waits)


def costs_in(
    outline: Outline, grid: Dim3, block: Dim3, counter: CostCounter, traffic: Mapping[RequestTally, Traffic]
) -> Iterator[InstructionCost]:
    index_of = {id(instruction): index for index, instruction in enumerate(outline.instructions)}
    accesses: dict[int, list[tuple[AccessProbe, RequestTally]]] = defaultdict(list)
    for (probe, _), tally in counter.tallies.items():
        if id(probe.instruction) in index_of and tally.kind.space in _COUNTED_SPACES:
            accesses[index_of[id(probe.instruction)]].append((probe, tally))
    global_loads = {index for index, made in accesses.items() if any(_is_awaited(*access) for access in made)}
    absorbed = {
        index for index, each in enumerate(outline.instructions) if _is_shared_access(each) and index not in accesses
    }
    scheduled = schedule.scheduled(outline, global_loads, absorbed)
    weight_of_waits = counter.share_of_busiest_warp / math.prod(grid)
    bulk_traffic = counter.bulk_copies.traffic()

    for block_probe, passes in counter.passes.items():
        if block_probe.outline is not outline or not passes.by_warps:
            continue
        for index in block_probe.basic_block:
            made = accesses.get(index, [])
            instruction = outline.instructions[index]
            bulk = BulkTraffic()
            if isinstance(instruction.effect, async_effects.BulkCopy):
                bulk = bulk_traffic.get(instruction.line, bulk)
            trip = scheduled[index].round_trip
            patterns = [_pattern(probe, tally, traffic.get(tally, Traffic()), block) for probe, tally in made]
            yield InstructionCost(
                line=instruction.line,
                counters=_counters(scheduled[index], passes, [tally for _, tally in made], bulk),
                bulk=bulk,
                accesses=tuple(patterns),
                work=_scaled(scheduled[index].code.work, passes.by_warps),
                waits=_scaled(scheduled[index].waits, passes.by_blocks * weight_of_waits),
                round_trip=None if trip is None else (outline.function.name, trip),
                is_unrolled=scheduled[index].is_unrolled,
            )


def _is_shared_access(instruction: Instruction) -> bool:
    return (
        isinstance(instruction.effect, (effects.MemoryLoad, effects.MemoryStore))
        and instruction.effect.access.space is StateSpace.SHARED
    )


def _is_awaited(probe: AccessProbe, tally: RequestTally) -> bool:
    return tally.kind.space is not StateSpace.SHARED and bool(probe.instruction.effect.results)


def _scaled(figures: _Figures, factor: float) -> _Figures:
    return replace(figures, **{each.name: getattr(figures, each.name) * factor for each in fields(figures)})


def _counters(
    scheduled: schedule.Scheduled, passes: Passes, tallies: Sequence[RequestTally], bulk: BulkTraffic
) -> Counters:
    flops = scheduled.code.flops * passes.by_lanes
    of_code = Counters(passes.by_warps, passes.by_lanes, flops, bulk_copy_bytes=bulk.moved_bytes)
    if operands := scheduled.code.work.operand_wavefronts * passes.by_warps:
        return replace(of_code, shared_wavefronts=operands, ideal_shared_wavefronts=operands)
    if not tallies:
        return of_code
    total = Counters.total([of_code, *map(_counters_of_requests, tallies)])
    if any(tally.kind.writes for tally in tallies) and total.global_load_requests:
        # `cp.async` writes each cache line of its source in a wavefront of its own.
        lines = sum(tally.counts.cache_lines for tally in tallies)
        return replace(
            total,
            shared_wavefronts=max(total.shared_wavefronts, lines),
            ideal_shared_wavefronts=max(total.ideal_shared_wavefronts, lines),
        )
    return total


def _counters_of_requests(tally: RequestTally) -> Counters:
    kind, counts = tally.kind, tally.counts
    counters = Counters()
    if kind.is_atomic:
        counters = Counters(atomic_requests=counts.requests, contended_atomics=counts.contended_lanes)
    if kind.space is StateSpace.SHARED:
        return replace(
            counters,
            shared_requests=counts.requests,
            shared_wavefronts=counts.transactions,
            ideal_shared_wavefronts=counts.ideal_transactions,
        )
    if kind.is_atomic:
        return counters
    if kind.space is StateSpace.LOCAL:
        return Counters(local_sectors=counts.transactions)
    counters = Counters(ideal_global_sectors=counts.ideal_transactions)
    if kind.writes:
        return replace(counters, global_store_requests=counts.requests, global_store_sectors=counts.transactions)
    return replace(counters, global_load_requests=counts.requests, global_load_sectors=counts.transactions)


def _pattern(probe: AccessProbe, tally: RequestTally, traffic: Traffic, block: Dim3) -> AccessPattern:
    kind, counts = tally.kind, tally.counts
    return AccessPattern(
        space=kind.space,
        writes=kind.writes,
        is_atomic=kind.is_atomic,
        size=kind.size,
        region=tally.region.name,
        element_size=tally.region.element_size,
        requests=counts.requests,
        transactions=counts.transactions,
        ideal_transactions=counts.ideal_transactions,
        warp_offsets=tally.typical_request,
        thread_strides=locality.thread_strides(tally, block),
        depends_on_data=probe.depends_on_data,
        cache_lines=counts.cache_lines,
        cache_wavefronts=counts.cache_wavefronts,
        miss_rate=traffic.miss_rate,
        device_bytes=traffic.device_bytes,
        atomic_passes=counts.atomic_passes,
        reach=tally.reach,
        is_float=probe.operand.type.is_float,
    )
