"""The order that producers and consumers get from rings of mbarriers.

An array of S mbarriers is a *ring* if the threads take them in turn: a thread's arrival number n, and its wait
number n, are for phase n / S of mbarrier n % S. That *turn* n is then complete only when all the threads that
arrive at all have made their arrival n. It is shown by induction over a run, from these premises:

- each mbarrier is initialised before a block barrier, to as many arrivals as there are threads that may arrive;
- each arrival and wait has the address of its turn, and each wait the parity;
- no thread arrives for a turn before the turn that came S earlier is complete, so none arrives twice in a phase.

An array for which they cannot be shown orders nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.properties.swizzles import ThreadTables
from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.arithmetic import floor_divide, modulo
from oxide_analyzers.prover.smt.expressions import Expr
from oxide_analyzers.prover.smt.logic import FALSE, all_of, any_of, at_most, conjuncts, equal, less, negate
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import MbarrierAction, MbarrierCounts, SymbolicAccess, SymbolicRegion
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.mbarriers import MBARRIER_BYTES, slot_count

_ARRIVALS = (MbarrierAction.ARRIVE, MbarrierAction.ARRIVE_AFTER_COPIES)
_MAX_SLOTS = 16


@dataclass(frozen=True, slots=True, eq=False)
class _Ring:
    array: SymbolicRegion
    arrivals: Sequence[SymbolicAccess]
    may_arrive: Mapping[MbarrierAction, Expr]
    """For each kind of arrival, which threads each phase needs it of."""
    free_waits: int
    """The first so many are for the phase before the first, which a producer may wait for to skip a test."""

    def counts_at(self, access: SymbolicAccess) -> MbarrierCounts:
        return _counts_at(access, self.array)

    def turns_awaited(self, access: SymbolicAccess) -> Expr:
        return self.counts_at(access).waits - self.free_waits


class Rings:
    """The arrays of a kernel that are shown to be rings."""

    def __init__(self, execution: SymbolicExecution, tables: ThreadTables, deadline: ProofDeadline) -> None:
        self._execution = execution
        self._tables = tables
        self._deadline = deadline
        self._leads: dict[tuple[_Ring, _Ring], int | None] = {}
        arrays = [counts.array for access in execution.accesses[:1] for counts in access.mbarrier_counts]
        self._rings = [ring for array in arrays if (ring := self._as_ring(array))]
        while doubtful := [ring for ring in self._rings if not self._arrives_once_in_a_phase(ring)]:
            self._rings = [ring for ring in self._rings if ring not in doubtful]

    def orders(self, first: SymbolicAccess, second: SymbolicAccess, in_second: VariableSubstitution) -> Expr:
        """Whether a ring orders two accesses in one block, either way."""
        if not self._rings or first.mbarrier_use or second.mbarrier_use:
            return FALSE
        in_first = VariableSubstitution({})
        return any_of(
            self.precedes(first, in_first, second, in_second), self.precedes(second, in_second, first, in_first)
        )

    def precedes(
        self,
        earlier: SymbolicAccess,
        in_earlier: VariableSubstitution,
        later: SymbolicAccess,
        in_later: VariableSubstitution,
    ) -> Expr:
        """Whether the later's thread knows that the turn of the arrival that follows the earlier is complete."""
        action = MbarrierAction.ARRIVE_AFTER_COPIES if earlier.is_asynchronous else MbarrierAction.ARRIVE
        ways = []
        for ring in self._rings:
            turn = in_earlier(_arrival_number(ring.counts_at(earlier), action))
            is_complete = self._knows_complete(ring, turn, later, in_later)
            ways.append(all_of(in_earlier(ring.may_arrive[action]), is_complete))
        return any_of(*ways)

    def _knows_complete(self, ring: _Ring, turn: Expr, point: SymbolicAccess, in_point: VariableSubstitution) -> Expr:
        """The thread has waited for the turn itself, or on another ring for a thread that had."""
        ways = [less(turn, in_point(ring.turns_awaited(point)))]
        for other in self._rings:
            lead = None if other is ring else self._lead(ring, other)
            if lead is not None:
                latest_turn = in_point(other.turns_awaited(point)) - 1
                ways.append(all_of(at_most(0, latest_turn), less(turn, latest_turn + lead)))
        return any_of(*ways)

    def _lead(self, ring: _Ring, other: _Ring) -> int | None:
        """A number such that whoever arrives for turn n of the other has awaited n + that many turns of the ring."""
        if (ring, other) not in self._leads:
            candidates = range(1, -slot_count(ring.array), -1)
            self._leads[ring, other] = next((lead for lead in candidates if self._has_lead(ring, other, lead)), None)
        return self._leads[ring, other]

    def _has_lead(self, ring: _Ring, other: _Ring, lead: int) -> bool:
        return all(
            self._holds_at(arrival, at_most(_turn_of(arrival) + lead, ring.turns_awaited(arrival)))
            for arrival in other.arrivals
        )

    # The premises

    def _arrives_once_in_a_phase(self, ring: _Ring) -> bool:
        for arrival in ring.arrivals:
            previous_turn = _turn_of(arrival) - slot_count(ring.array)
            is_complete = self._knows_complete(ring, previous_turn, arrival, VariableSubstitution({}))
            if not self._holds_at(arrival, any_of(less(previous_turn, 0), is_complete)):
                return False
        return True

    def _as_ring(self, array: SymbolicRegion) -> _Ring | None:
        """With all the premises but the last, which may rest on other rings."""
        accesses = [access for access in self._execution.accesses if access.region == array]
        actions = [access.mbarrier_use.action if access.mbarrier_use else MbarrierAction.OTHER for access in accesses]
        slots = slot_count(array)
        if MbarrierAction.OTHER in actions or slots > _MAX_SLOTS or not _is_invalidated_last(accesses):
            return None
        arrivals = list(_doing(accesses, *_ARRIVALS))
        waits = list(_doing(accesses, MbarrierAction.WAIT))
        may_arrive = {action: any_of(*map(self._test_of_ids, _doing(arrivals, action))) for action in _ARRIVALS}
        if not arrivals or not self._is_initialised(accesses, slots, self._thread_count(may_arrive)):
            return None
        for access in arrivals + waits:
            if not self._holds_at(access, equal(access.offset, modulo(_turn_of(access), slots) * MBARRIER_BYTES)):
                return None
        for free_waits in (0, slots):
            if all(self._has_parity(wait, floor_divide(_turn_of(wait) + free_waits, slots)) for wait in waits):
                return _Ring(array, arrivals, may_arrive, free_waits)
        return None

    def _has_parity(self, wait: SymbolicAccess, phase: Expr) -> bool:
        assert wait.mbarrier_use
        return self._holds_at(wait, equal(wait.mbarrier_use.operand, modulo(phase, 2)))

    def _is_initialised(self, accesses: Sequence[SymbolicAccess], slots: int, arrival_count: int | None) -> bool:
        uses = _doing(accesses, MbarrierAction.WAIT, *_ARRIVALS)
        first_use = min(access.barrier_count.range.low for access in uses)
        offsets = set()
        for access in _doing(accesses, MbarrierAction.INIT):
            use = access.mbarrier_use
            assert use
            takes_path = self._tables.values_of(use.path_condition)
            of_threads = self._tables.values_of(access.offset)
            if takes_path is None or of_threads is None or use.is_in_loop or arrival_count is None:
                return False
            if use.operand.constant != arrival_count or access.barrier_count.range.high >= first_use:
                return False
            offsets.update(of_threads[takes_path != 0])
        return offsets == set(range(0, slots * MBARRIER_BYTES, MBARRIER_BYTES))

    def _test_of_ids(self, access: SymbolicAccess) -> Expr:
        """The part of its condition that is about the thread's ids alone."""
        return all_of(*[test for test in conjuncts(access.condition) if self._tables.values_of(test) is not None])

    def _thread_count(self, may_arrive: Mapping[MbarrierAction, Expr]) -> int | None:
        """A thread that makes both kinds of arrival counts twice. None if the block's shape is open."""
        if any(extent.constant is None for extent in self._execution.launch.block):
            return None
        tables = [self._tables.values_of(test) for test in may_arrive.values()]
        known = [table for table in tables if table is not None]
        return int(np.count_nonzero(known)) if len(known) == len(tables) else None

    def _holds_at(self, access: SymbolicAccess, claim: Expr) -> bool:
        launch = self._execution.launch
        fails = all_of(launch.facts, launch.is_valid_thread, access.condition, negate(claim))
        return solver.is_unsatisfiable(fails, self._deadline.query_milliseconds(), tries_products=False)


def _doing(accesses: Sequence[SymbolicAccess], *actions: MbarrierAction) -> Iterator[SymbolicAccess]:
    return (access for access in accesses if access.mbarrier_use and access.mbarrier_use.action in actions)


def _is_invalidated_last(accesses: Sequence[SymbolicAccess]) -> bool:
    """If at all. That no other thread then still uses it is left to the search for races."""
    uses = [access.mbarrier_use for access in accesses if access.mbarrier_use]
    while uses and uses[-1].action is MbarrierAction.INVALIDATE and not uses[-1].is_in_loop:
        uses.pop()
    return all(use.action is not MbarrierAction.INVALIDATE for use in uses)


def _counts_at(access: SymbolicAccess, array: SymbolicRegion | None) -> MbarrierCounts:
    return next(counts for counts in access.mbarrier_counts if counts.array == array)


def _arrival_number(counts: MbarrierCounts, action: MbarrierAction) -> Expr:
    return counts.arrivals if action is MbarrierAction.ARRIVE else counts.arrivals_after_copies


def _turn_of(access: SymbolicAccess) -> Expr:
    """The number of an arrival, or of a wait."""
    assert access.mbarrier_use
    counts = _counts_at(access, access.region)
    action = access.mbarrier_use.action
    return counts.waits if action is MbarrierAction.WAIT else _arrival_number(counts, action)
