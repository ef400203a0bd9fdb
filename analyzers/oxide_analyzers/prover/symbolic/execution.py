"""Execute a kernel symbolically, again and again until what was assumed of its memory is borne out."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.smt.logic import FALSE
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import SymbolicAccess, SymbolicRegion, UniformityRequirement
from oxide_analyzers.prover.symbolic.executor import InputFixedError, SymbolicExecutor
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch
from oxide_analyzers.ptx.modifiers import StateSpace


@dataclass(frozen=True, slots=True)
class SymbolicExecution:
    """All that an arbitrary thread of an arbitrary launch does."""

    launch: SymbolicLaunch
    accesses: list[SymbolicAccess]
    uniformity_requirements: list[UniformityRequirement]
    assumes_no_overflow: bool
    indexes_local_arrays: bool


def execute(launch: SymbolicLaunch, deadline: ProofDeadline, iteration_limit: int | None = None) -> SymbolicExecution:
    """With an iteration limit, loops are cut off: the result can show a fault, but can prove nothing.

    A buffer is taken to be read-only until a write to it is seen, since two loads of it are then known to agree.
    Raises `UnmodelledError` or `DeadlinePassedError`.
    """
    context = SymbolicContext(launch)
    executor = SymbolicExecutor(context, deadline, iteration_limit)
    written_regions: set[SymbolicRegion | None] = set()
    while True:
        try:
            executor.run(frozenset(written_regions))
        except InputFixedError:
            continue
        accesses = [event for event in context.events if isinstance(event, SymbolicAccess)]
        accesses = [access for access in accesses if access.condition is not FALSE]
        newly_written = {access.region for access in accesses if access.writes} - written_regions
        if not _reads_any_as_read_only(accesses, newly_written):
            break
        written_regions |= newly_written
    return SymbolicExecution(
        launch=launch,
        accesses=accesses,
        uniformity_requirements=[event for event in context.events if isinstance(event, UniformityRequirement)],
        assumes_no_overflow=context.wrapping.assumes_no_overflow,
        indexes_local_arrays=executor.memory.indexes_local_arrays,
    )


def _reads_any_as_read_only(accesses: Sequence[SymbolicAccess], regions: Set[SymbolicRegion | None]) -> bool:
    """None among the regions stands for any. Shared memory is never taken to be read-only."""
    for access in accesses:
        if access.writes or access.region is None or access.region.space is StateSpace.SHARED:
            continue
        if access.region in regions or None in regions:
            return True
    return False
