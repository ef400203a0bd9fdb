"""Count what a launch does, from a sample of its blocks and iterations."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oxide_analyzers.cost import block_sampling, instruction_costs, locality
from oxide_analyzers.cost.buffers import GlobalMemory, LazyBuffer
from oxide_analyzers.cost.counters import InstructionCost, KernelResources, Workload
from oxide_analyzers.cost.counting import CostCounter
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.cost.requests import RequestTally
from oxide_analyzers.cost.skeleton import Skeleton
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator import CannotEmulateError, EmulatedLaunch, Emulation, ParameterBytes
from oxide_analyzers.emulator.findings import KernelTrap
from oxide_analyzers.emulator.launch import StaticWrite
from oxide_analyzers.ptx import effects
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import PtxModule

# The sampled threads times the instructions of the skeleton, for a kernel with no loop.
_THREAD_STEPS = 2**22
_STEPS_FACTOR_OF_A_LOOP = 2
_FEWEST_THREADS = 2**12
_MOST_THREADS = 2**15
_FEWEST_BLOCKS = 9
_CLOSER_LOOKS = 4
_FACTOR_FOR_DATA = 4
_STEPS_OF_A_CLOSER_LOOK = 2**25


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
    try:
        counter = _counted(launch, skeleton)
    except CannotEmulateError as error:
        raise CannotEstimateError(str(error), error.line) from None

    accesses = [(probe, tally) for (probe, _), tally in counter.tallies.items()]
    traffic = locality.traffic_of(accesses, _iterations(counter), gpu)
    instructions: list[InstructionCost] = []
    for outline in skeleton.outlines:
        instructions += instruction_costs.costs_in(outline, launch.grid, launch.block, counter, traffic)
    busiest = max(counter.work_of_each_block.values())
    average = counter.work_by_warp.sum() / math.prod(launch.grid)
    return Workload(
        grid=launch.grid,
        block=launch.block,
        resources=launch.resources,
        instructions=tuple(instructions),
        busiest_block_factor=float(busiest / average) if average else 1,
        data_decide_branches=skeleton.data_decide_branches,
        overrun_buffers=_overrun_buffers([tally for _, tally in accesses]),
        has_retry_loops=skeleton.has_retry_loops,
        uncounted_calls=_uncounted_calls(launch.module, counter),
    )


def _blocks_to_run(skeleton: Skeleton, threads_per_block: int) -> int:
    depth = max((_depth(loop) for outline in skeleton.outlines for loop in outline.loops), default=0)
    threads = _THREAD_STEPS // (skeleton.size * _STEPS_FACTOR_OF_A_LOOP**depth)
    threads = min(max(threads, _FEWEST_THREADS), _MOST_THREADS)
    return max(threads // threads_per_block, _FEWEST_BLOCKS)


def _depth(loop: Loop | None) -> int:
    return 0 if loop is None else 1 + _depth(loop.parent)


def _counted(launch: SampledLaunch, skeleton: Skeleton) -> CostCounter:
    """Where the blocks differ and the first sample was quick, it takes a better one."""
    cluster = _emulated(launch, skeleton, GlobalMemory(launch.buffers), [0]).geometry.cluster
    wanted = _blocks_to_run(skeleton, math.prod(launch.block))
    strata = block_sampling.even_strata(launch.grid, cluster, wanted)
    counter = _count_blocks(launch, skeleton, strata)
    for _ in range(_CLOSER_LOOKS):
        if skeleton.data_decide_branches:  # a block that happens to have more work says nothing of its neighbours
            closer = block_sampling.even_strata(launch.grid, cluster, wanted * _FACTOR_FOR_DATA)
        else:
            closer = strata.refined(counter.work_of_each_block)
        if closer == strata or counter.steps * closer.block_count * math.prod(launch.block) > _STEPS_OF_A_CLOSER_LOOK:
            break
        strata = closer
        counter = _count_blocks(launch, skeleton, strata)
    return counter


def _emulated(launch: SampledLaunch, skeleton: Skeleton, memory: GlobalMemory, blocks: list[int]) -> EmulatedLaunch:
    return EmulatedLaunch(
        module=skeleton.module,
        entry=launch.entry,
        grid=launch.grid,
        block=launch.block,
        arguments=[ParameterBytes(parameter.with_addresses(memory.addresses)) for parameter in launch.parameters],
        shared_bytes=launch.dynamic_shared_bytes,
        only_blocks=blocks,
        runs_blocks_together=True,
        shared_lengths=launch.shared_lengths,
        static_writes=launch.static_writes,
    )


def _count_blocks(launch: SampledLaunch, skeleton: Skeleton, strata: block_sampling.Strata) -> CostCounter:
    memory = GlobalMemory(launch.buffers)
    weights = strata.weights()
    sampled = _emulated(launch, skeleton, memory, list(weights))
    in_order = {block: weights[block] for block in sampled.geometry.only_blocks or ()}
    counter = CostCounter(skeleton, memory, in_order, sampled.geometry.warps_per_block, launch.box_bytes)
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


def _uncounted_calls(module: PtxModule, counter: CostCounter) -> tuple[str, ...]:
    names = []
    for probe in counter.passes:
        for index in probe.basic_block:
            effect = probe.outline.instructions[index].effect
            callee = module.functions.get(str(effect.callee)) if isinstance(effect, effects.FunctionCall) else None
            if callee is not None and not callee.has_body:
                names.append(callee.name)
    return tuple(dict.fromkeys(names))


def _overrun_buffers(tallies: Sequence[RequestTally]) -> tuple[str, ...]:
    names = []
    for tally in tallies:
        region = tally.region
        if region.space is StateSpace.GLOBAL and region.name and (tally.lowest < 0 or tally.reach > region.size):
            names.append(region.name)
    return tuple(dict.fromkeys(names))
