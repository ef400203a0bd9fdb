"""Say who waits for what, when no thread can go on."""

from collections import defaultdict
from collections.abc import Iterable

from oxide_analyzers.emulator.async_findings import Deadlock, MbarrierStall, PlainStall, Stall
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.ptx.datatypes import Array

_MAX_GROUPS = 4


def deadlock(batch: Batch, waiting: Iterable[tuple[ProgramPoint, Array, Stall]]) -> Deadlock:
    """It describes the first cluster that is stuck, with the likeliest cause first."""
    groups = list(waiting)
    cluster_threads = batch.geometry.blocks_per_cluster * batch.geometry.threads_per_block
    cluster = min(int(lanes[0]) for _, lanes, _ in groups) // cluster_threads
    lanes_by_wait = defaultdict[tuple[ProgramPoint, Stall], list[int]](list)
    for point, lanes, stall in groups:
        if in_cluster := lanes[lanes // cluster_threads == cluster].tolist():
            lanes_by_wait[point, stall] += in_cluster
    waits = sorted(lanes_by_wait, key=lambda wait: _suspicion(wait[1]), reverse=True)[:_MAX_GROUPS]
    reported = [lanes_by_wait[wait] for wait in waits]
    first_threads = tuple(batch.thread(min(group)) for group in reported)
    return Deadlock(
        instructions=tuple(point.site for point, _ in waits),
        threads=first_threads,
        stalls=tuple(stall for _, stall in waits),
        thread_counts=tuple(map(len, reported)),
    )


def _suspicion(stall: Stall) -> int:
    if isinstance(stall, MbarrierStall):
        return 3 if stall.has_begun else 1
    return 0 if isinstance(stall, PlainStall) else 2
