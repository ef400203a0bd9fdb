"""What following a hint would save: the cost model is asked again, about the workload with that cure made."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from oxide_analyzers.cost import timing
from oxide_analyzers.cost.counters import (
    CACHE_LINE_BYTES,
    SECTOR_BYTES,
    AccessPattern,
    InstructionCost,
    Waits,
    Work,
    Workload,
)
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.ptx.architecture import WARP

_UNROLLED_ITERATIONS = 4
"""LLVM and ptxas unroll a short loop at least this far."""
_THREADS_OF_A_MULTIPROCESSOR = 1024
"""Those that keep it busy."""


@dataclass(frozen=True, slots=True)
class Cure:
    """A change of a kernel, by the lines of its PTX."""

    removed: frozenset[int] = frozenset()
    ideal_accesses: frozenset[int] = frozenset()
    """Each of their requests takes the fewest sectors or wavefronts that its bytes allow."""
    combined_atomics: frozenset[int] = frozenset()
    """A warp makes one update of each address."""
    single_precision: frozenset[int] = frozenset()
    unrolled: frozenset[int] = frozenset()
    """Their loop is unrolled, so that several iterations wait for their loads together."""
    has_no_spills: bool = False
    shares_rows: bool = False
    """A warp does the work of each thread, so a launch that left the GPU idle gets more threads, which wait less."""

    @property
    def lines(self) -> frozenset[int]:
        return self.removed | self.ideal_accesses | self.combined_atomics | self.single_precision

    @staticmethod
    def together(cures: Iterable["Cure"]) -> "Cure":
        whole = Cure()
        for cure in cures:
            whole = Cure(
                whole.removed | cure.removed,
                whole.ideal_accesses | cure.ideal_accesses,
                whole.combined_atomics | cure.combined_atomics,
                whole.single_precision | cure.single_precision,
                whole.unrolled | cure.unrolled,
                whole.has_no_spills or cure.has_no_spills,
                whole.shares_rows or cure.shares_rows,
            )
        return whole


class Savings:
    def __init__(self, workload: Workload, gpu: Gpu) -> None:
        self._workload = workload
        self._gpu = gpu
        self._known_times: dict[Cure, float] = {}

    def share(self, cure: Cure, after: Cure) -> float:
        """Of the time as it is now, what a cure saves once some others have been made."""
        saved = self._microseconds(after) - self._microseconds(Cure.together([after, cure]))
        return saved / self._microseconds(Cure())

    def _microseconds(self, cure: Cure) -> float:
        if cure not in self._known_times:
            cured = _cured(self._workload, cure)
            if cure.shares_rows:
                cured = _spread(cured, self._gpu)
            self._known_times[cure] = timing.estimate(cured, self._gpu).microseconds
        return self._known_times[cure]


def _cured(workload: Workload, cure: Cure) -> Workload:
    instructions = tuple(_cured_instruction(instruction, cure) for instruction in workload.instructions)
    resources = replace(workload.resources, spill_bytes=0) if cure.has_no_spills else workload.resources
    return replace(workload, instructions=instructions, resources=resources)


def _spread(workload: Workload, gpu: Gpu) -> Workload:
    """The same work on up to a warp for each thread, as far as that fills the GPU."""
    threads = math.prod(workload.grid) * math.prod(workload.block)
    factor = min(WARP, math.ceil(gpu.multiprocessors * _THREADS_OF_A_MULTIPROCESSOR / threads))
    instructions = []
    for instruction in workload.instructions:
        waits = instruction.waits
        shorter = replace(waits, cycles=waits.cycles / factor, loads=waits.loads / factor)
        instructions.append(replace(instruction, waits=shorter))
    x, y, z = workload.grid
    return replace(workload, grid=(x * factor, y, z), instructions=tuple(instructions))


def _cured_instruction(instruction: InstructionCost, cure: Cure) -> InstructionCost:
    if instruction.line in cure.removed:
        return replace(instruction, accesses=(), work=Work(), waits=Waits())
    if instruction.line in cure.single_precision:
        waits = replace(instruction.waits, cycles=instruction.waits.cycles / 2)
        return replace(instruction, work=replace(instruction.work, double=0), waits=waits)
    if instruction.line in cure.unrolled:
        waits = replace(instruction.waits, loads=instruction.waits.loads / _UNROLLED_ITERATIONS)
        instruction = replace(instruction, waits=waits)
    if instruction.line in cure.ideal_accesses:
        instruction = replace(instruction, accesses=tuple(map(_ideal, instruction.accesses)))
    if instruction.line in cure.combined_atomics:
        instruction = replace(instruction, accesses=tuple(map(_combined, instruction.accesses)))
    return instruction


def _ideal(access: AccessPattern) -> AccessPattern:
    """It gets no more from the L2 cache or from device memory than it did, nor than it uses."""
    ideal = min(access.ideal_transactions, access.transactions)
    if not ideal:
        return access
    cache_lines = max(access.requests, ideal * SECTOR_BYTES / CACHE_LINE_BYTES)
    return replace(
        access,
        transactions=ideal,
        cache_lines=min(access.cache_lines, cache_lines),
        cache_wavefronts=min(access.cache_wavefronts, cache_lines),
        miss_rate=min(1, access.miss_rate * access.transactions / ideal),
        device_bytes=min(access.device_bytes, ideal * SECTOR_BYTES),
    )


def _combined(access: AccessPattern) -> AccessPattern:
    one_pass_each = min(access.transactions, access.requests)
    return replace(access, transactions=one_pass_each, atomic_passes=min(access.atomic_passes, access.requests))
