"""Estimate the time of a launch from its workload.

Each unit of the GPU would need some time for its part of the work, and a warp needs some to wait for its results.
These overlap, so the longest of them counts for most. The time is that which Nsight Compute reports: from the
kernel's start to its end, with cold caches.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto

from oxide_analyzers.cost.counters import (
    CACHE_LINE_BYTES,
    SECTOR_BYTES,
    AccessPattern,
    BulkTraffic,
    InstructionCost,
    Work,
    Workload,
)
from oxide_analyzers.cost.estimate import Estimate, Limiter, Roofline
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.ptx import architecture
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.modifiers import StateSpace

_SCHEDULERS = 4
_INTEGER_LANES = 64
_SPECIAL_LANES = 16
_WASTEFUL = 1.5
"""Accesses with this many times the ideal transactions are named as the limiter."""
_SPILLS = -1
"""Stands for a line of the PTX."""
_LAUNCH = -2


@dataclass(frozen=True, slots=True)
class Calibration:
    """Fitted to an H100 by `benchmarks/cost/compare.py`. A name with no unit is in cycles of one multiprocessor."""

    launch_microseconds: float = 2.2
    block_start: float = 160
    overlap: float = 3
    """The times of the units are joined as the norm of this order: 1 would add them, and infinity take the longest."""
    instruction_factor: float = 1
    device_efficiency: float = 0.92
    unwritten_share_of_l2: float = 0.3
    """What a kernel has stored last is still in the cache when it ends."""
    shared_wavefront: float = 1
    global_request: float = 1.5
    global_wavefront: float = 1
    global_line: float = 0.5
    shuffle: float = 1
    l2_load_sector: float = 1.2
    l2_load_line: float = 0.5
    l2_store_sector: float = 1.5
    l2_store_line: float = 3
    atomic_pass: float = 3
    hot_atomic_pass: float = 3
    shared_atomic_pass: float = 2
    shared_float_atomic_pass: float = 8
    spilled_word: float = 2
    wait_factor: float = 1
    barrier: float = 30
    block_latency: float = 500
    l1_round_trip: float = 40
    l2_round_trip: float = 250
    device_round_trip: float = 400
    mma_efficiency: float = 0.62
    """Where there is `wgmma`, only that gets near the tensor cores' peak."""
    tensor_efficiency: float = 0.85
    bulk_sector: float = 0.8


H100 = Calibration()


class _Unit(Enum):
    ISSUE = auto()
    INTEGER = auto()
    DOUBLE = auto()
    SPECIAL = auto()
    TENSOR = auto()
    L1 = auto()
    L2 = auto()
    DEVICE_MEMORY = auto()
    HOT_ADDRESS = auto()
    BLOCK_SCHEDULER = auto()
    WAITING = auto()


class _Demand:
    """For each unit, the cycles that each line keeps it busy, if the whole GPU works in step."""

    def __init__(self, workload: Workload, gpu: Gpu, calibration: Calibration, resident_blocks: int) -> None:
        self.cycles: dict[_Unit, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self.causes: dict[_Unit, dict[Limiter, float]] = defaultdict(lambda: defaultdict(float))
        self._gpu = gpu
        self._rates = calibration
        blocks = math.prod(workload.grid)
        # The busiest multiprocessor decides: its share of the blocks, and how many turns they take on it.
        own_blocks = max(math.ceil(blocks / gpu.multiprocessors), workload.busiest_block_factor)
        self._share = own_blocks / blocks
        self._turns = max(math.ceil(own_blocks / resident_blocks), workload.busiest_block_factor)

        stored = sum(traffic.device_bytes for traffic in _traffic_of(workload) if traffic.writes)
        self._written_share = max(0, 1 - calibration.unwritten_share_of_l2 * gpu.l2_bytes / stored) if stored else 0
        for instruction in workload.instructions:
            self._add_instruction(instruction)
        self._add_spills(workload)
        of_blocks = Limiter.BLOCK_SCHEDULING if own_blocks > resident_blocks else Limiter.LAUNCH
        self._add(_Unit.BLOCK_SCHEDULER, _LAUNCH, own_blocks * calibration.block_start, of_blocks)
        self._add(_Unit.WAITING, _LAUNCH, self._turns * calibration.block_latency, of_blocks)

    def _add(self, unit: _Unit, line: int, cycles: float, cause: Limiter) -> None:
        if cycles:
            self.cycles[unit][line] += cycles
            self.causes[unit][cause] += cycles

    def _add_instruction(self, instruction: InstructionCost) -> None:
        work, waits, line, rates = instruction.work, instruction.waits, instruction.line, self._rates
        arithmetic = {
            _Unit.ISSUE: work.issued * rates.instruction_factor * max(1 / _SCHEDULERS, WARP / self._gpu.float_lanes),
            _Unit.INTEGER: work.integer * rates.instruction_factor * WARP / _INTEGER_LANES,
            _Unit.DOUBLE: work.double * WARP / self._gpu.double_lanes,
            _Unit.SPECIAL: work.special * WARP / _SPECIAL_LANES,
            _Unit.L1: work.shuffles * rates.shuffle,
        }
        for unit, cycles in arithmetic.items():
            self._add(unit, line, cycles * self._share, Limiter.ARITHMETIC)
        self._add_tensor_work(line, work)
        self._add_bulk_copy(line, instruction.bulk)
        waiting = waits.cycles * rates.wait_factor + waits.barriers * rates.barrier
        for access in instruction.accesses:
            if access.space is StateSpace.SHARED:
                self._add_shared(line, access)
            else:
                self._add_global(line, access)
                waiting += waits.round_trips * self._round_trip(access) / len(instruction.accesses)
        self._add(_Unit.WAITING, line, waiting * self._turns, Limiter.LATENCY)

    def _add_tensor_work(self, line: int, work: Work) -> None:
        rates, gpu = self._rates, self._gpu
        mma_efficiency = rates.mma_efficiency if gpu.has_wider_tensor_instructions else rates.tensor_efficiency
        flops_at_peak = work.tensor_flops / mma_efficiency + work.warpgroup_flops / rates.tensor_efficiency
        self._add(_Unit.TENSOR, line, flops_at_peak / gpu.tensor_flops * self._share, Limiter.TENSOR_CORES)
        self._add(_Unit.L1, line, work.operand_wavefronts * self._share, Limiter.SHARED_MEMORY)

    def _add_bulk_copy(self, line: int, bulk: BulkTraffic) -> None:
        own_bytes = bulk.moved_bytes * self._share
        self._add(_Unit.L1, line, own_bytes / CACHE_LINE_BYTES, Limiter.SHARED_MEMORY)
        self._add(_Unit.L2, line, own_bytes / SECTOR_BYTES * self._rates.bulk_sector, Limiter.CACHE_BANDWIDTH)
        self._add_device_traffic(line, bulk, Limiter.MEMORY_BANDWIDTH)

    def _add_device_traffic(self, line: int, traffic: AccessPattern | BulkTraffic, cause: Limiter) -> None:
        moved = traffic.device_bytes * (self._written_share if traffic.writes else 1)
        bytes_per_cycle = self._gpu.gigabytes_per_second * self._rates.device_efficiency / self._gpu.gigahertz
        self._add(_Unit.DEVICE_MEMORY, line, moved / bytes_per_cycle, cause)

    def _add_shared(self, line: int, access: AccessPattern) -> None:
        cause = Limiter.BANK_CONFLICTS if _is_wasteful(access) else Limiter.SHARED_MEMORY
        rate = self._rates.shared_wavefront
        if access.is_atomic:
            cause = Limiter.ATOMICS
            rate = self._rates.shared_float_atomic_pass if access.is_float else self._rates.shared_atomic_pass
        self._add(_Unit.L1, line, access.transactions * rate * self._share, cause)

    def _add_global(self, line: int, access: AccessPattern) -> None:
        rates = self._rates
        cause = _cause_of(access)
        in_l1 = max(
            access.requests * rates.global_request,
            access.cache_wavefronts * rates.global_wavefront,
            access.cache_lines * rates.global_line,
        )
        self._add(_Unit.L1, line, in_l1 * self._share, cause or Limiter.CACHE_BANDWIDTH)

        if access.is_atomic:
            passes = access.atomic_passes
            if not access.is_float and access.transactions == access.requests:
                passes = access.requests  # ptxas sums a warp's integers for one address first
            in_l2 = passes * rates.atomic_pass
            hot_lines = math.ceil(access.reach / CACHE_LINE_BYTES)
            self._add(_Unit.HOT_ADDRESS, line, passes * rates.hot_atomic_pass / hot_lines, Limiter.ATOMICS)
        elif access.writes:
            in_l2 = access.transactions * rates.l2_store_sector + access.cache_lines * rates.l2_store_line
        else:
            in_l2 = (
                access.transactions * rates.l2_load_sector + access.cache_lines * rates.l2_load_line
            ) * access.miss_rate
        self._add(_Unit.L2, line, in_l2 * self._share, cause or Limiter.CACHE_BANDWIDTH)

        is_useful = access.device_bytes < _WASTEFUL * access.ideal_transactions * SECTOR_BYTES
        self._add_device_traffic(line, access, cause if cause and not is_useful else Limiter.MEMORY_BANDWIDTH)

    def _round_trip(self, access: AccessPattern) -> float:
        """A request waits for the slowest of its sectors."""
        rates = self._rates
        misses = access.transactions * access.miss_rate / access.requests
        device_reads = access.device_bytes / SECTOR_BYTES / access.requests
        in_l1 = rates.l1_round_trip + access.cache_wavefronts / access.requests
        return in_l1 + min(1, misses) * rates.l2_round_trip + min(1, device_reads) * rates.device_round_trip

    def _add_spills(self, workload: Workload) -> None:
        """They are taken to be spread over the code as the work is."""
        runs = [instruction.counters.instructions for instruction in workload.instructions]
        if workload.resources.spill_bytes and runs:
            words = workload.resources.spill_bytes / 4 * sum(runs) / len(runs) * self._share
            self._add(_Unit.L1, _SPILLS, words * self._rates.spilled_word, Limiter.LOCAL_MEMORY)


def _traffic_of(workload: Workload) -> list[AccessPattern | BulkTraffic]:
    traffic: list[AccessPattern | BulkTraffic] = []
    for instruction in workload.instructions:
        traffic += [*instruction.accesses, instruction.bulk]
    return traffic


def _is_wasteful(access: AccessPattern) -> bool:
    return access.transactions >= _WASTEFUL * access.ideal_transactions


def _cause_of(access: AccessPattern) -> Limiter | None:
    """None for an access to global memory that is as good as it can be."""
    if access.space is StateSpace.LOCAL:
        return Limiter.LOCAL_MEMORY
    if access.is_atomic:
        return Limiter.ATOMICS
    return Limiter.UNCOALESCED_ACCESS if _is_wasteful(access) else None


def estimate(workload: Workload, gpu: Gpu, calibration: Calibration = H100) -> Estimate:
    threads = math.prod(workload.block)
    resources = workload.resources
    occupancy = architecture.occupancy(gpu.arch, threads, resources.registers, resources.shared_bytes)
    assert occupancy is not None
    resident_blocks = max(occupancy.blocks, 1)
    demand = _Demand(workload, gpu, calibration, resident_blocks)

    busy = {unit: sum(by_line.values()) for unit, by_line in demand.cycles.items()}
    longest = max(busy.values())
    powers = {unit: (cycles / longest) ** calibration.overlap for unit, cycles in busy.items()}
    running = longest * sum(powers.values()) ** (1 / calibration.overlap) / gpu.gigahertz / 1000
    microseconds = calibration.launch_microseconds + running

    shares: dict[int, float] = defaultdict(float)
    causes: dict[Limiter, float] = defaultdict(float, {Limiter.LAUNCH: 1 - running / microseconds})
    for unit, power in powers.items():
        share_of_a_cycle = power / sum(powers.values()) * running / microseconds / busy[unit]
        for line, cycles in demand.cycles[unit].items():
            shares[line] += cycles * share_of_a_cycle
        for cause, cycles in demand.causes[unit].items():
            causes[cause] += cycles * share_of_a_cycle
    shares.pop(_LAUNCH)
    spill_share = shares.pop(_SPILLS, 0)
    filled_share = min(1, math.prod(workload.grid) / (gpu.multiprocessors * resident_blocks))
    return Estimate(
        microseconds=microseconds,
        limiter=max(causes, key=causes.__getitem__),
        occupancy=occupancy.fraction * filled_share,
        roofline=_roofline(workload, gpu, microseconds),
        shares=dict(shares),
        spill_share=spill_share,
    )


def _roofline(workload: Workload, gpu: Gpu, microseconds: float) -> Roofline:
    """The roof is that of the unit which does most of the arithmetic."""
    instructions = workload.instructions
    flops = sum(instruction.counters.flops for instruction in instructions)
    moved = sum(traffic.device_bytes for traffic in _traffic_of(workload))
    flops_per_cycle = 2 * gpu.float_lanes
    if (
        sum(each.counters.flops for each in instructions if each.work.tensor_flops + each.work.warpgroup_flops)
        > flops / 2
    ):
        flops_per_cycle = gpu.tensor_flops
    elif sum(each.counters.flops for each in instructions if each.work.double) > flops / 2:
        flops_per_cycle = 2 * gpu.double_lanes
    return Roofline(
        flops_per_byte=flops / max(moved, 1),
        gflops=flops / microseconds / 1000,
        peak_gflops=flops_per_cycle * gpu.multiprocessors * gpu.gigahertz,
        peak_gigabytes_per_second=gpu.gigabytes_per_second,
    )
