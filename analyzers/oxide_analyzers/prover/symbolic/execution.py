"""Execute a kernel symbolically, again and again until what was assumed of its memory is borne out."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.smt.logic import FALSE
from oxide_analyzers.prover.symbolic import mbarriers, tickets
from oxide_analyzers.prover.symbolic.context import SymbolicContext, Trust
from oxide_analyzers.prover.symbolic.events import SymbolicAccess, SymbolicRegion, ThreadEvent
from oxide_analyzers.prover.symbolic.executor import InputFixedError, SymbolicExecutor
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.prover.symbolic.machine_integers import WrappingModel
from oxide_analyzers.ptx.modifiers import StateSpace

_Event = TypeVar("_Event")


@dataclass(frozen=True)
class SymbolicExecution:
    """All that an arbitrary thread of an arbitrary launch does."""

    launch: SymbolicLaunch
    events: Sequence[ThreadEvent]
    wrapping: WrappingModel
    assumes_convergence: bool

    def events_of(self, kind: type[_Event]) -> list[_Event]:
        return [event for event in self.events if isinstance(event, kind)]

    @cached_property
    def accesses(self) -> list[SymbolicAccess]:
        return [access for access in self.events_of(SymbolicAccess) if access.condition is not FALSE]


def execute(
    launch: SymbolicLaunch, trust: Trust, deadline: ProofDeadline, iteration_limit: int | None = None
) -> SymbolicExecution:
    """With an iteration limit, loops are cut off: the result can show a fault, but can prove nothing.

    A buffer is taken to be read-only until a write to it is seen, since two loads of it are then known to agree.
    Likewise an atomic addition is taken to be to a counter until something else changes that,
    and arrivals and waits are counted only for the variables that have been seen to hold mbarriers.
    Raises `UnmodelledError` or `DeadlinePassedError`.
    """
    context = SymbolicContext(launch, trust)
    executor = SymbolicExecutor(context, deadline, iteration_limit)
    written_regions: set[SymbolicRegion | None] = set()
    disturbed_counters: set[SymbolicRegion | None] = set()
    while True:
        try:
            executor.run(frozenset(written_regions), frozenset(disturbed_counters))
        except InputFixedError:
            continue
        execution = SymbolicExecution(launch, context.events, context.wrapping, context.assumes_convergence)
        newly_written = {access.region for access in execution.accesses if access.writes} - written_regions
        newly_disturbed = tickets.disturbed_counters(execution.accesses)
        new_arrays = [array for array in _mbarrier_arrays(execution) if array not in context.mbarrier_arrays]
        if not newly_disturbed and not new_arrays and not _reads_any_as_read_only(execution.accesses, newly_written):
            return execution
        context.mbarrier_arrays += new_arrays
        written_regions |= newly_written
        disturbed_counters |= newly_disturbed


def _mbarrier_arrays(execution: SymbolicExecution) -> list[SymbolicRegion]:
    regions = dict.fromkeys(access.region for access in execution.accesses if access.mbarrier_use)
    return [region for region in regions if region is not None and mbarriers.is_array(region)]


def _reads_any_as_read_only(accesses: Sequence[SymbolicAccess], regions: Set[SymbolicRegion | None]) -> bool:
    """None among the regions stands for any. Shared memory is never taken to be read-only."""
    for access in accesses:
        if access.writes or access.region is None or access.region.space is StateSpace.SHARED:
            continue
        if access.region in regions or None in regions:
            return True
    return False
