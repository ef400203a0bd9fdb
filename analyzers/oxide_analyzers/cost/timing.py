"""Estimate the time of a launch from its workload.

Each unit of the GPU would need some time for its part of the work, and a warp needs some to wait for its results.
These overlap, so the longest of them counts for most. The time is that which Nsight Compute reports: from the
kernel's start to its end, with cold caches.
"""

import math
from collections import defaultdict
from enum import Enum, auto

from oxide_analyzers.cost.calibration import H100, Calibration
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
_BYTES_IN_ONE_SLICE = 512
"""Atomic updates that are closer than this are made by the same slice of the L2 cache."""
_COPIES_IF_UNROLLED = 4
_WASTEFUL = 1.5
"""Accesses with this many times the ideal transactions are named as the limiter."""
_SPILLS = -1
"""Stands for a line of the PTX."""
_LAUNCH = -2


class _Unit(Enum):
    ISSUE = auto()
    INTEGER = auto()
    DOUBLE = auto()
    SPECIAL = auto()
    TENSOR = auto()
    L1 = auto()
    L2 = auto()
    COPY_ENGINE = auto()
    DEVICE_MEMORY = auto()
    HOT_ADDRESS = auto()
    BLOCK_SCHEDULER = auto()
    WAITING = auto()


_IN_A_MULTIPROCESSOR = (_Unit.ISSUE, _Unit.INTEGER, _Unit.DOUBLE, _Unit.SPECIAL, _Unit.TENSOR, _Unit.L1, _Unit.L2)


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
        loads_of_trip = defaultdict(list)
        for instruction in workload.instructions:
            self._add_instruction(instruction)
            if instruction.round_trip and instruction.waits.loads:
                loads_of_trip[instruction.round_trip].append(instruction)
        for loads in loads_of_trip.values():
            self._add_round_trip(loads)
        self._add_spills(workload)
        of_blocks = Limiter.BLOCK_SCHEDULING if own_blocks > resident_blocks else Limiter.LAUNCH
        self._add(_Unit.BLOCK_SCHEDULER, _LAUNCH, own_blocks * calibration.block_start, of_blocks)
        self._add(_Unit.WAITING, _LAUNCH, self._turns * calibration.block_latency, of_blocks)
        self._add_own_work(min(math.ceil(own_blocks), resident_blocks))

    def _add(self, unit: _Unit, line: int, cycles: float, cause: Limiter) -> None:
        if cycles:
            self.cycles[unit][line] += cycles
            self.causes[unit][cause] += cycles

    def _add_instruction(self, instruction: InstructionCost) -> None:
        work, waits, line, rates = instruction.work, instruction.waits, instruction.line, self._rates
        arithmetic = {
            _Unit.ISSUE: work.issued * rates.instruction_factor * max(1 / _SCHEDULERS, WARP / self._gpu.float_lanes),
            _Unit.INTEGER: work.integer * rates.integer_factor * WARP / _INTEGER_LANES,
            _Unit.DOUBLE: work.double * WARP / self._gpu.double_lanes,
            _Unit.SPECIAL: work.special * WARP / _SPECIAL_LANES,
            _Unit.L1: work.shuffles * rates.shuffle,
        }
        for unit, cycles in arithmetic.items():
            self._add(unit, line, cycles * self._share, Limiter.ARITHMETIC)
        self._add_tensor_work(line, work)
        self._add_bulk_copy(line, instruction.bulk)
        waiting = waits.cycles * rates.wait_factor + waits.barriers * rates.barrier
        spaces = {access.space for access in instruction.accesses}
        for access in instruction.accesses:
            if access.space is StateSpace.SHARED:
                self._add_shared(line, access)
            else:
                self._add_global(line, access, is_copy=len(spaces) > 1 and StateSpace.SHARED in spaces)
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
        self._add(_Unit.COPY_ENGINE, line, bulk.copies * self._share * self._rates.bulk_copy, Limiter.LATENCY)
        self._add_device_traffic(line, bulk, Limiter.MEMORY_BANDWIDTH)

    def _add_device_traffic(self, line: int, traffic: AccessPattern | BulkTraffic, cause: Limiter) -> None:
        moved = traffic.device_bytes * (self._written_share if traffic.writes else 1)
        if isinstance(traffic, AccessPattern) and traffic.device_bytes:
            unused_share = max(0, 1 - traffic.ideal_transactions * SECTOR_BYTES / traffic.device_bytes)
            if traffic.writes and unused_share:
                # A sector that is written in part is read first.
                moved += traffic.device_bytes * min(1, 2 * unused_share)
            if traffic.depends_on_data and unused_share:
                moved /= self._rates.scattered_efficiency
        bytes_per_cycle = self._gpu.gigabytes_per_second * self._rates.device_efficiency / self._gpu.gigahertz
        self._add(_Unit.DEVICE_MEMORY, line, moved / bytes_per_cycle, cause)

    def _add_shared(self, line: int, access: AccessPattern) -> None:
        cause = Limiter.BANK_CONFLICTS if _is_wasteful(access) else Limiter.SHARED_MEMORY
        rate = self._rates.shared_wavefront
        if access.is_atomic:
            cause = Limiter.ATOMICS
            rate = self._rates.shared_float_atomic_pass if access.is_float else self._rates.shared_atomic_pass
        self._add(_Unit.L1, line, access.transactions * rate * self._share, cause)

    def _add_global(self, line: int, access: AccessPattern, is_copy: bool) -> None:
        rates = self._rates
        cause = _cause_of(access)
        in_l1 = max(
            access.requests * rates.global_request,
            0 if is_copy else access.cache_wavefronts * rates.global_wavefront,
            access.cache_lines * rates.global_line,
        )
        self._add(_Unit.L1, line, in_l1 * self._share, cause or Limiter.CACHE_BANDWIDTH)

        if access.is_atomic:
            passes = access.atomic_passes
            has_one_sector = access.transactions == access.requests
            if has_one_sector and not access.is_float and not access.depends_on_data:
                passes = access.requests  # ptxas sums a warp's integers for one address first
            in_l2 = passes * rates.atomic_pass
            rate = rates.hot_float_atomic_pass if has_one_sector and access.is_float else rates.hot_atomic_pass
            slices = math.ceil(access.reach / _BYTES_IN_ONE_SLICE)
            self._add(_Unit.HOT_ADDRESS, line, passes * rate / slices, Limiter.ATOMICS)
        elif access.writes:
            rate = rates.local_store_line if access.space is StateSpace.LOCAL else rates.l2_store_line
            in_l2 = access.cache_lines * rate  # however few of its sectors are written
        else:
            in_l2 = (
                access.transactions * rates.l2_load_sector + access.cache_lines * rates.l2_load_line
            ) * access.miss_rate
        self._add(_Unit.L2, line, in_l2 * self._share, cause or Limiter.CACHE_BANDWIDTH)

        is_useful = access.device_bytes < _WASTEFUL * access.ideal_transactions * SECTOR_BYTES
        self._add_device_traffic(line, access, cause if cause and not is_useful else Limiter.MEMORY_BANDWIDTH)

    def _add_round_trip(self, loads: list[InstructionCost]) -> None:
        """Loads that are in flight together wait for the slowest of their sectors."""
        rates = self._rates
        trips = max(load.waits.loads for load in loads)
        accesses = [(load, each) for load in loads for each in load.accesses if each.space is not StateSpace.SHARED]
        in_l1 = {load.line: load.waits.loads for load, _ in accesses}
        in_l2: dict[int, float] = defaultdict(float)
        in_device: dict[int, float] = defaultdict(float)
        for load, access in accesses:
            chances = load.waits.loads / (access.transactions if _misses_in_step(access) else access.requests)
            in_l2[load.line] += chances * access.transactions * access.miss_rate
            in_device[load.line] += chances * access.device_bytes / SECTOR_BYTES
        levels = ((in_l1, rates.l1_round_trip), (in_l2, rates.l2_round_trip), (in_device, rates.device_round_trip))
        for arrivals, cycles in levels:
            total = sum(arrivals.values())
            for line, count in arrivals.items():
                waited = count * trips / max(total, trips)
                self._add(_Unit.WAITING, line, waited * cycles * self._turns, Limiter.LATENCY)

    def _add_own_work(self, concurrent_blocks: int) -> None:
        """While a block's warps queue for a unit, they start no loads. With few blocks, no others do either."""
        waiting = self.cycles[_Unit.WAITING]
        busiest = max(sum(self.cycles[unit].values()) for unit in _IN_A_MULTIPROCESSOR if unit in self.cycles)
        growth = self._rates.exposed_work * min(1, busiest / concurrent_blocks / sum(waiting.values()))
        for line in waiting:
            waiting[line] *= 1 + growth
        for cause in self.causes[_Unit.WAITING]:
            self.causes[_Unit.WAITING][cause] *= 1 + growth

    def _add_spills(self, workload: Workload) -> None:
        """ptxas says how many there are, but not where. They are taken to lie where the time goes."""
        runs = [instruction.counters.instructions for instruction in workload.instructions]
        copies = [_COPIES_IF_UNROLLED if instruction.is_unrolled else 1 for instruction in workload.instructions]
        if workload.resources.spill_bytes and runs:
            runs_of_a_spill = sum(count * count / each for count, each in zip(runs, copies, strict=True)) / sum(runs)
            words = workload.resources.spill_bytes / 4 * runs_of_a_spill * self._share
            self._add(_Unit.L1, _SPILLS, words * self._rates.spilled_word, Limiter.LOCAL_MEMORY)


def _traffic_of(workload: Workload) -> list[AccessPattern | BulkTraffic]:
    traffic: list[AccessPattern | BulkTraffic] = []
    for instruction in workload.instructions:
        traffic += [*instruction.accesses, instruction.bulk]
    return traffic


def _misses_in_step(access: AccessPattern) -> bool:
    """Whether a warp's lanes come to new sectors together. If not, one or another misses at nearly every request."""
    stride = access.thread_strides[0] or 0
    return not access.depends_on_data and (abs(stride) < SECTOR_BYTES or stride % SECTOR_BYTES == 0)


def _is_wasteful(access: AccessPattern) -> bool:
    """A broadcast of two sectors is twice the ideal, but costs no more."""
    smallest_ideal = access.requests * (1 if access.space is StateSpace.SHARED else 2)
    return access.transactions >= _WASTEFUL * max(access.ideal_transactions, smallest_ideal)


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
