"""How much of a kernel's global traffic the caches catch.

The L1 cache is taken to keep what one block touches in a few iterations of one loop, and a buffer that is small.
Device memory is read once for each byte, unless the accesses are scattered over more than the L2 cache holds.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.cost.counters import SECTOR_BYTES
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.cost.requests import RequestTally
from oxide_analyzers.cost.skeleton import AccessProbe
from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.control_flow import Loop
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace

_MAX_ITERATIONS = 32
_MAX_ADDRESSES = 2**16
_DEVICE_BURST_BYTES = 64
_SMALL_BUFFER_BYTES = 128 * 1024

Access = tuple[AccessProbe, RequestTally]


@dataclass(frozen=True, slots=True)
class Traffic:
    miss_rate: float = 0
    device_bytes: float = 0


def traffic_of(accesses: Sequence[Access], iterations: Mapping[Loop, float], gpu: Gpu) -> dict[RequestTally, Traffic]:
    """`iterations` has those of an average run of each loop."""
    by_buffer = defaultdict(list)
    for probe, tally in accesses:
        if tally.kind.space is StateSpace.GLOBAL:
            by_buffer[tally.region.address, tally.kind.writes].append((probe, tally))
    traffic: dict[RequestTally, Traffic] = {}
    for of_buffer in by_buffer.values():
        traffic |= _traffic_of_buffer(of_buffer, iterations, gpu)
    return traffic


def _traffic_of_buffer(
    accesses: Sequence[Access], iterations: Mapping[Loop, float], gpu: Gpu
) -> dict[RequestTally, Traffic]:
    """The accesses all read, or all write."""
    by_loop = defaultdict(list)
    for probe, tally in accesses:
        by_loop[probe.loop].append(tally)
    new_rates = {}
    bursts = {}
    for loop, tallies in by_loop.items():
        new_rate, bytes_per_sector = _reuse(tallies, iterations[loop] if loop else 1)
        for tally in tallies:
            new_rates[tally] = new_rate
            bursts[tally] = tally.counts.transactions * new_rate * bytes_per_sector

    reach = max(tally.reach for _, tally in accesses)
    fetched = sum(bursts.values())
    device_bytes = min(fetched, reach)
    if any(probe.depends_on_data for probe, _ in accesses):
        device_bytes = max(device_bytes, fetched * (1 - gpu.l2_bytes / 2 / reach))
    kept_in_l1 = min(1, reach * gpu.multiprocessors / fetched) if reach <= _SMALL_BUFFER_BYTES else 1

    traffic = {}
    for probe, tally in accesses:
        miss_rate = 1 if _bypasses_l1(probe) else new_rates[tally] * kept_in_l1
        traffic[tally] = Traffic(miss_rate, device_bytes * bursts[tally] / fetched)
    return traffic


def _bypasses_l1(probe: AccessProbe) -> bool:
    return probe.operand.writes or probe.operand.is_strong or "cg" in probe.instruction.mnemonic.flags


def _reuse(tallies: Sequence[RequestTally], iterations: float) -> tuple[float, float]:
    """The share of the requested sectors that are new to a block, and the bytes of device memory for each of those."""
    starts = [np.unique(tally.executions[0].offsets) for tally in tallies]
    steps = [_step_per_iteration(tally) for tally in tallies]
    followed = 1 if None in steps else min(math.ceil(iterations), _MAX_ITERATIONS)
    followed = min(followed, max(_MAX_ADDRESSES // sum(map(len, starts)), _DEVICE_BURST_BYTES // 4))
    touched = [
        offsets[:, None] + np.arange(followed) * (step or 0) for offsets, step in zip(starts, steps, strict=True)
    ]
    sectors = np.unique(np.concatenate([offsets.ravel() for offsets in touched]) // SECTOR_BYTES)
    bursts = np.unique(sectors * SECTOR_BYTES // _DEVICE_BURST_BYTES)
    requested = followed * sum(_sectors_of_first_execution(tally) for tally in tallies)
    return min(1, len(sectors) / requested), _DEVICE_BURST_BYTES * len(bursts) / len(sectors)


def _sectors_of_first_execution(tally: RequestTally) -> int:
    threads, offsets, _ = tally.executions[0]
    return len(np.unique(offsets // SECTOR_BYTES * WARP + threads // WARP))


def _step_per_iteration(tally: RequestTally) -> int | None:
    """None where the threads' addresses do not all move alike."""
    if len(tally.executions) < 2:
        return None
    first, second = tally.executions
    _, in_first, in_second = np.intersect1d(first.threads, second.threads, assume_unique=True, return_indices=True)
    steps = second.offsets[in_second] - first.offsets[in_first]
    return _only_value(steps) if second.iteration == first.iteration + 1 else None


def thread_strides(tally: RequestTally, block: Dim3) -> tuple[int | None, int | None, int | None]:
    threads, offsets, _ = tally.executions[0]
    by_thread = np.full(math.prod(block), np.nan)
    by_thread[threads] = offsets
    by_coordinates = by_thread.reshape(block[::-1]).T
    differences = (np.diff(by_coordinates, axis=axis) for axis in range(3))
    x, y, z = (_only_value(along_axis[~np.isnan(along_axis)]) for along_axis in differences)
    return x, y, z


def _only_value(values: Array) -> int | None:
    return int(values[0]) if len(values) and (values == values[0]).all() else None
