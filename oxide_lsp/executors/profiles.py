"""What Nsight Compute has measured of one launch."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from oxide_analyzers.cost.counters import Counters
from oxide_lsp.compile.result import Line

MEASURED_COUNTERS = (
    "global_load_sectors",
    "global_store_sectors",
    "ideal_global_sectors",
    "shared_wavefronts",
    "ideal_shared_wavefronts",
    "local_sectors",
)
"""The fields of `Counters` that mean the same in a profile as in a prediction."""


@dataclass(frozen=True, slots=True)
class MeasuredCode:
    """The figures of some machine code: an instruction, a source line or a kernel."""

    counters: Counters
    """Only the `MEASURED_COUNTERS`."""
    instructions: int
    """Of SASS, each run by one warp."""
    stalls: Mapping[str, int]
    """How often a warp was sampled here, by Nsight Compute's name for its state, such as `long_sb`."""

    @property
    def samples(self) -> int:
        return sum(self.stalls.values())

    @staticmethod
    def total(parts: Iterable["MeasuredCode"]) -> "MeasuredCode":
        listed = list(parts)
        stalls = Counter[str]()
        for part in listed:
            stalls.update(part.stalls)
        counters = Counters.total(part.counters for part in listed)
        return MeasuredCode(counters, sum(part.instructions for part in listed), dict(stalls.most_common()))


@dataclass(frozen=True, slots=True)
class KernelMetrics:
    """The figures that belong to no line. A share is from 0 to 1, and None where the GPU does not report it."""

    microseconds: float
    """As the profiler times a launch: alone, and with empty caches."""
    registers: int
    occupancy: float | None
    compute_throughput: float | None
    memory_throughput: float | None
    """These two are shares of the peak, each of its busiest unit."""


@dataclass(frozen=True, slots=True)
class Profile:
    device_name: str
    metrics: KernelMetrics
    lines: Mapping[Line, MeasuredCode]
    report: Path
    """The `.ncu-rep` file, for Nsight Compute's viewer."""

    @property
    def total(self) -> MeasuredCode:
        return MeasuredCode.total(self.lines.values())
