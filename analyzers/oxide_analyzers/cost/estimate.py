"""The time that a launch is expected to take, and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Limiter(StrEnum):
    LAUNCH = "launch"
    """The kernel does so little that starting it takes most of the time."""
    BLOCK_SCHEDULING = "block-scheduling"
    """Its blocks are so many and so short that starting them takes most of the time."""
    MEMORY_BANDWIDTH = "memory-bandwidth"
    CACHE_BANDWIDTH = "cache-bandwidth"
    UNCOALESCED_ACCESS = "uncoalesced-access"
    SHARED_MEMORY = "shared-memory"
    BANK_CONFLICTS = "bank-conflicts"
    LOCAL_MEMORY = "local-memory"
    ATOMICS = "atomics"
    ARITHMETIC = "arithmetic"
    TENSOR_CORES = "tensor-cores"
    LATENCY = "latency"
    """Too few warps are at work to hide how long each one waits."""


@dataclass(frozen=True, slots=True)
class Roofline:
    flops_per_byte: float
    """Of the traffic to device memory."""
    gflops: float
    peak_gflops: float
    peak_gigabytes_per_second: float


@dataclass(frozen=True, slots=True)
class Estimate:
    microseconds: float
    limiter: Limiter
    occupancy: float
    """The share of a multiprocessor's warp slots that the launch fills, from 0 to 1."""
    roofline: Roofline
    shares: Mapping[int, float]
    """By the line of the PTX, the share of the time that is spent on it. The launch itself has the rest."""
    spill_share: float
    """The share that goes to spilled registers, which no line of the PTX shows."""
