"""Hold threads at whatever makes them wait, and find out when none of them can go on."""

from collections.abc import Iterator

from oxide_analyzers.emulator import deadlocks, mbarrier_instructions
from oxide_analyzers.emulator.async_findings import PlainStall, Stall
from oxide_analyzers.emulator.barriers import PlainBarriers
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import ExecutionStep, ExitEvent, notify
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.mbarrier_waits import MbarrierWaits
from oxide_analyzers.emulator.named_barriers import ClusterBarriers, NamedBarriers
from oxide_analyzers.emulator.thread_groups import ThreadGroups
from oxide_analyzers.emulator.whole_warps import WholeWarps
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.operands import Operand
from oxide_analyzers.ptx.syntax import PtxModule

MAY_WAIT = (
    effects.WarpSync,
    effects.BlockBarrier,
    effects.ClusterBarrier,
    effects.MbarrierOperation,
    async_effects.WarpWide,
)
"""The effects that `WaitingThreads.takes` must be asked about."""


class WaitingThreads:
    """No thread waits for one that has exited. Those that are released join `ready`."""

    def __init__(self, device: EmulatedDevice, batch: Batch, ready: ThreadGroups) -> None:
        self._device = device
        self._batch = batch
        self._ready = ready
        self._plain = PlainBarriers(batch, ready, device.listeners)
        self._named = NamedBarriers(batch, ready, device.listeners)
        self._cluster = ClusterBarriers(batch, ready, device.listeners)
        self._at_mbarrier = MbarrierWaits(device, ready)
        self._at_matrix = WholeWarps(device, batch, ready)
        self._counted_ids = _counted_ids(device.launch.module)
        self._progress = 0
        """Rises when threads exit, or come to a barrier for more than a warp."""

    @property
    def has_warp_waiters(self) -> bool:
        """Whether any thread waits at a shuffle, a vote or the like."""
        return any(self._plain.at_warp_sync.values())

    def exit(self, lanes: Array) -> None:
        self._plain.exit(lanes)
        self._progress += 1
        notify(self._device.listeners.exit, ExitEvent(self._batch, lanes, self._plain.has_exited))

    def takes(self, point: ProgramPoint, step: ExecutionStep) -> bool:
        """Whether it has taken the lanes over. If not, they need not wait, and the instruction is yet to be run."""
        match effect := step.instruction.effect:
            case effects.WarpSync():
                notify(self._device.listeners.arrival, step)
                self._plain.arrive_at_warp_sync(point, step.lanes)
                return True
            case async_effects.WarpWide():
                return self._at_matrix.holds(point, step.lanes)
            case effects.MbarrierOperation():
                if effect.access.writes or mbarrier_instructions.would_pass(self._device, step).all():
                    return False
                self._at_mbarrier.waiting.add(point, step.lanes)
                return True
            case effects.BlockBarrier() if effect.thread_count is None and effect.id not in self._counted_ids:
                notify(self._device.listeners.arrival, step)
                self._plain.arrive_at_block_barrier(point, step.lanes)
            case effects.BlockBarrier():
                self._named.gathering.add(point, step.lanes)
            case effects.ClusterBarrier(waits=True):
                self._cluster.waiting.add(point, step.lanes)
            case effects.ClusterBarrier():
                self._cluster.arrive(point, step.lanes)
                self._ready.add(point.next, step.lanes)
        self._progress += 1
        return True

    def release(self) -> None:
        """Lets all go whose partners have arrived or exited."""
        self._plain.release()
        if self._named.gathering:
            self._named.release(self._plain.has_exited)
        if self._cluster.waiting:
            self._cluster.release(self._plain.has_exited)
        if self._at_mbarrier.waiting:
            self._at_mbarrier.release()

    def break_deadlock(self) -> None:
        """For when no thread can run. Waits on mbarriers fail, or warp operations go ahead without missing lanes."""
        self._at_matrix.give_up(self._plain.has_exited)
        if self._at_mbarrier.waiting:
            self._at_mbarrier.time_out(self._progress + self._device.loader.mbarriers.changes)
        else:
            self._at_matrix.give_up()
            self._plain.break_deadlock()
        if not self._ready and (stalls := list(self.stalls())):
            raise LaunchAbortedError(deadlocks.deadlock(self._batch, stalls))

    def stalls(self) -> Iterator[tuple[ProgramPoint, Array, Stall]]:
        """Where each group of threads waits, and for what."""
        yield from self._at_mbarrier.stalls()
        yield from self._named.stalls()
        plain = [
            (PlainStall.CLUSTER, self._cluster.waiting),
            (PlainStall.BLOCK, self._plain.at_block_barrier),
            *((PlainStall.WARP, waiting) for waiting in (self._at_matrix.waiting, *self._plain.at_warp_sync.values())),
        ]
        for stall, waiting in plain:
            yield from ((point, lanes, stall) for point, lanes in waiting.items())


def _counted_ids(module: PtxModule) -> set[Operand]:
    """Of the barriers that are given a count of threads somewhere."""
    barriers = (each.effect for each in module.instructions if each.mnemonic.opcode in ("bar", "barrier"))
    return {each.id for each in barriers if isinstance(each, effects.BlockBarrier) and each.thread_count is not None}
