"""Count what a launch does, from a sample of its blocks and iterations."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TypeVar

from oxide_analyzers.cost import block_sampling, locality, schedule
from oxide_analyzers.cost.buffers import GlobalMemory, LazyBuffer
from oxide_analyzers.cost.counters import (
    AccessPattern,
    BulkTraffic,
    Counters,
    InstructionCost,
    KernelResources,
    Waits,
    Work,
    Workload,
)
from oxide_analyzers.cost.counting import CostCounter, Passes
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.cost.locality import Traffic
from oxide_analyzers.cost.outline import Outline
from oxide_analyzers.cost.requests import RequestTally
from oxide_analyzers.cost.skeleton import AccessProbe, Skeleton
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import CannotEmulateError, EmulatedLaunch, Emulation, ParameterBytes
from oxide_analyzers.emulator.findings import KernelTrap
from oxide_analyzers.emulator.launch import StaticWrite
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction, PtxModule

# The sampled threads times the instructions of the skeleton, for a kernel with no loop.
_THREAD_STEPS = 2**22
_STEPS_FACTOR_OF_A_LOOP = 2
_FEWEST_THREADS = 2**12
_MOST_THREADS = 2**15
_FEWEST_BLOCKS = 9
_COUNTED_SPACES = (StateSpace.GLOBAL, StateSpace.SHARED, StateSpace.LOCAL)
_Figures = TypeVar("_Figures", Work, Waits)


@dataclass(frozen=True)
class SampledLaunch:
    module: PtxModule
    entry: str
    grid: Dim3
    block: Dim3
    parameters: Sequence[ParameterBytes]
    """Only the names of their buffers are used."""
    buffers: Sequence[LazyBuffer]
    resources: KernelResources
    dynamic_shared_bytes: int = 0
    shared_lengths: Mapping[str, int] = field(default_factory=dict)
    static_writes: Sequence[StaticWrite] = ()
    box_bytes: Mapping[str, int] = field(default_factory=dict)
    """What one TMA copy moves, for each buffer that has a tensor map."""


def workload_of(launch: SampledLaunch, gpu: Gpu) -> Workload:
    """The GPU matters only for what its caches catch."""
    skeleton = Skeleton(launch.module, launch.entry)
    memory = GlobalMemory(launch.buffers)
    try:
        counter = _counted(launch, skeleton, memory)
    except CannotEmulateError as error:
        raise CannotEstimateError(str(error), error.line) from None

    accesses = [(probe, tally) for (probe, _), tally in counter.tallies.items()]
    traffic = locality.traffic_of(accesses, _iterations(counter), gpu)
    instructions: list[InstructionCost] = []
    for outline in skeleton.outlines:
        instructions += _costs_in(outline, launch, counter, traffic)
    per_block = counter.instructions_by_block / counter.block_weights
    average = counter.instructions_by_block.sum() / math.prod(launch.grid)
    return Workload(
        grid=launch.grid,
        block=launch.block,
        resources=launch.resources,
        instructions=tuple(instructions),
        busiest_block_factor=float(per_block.max() / average) if average else 1,
        data_decide_branches=skeleton.data_decide_branches,
        overrun_buffers=_overrun_buffers([tally for _, tally in accesses]),
        has_retry_loops=skeleton.has_retry_loops,
    )


def _blocks_to_run(skeleton: Skeleton, threads_per_block: int) -> int:
    depth = max((_depth(loop) for outline in skeleton.outlines for loop in outline.loops), default=0)
    threads = _THREAD_STEPS // (skeleton.size * _STEPS_FACTOR_OF_A_LOOP**depth)
    threads = min(max(threads, _FEWEST_THREADS), _MOST_THREADS)
    return max(threads // threads_per_block, _FEWEST_BLOCKS)


def _depth(loop: Loop | None) -> int:
    return 0 if loop is None else 1 + _depth(loop.parent)


def _counted(launch: SampledLaunch, skeleton: Skeleton, memory: GlobalMemory) -> CostCounter:
    first_cluster = EmulatedLaunch(
        module=skeleton.module,
        entry=launch.entry,
        grid=launch.grid,
        block=launch.block,
        arguments=[ParameterBytes(parameter.with_addresses(memory.addresses)) for parameter in launch.parameters],
        shared_bytes=launch.dynamic_shared_bytes,
        only_blocks=[0],
        runs_blocks_together=True,
        shared_lengths=launch.shared_lengths,
        static_writes=launch.static_writes,
    )
    wanted = _blocks_to_run(skeleton, math.prod(launch.block))
    weights = block_sampling.sample(launch.grid, first_cluster.geometry.cluster, wanted)
    sampled = replace(first_cluster, only_blocks=list(weights))
    block_weights = [weights[block] for block in sampled.geometry.only_blocks or ()]
    counter = CostCounter(skeleton, memory, block_weights, launch.box_bytes)
    emulation = Emulation(sampled, [counter])
    emulation.run()
    if emulation.fault is not None:
        what = "panics" if isinstance(emulation.fault, KernelTrap) else "uses an address that is not valid"
        raise CannotEstimateError(f"a thread {what}", emulation.fault.instructions[0].line)
    return counter


def _iterations(counter: CostCounter) -> dict[Loop, float]:
    iterations = {}
    for probe, passes in counter.passes.items():
        if probe.loop is not None and probe.loop.header == probe.basic_block.start:
            iterations[probe.loop] = passes.by_warps / (counter.entries[probe.loop] or 1)
    return defaultdict(lambda: 1, iterations)


def _overrun_buffers(tallies: Sequence[RequestTally]) -> tuple[str, ...]:
    names = []
    for tally in tallies:
        region = tally.region
        if region.space is StateSpace.GLOBAL and region.name and (tally.lowest < 0 or tally.reach > region.size):
            names.append(region.name)
    return tuple(dict.fromkeys(names))


# From the counts to each instruction's cost


def _costs_in(
    outline: Outline, launch: SampledLaunch, counter: CostCounter, traffic: Mapping[RequestTally, Traffic]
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
            yield InstructionCost(
                line=instruction.line,
                counters=_counters(scheduled[index], passes, [tally for _, tally in made], bulk),
                bulk=bulk,
                accesses=tuple(
                    _pattern(probe, tally, traffic.get(tally, Traffic()), launch.block) for probe, tally in made
                ),
                work=_scaled(scheduled[index].code.work, passes.by_warps),
                waits=_scaled(scheduled[index].waits, passes.by_blocks / math.prod(launch.grid)),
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
    own = Counters(passes.by_warps, passes.by_lanes, flops, bulk_copy_bytes=bulk.moved_bytes)
    return Counters.total([own, *map(_counters_of_requests, tallies)]) if tallies else own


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
