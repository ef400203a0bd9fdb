"""Compare the warp barriers and collectives of two threads. Races and barriers both need that."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from oxide_analyzers.prover.properties.queries import ThreadPair
from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, VariableRole, in_creation_order, varying_in
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, equal, negate
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import LaneRequirement
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution


class LanePair:
    """Two threads of one block, as lanes."""

    def __init__(self, execution: SymbolicExecution, pair: ThreadPair) -> None:
        self._launch = execution.launch
        self._pair = pair
        self._requirements = execution.events_of(LaneRequirement)
        self.in_same_warp = equal(self._launch.warp_id, pair.in_second(self._launch.warp_id))
        partner = self._launch.partner_lane
        self._with_first_as_partner = VariableSubstitution({partner: self._launch.lane_id})
        self._with_second_as_partner = VariableSubstitution({partner: pair.in_second(self._launch.lane_id)})

    def of_first(self, expr: Expr) -> Expr:
        """What the first thread has, with the second as its partner."""
        return self._with_second_as_partner(expr)

    def of_second(self, expr: Expr) -> Expr:
        return self._with_first_as_partner(self._pair.in_second(expr))

    def are_ordered(self, first_count: Expr, second_count: Expr) -> Expr:
        """Whether a warp barrier that both take part in lies between two points, given the counts there.

        The counts tell that only if the threads pass the same barriers, so that each meets its like.
        """
        counts_differ = negate(equal(self.of_first(first_count), self.of_second(second_count)))
        if counts_differ is FALSE:
            return FALSE
        return all_of(self.in_same_warp, counts_differ, negate(self.disagree_on_barriers))

    @cached_property
    def disagree_on_barriers(self) -> Expr:
        return self._disagree(required for required in self._requirements if required.orders_memory)

    @cached_property
    def disagree_on_collectives(self) -> Expr:
        return self._disagree(required for required in self._requirements if not required.orders_memory)

    @property
    def wait_at_different_kinds(self) -> Expr:
        """That each comes to some operation without the other, and those two cannot meet."""
        first_alone = defaultdict(list)
        second_alone = defaultdict(list)
        for required in self._requirements:
            first, second = self._waits_alone(required)
            first_alone[required.kind].append(first)
            second_alone[required.kind].append(second)
        kinds = itertools.permutations(first_alone, 2)
        return any_of(
            *[
                all_of(any_of(*first_alone[first_kind]), any_of(*second_alone[second_kind]))
                for first_kind, second_kind in kinds
            ]
        )

    def _disagree(self, requirements: Iterable[LaneRequirement]) -> Expr:
        return any_of(*[waits for required in requirements for waits in self._waits_alone(required)])

    def _waits_alone(self, required: LaneRequirement) -> tuple[Expr, Expr]:
        """For each thread, that in some iteration it waits for the other, which does not come with the same mask."""
        second = self._pair.in_second
        parts = _in_any_iteration(required.condition, required.context, required.mask, required.partners)
        condition, context, mask, partners = parts
        has_own_lane = TRUE if required.is_of_loop else self._with_first_as_partner(partners)
        takes_part = all_of(condition, has_own_lane)
        they_meet = all_of(takes_part, second(takes_part), equal(mask, second(mask)))
        they_miss = all_of(context, second(context), negate(they_meet))
        first_waits = all_of(condition, self.of_first(partners))
        second_waits = all_of(second(condition), self.of_second(partners))
        return all_of(they_miss, first_waits), all_of(they_miss, second_waits)


def _in_any_iteration(*exprs: Expr) -> list[Expr]:
    """With new loop counters, which the two threads share, and which no access has."""
    counters = {}
    for variable in in_creation_order(varying_in(exprs)):
        if variable.role is VariableRole.LOOP_COUNTER:
            counters[variable] = VariableExpr(variable.role, variable.range, variable.small_range)
    return list(map(VariableSubstitution(counters), exprs))
