"""What a `cp.async` copy can race with after its start: it goes on until the wait that covers its group."""

from collections.abc import Iterator
from dataclasses import replace

from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, VariableRole, in_creation_order, varying_in
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, at_most, equal, less
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import BarrierPassage, CopyProgress, SymbolicAccess
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution

_Point = SymbolicAccess | BarrierPassage


class CopiesInFlight:
    """Compares the start of a copy with other points of the same thread, which get loop counters of their own."""

    def __init__(self, execution: SymbolicExecution) -> None:
        points = [event for event in execution.events if isinstance(event, _Point) and event.progress]
        self._points = [(position, point) for position, point in enumerate(points) if point.condition is not FALSE]
        counters = {}
        for variable in in_creation_order(varying_in(expr for point in points for expr in _exprs_of(point))):
            if variable.role is VariableRole.LOOP_COUNTER:
                counters[variable] = VariableExpr(variable.role, variable.range, variable.small_range)
        self.later = VariableSubstitution(counters)
        """Gives an expression as it is at the other point."""

    def past_barriers(self) -> Iterator[SymbolicAccess]:
        """Each copy as if it started again after each barrier that it is in flight at."""
        for copy, passage, is_in_flight in self._points_in_flight():
            if isinstance(passage, BarrierPassage):
                yield replace(
                    copy,
                    condition=all_of(copy.condition, is_in_flight),
                    barrier_count=self.later(passage.barrier_count),
                    warp_barrier_count=self.later(passage.warp_barrier_count),
                )

    def own_accesses(self) -> Iterator[tuple[SymbolicAccess, SymbolicAccess, Expr]]:
        """Each copy, an access of its own thread that may conflict with it, and when that comes before the wait."""
        for copy, access, is_in_flight in self._points_in_flight():
            if isinstance(access, SymbolicAccess) and _may_conflict(copy, access):
                yield copy, access, is_in_flight

    def _points_in_flight(self) -> Iterator[tuple[SymbolicAccess, _Point, Expr]]:
        """The condition says that the thread gets to the point after the copy's start, and before its wait."""
        for start, copy in self._points:
            if not (isinstance(copy, SymbolicAccess) and copy.is_asynchronous):
                continue
            for position, point in self._points:
                assert copy.progress and point.progress
                is_in_flight = self._is_in_flight(copy.progress, point.progress, comes_later=position > start)
                if is_in_flight is not FALSE:
                    yield copy, point, all_of(is_in_flight, self.later(point.condition))

    def _is_in_flight(self, start: CopyProgress, point: CopyProgress, comes_later: bool) -> Expr:
        """`comes_later` is the order of the two within one iteration of the loops that are around both."""
        follows = TRUE if comes_later else FALSE
        for counter in reversed(start.loop_counters):
            if counter in point.loop_counters:
                other = self.later(counter)
                follows = any_of(less(counter, other), all_of(equal(counter, other), follows))
        return all_of(follows, at_most(self.later(point.completed_groups), start.committed_groups))


def _may_conflict(copy: SymbolicAccess, access: SymbolicAccess) -> bool:
    return copy.region == access.region and (copy.writes or access.writes)


def _exprs_of(point: _Point) -> list[Expr]:
    assert point.progress
    exprs = [point.condition, point.barrier_count, point.warp_barrier_count]
    exprs += [point.progress.completed_groups, *point.progress.loop_counters]
    if isinstance(point, SymbolicAccess):
        exprs.append(point.offset)
        exprs += [count for counts in point.mbarrier_counts for count in counts.numbers]
    return exprs
