"""Choose the checks of asynchronous code that a kernel needs. Most kernels need none, and so pay for none."""

from oxide_analyzers.emulator.events import Observer
from oxide_analyzers.emulator.findings import FindingLog
from oxide_analyzers.emulator.launch import EmulatedLaunch
from oxide_analyzers.emulator.observers.accumulators import AccumulatorChecker
from oxide_analyzers.emulator.observers.async_hazards import AsyncHazardChecker
from oxide_analyzers.emulator.observers.async_order import AsyncOrder
from oxide_analyzers.emulator.observers.block_lifetimes import BlockLifetimeChecker
from oxide_analyzers.emulator.shared_layout import reached_functions
from oxide_analyzers.ptx import async_effects, effects

_ASYNCHRONOUS = (
    effects.AsyncCopy,
    effects.MbarrierOperation,
    effects.ClusterBarrier,
    async_effects.BulkCopy,
    async_effects.ClusterAddress,
    async_effects.WarpgroupProduct,
)


def asynchronous_checks(log: FindingLog, launch: EmulatedLaunch, granule: int) -> list[Observer]:
    functions = reached_functions(launch.module, launch.entry)
    used = [instruction.effect for function in functions for instruction in function.instructions]
    if not any(map(_is_asynchronous, used)):
        return []
    order = AsyncOrder(log)
    checks = [order, AsyncHazardChecker(log, order, granule), BlockLifetimeChecker(log, order)]
    if any(isinstance(effect, async_effects.WarpgroupProduct) for effect in used):
        checks.append(AccumulatorChecker(log, order))
    return checks


def _is_asynchronous(effect: effects.Effect) -> bool:
    is_named_barrier = isinstance(effect, effects.BlockBarrier) and effect.thread_count is not None
    return is_named_barrier or isinstance(effect, _ASYNCHRONOUS)
