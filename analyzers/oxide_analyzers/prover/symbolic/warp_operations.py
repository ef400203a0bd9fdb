"""What warp barriers, shuffles and votes do to a symbolic state. Only the barriers order memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxide_analyzers.prover.smt.arithmetic import floor_divide, if_then_else, indicator, modulo
from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, UninterpretedFunction, constant
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, not_equal
from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE
from oxide_analyzers.prover.symbolic import copy_groups, lanes
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import WHOLE_WARP, LaneRequirement, WarpMeeting
from oxide_analyzers.prover.symbolic.machine_integers import U32, arbitrary
from oxide_analyzers.prover.symbolic.state import WARP_BARRIER_COUNT, RegisterId, SymbolicState, count_of
from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.effects import CollectiveKind, WarpCollective

_SEGMENT_WIDTHS = {(WARP - width) << 8 | WARP - 1: width for width in (1, 2, 4, 8, 16, 32)}
"""By the third operand of a shuffle, which splits the warp into segments."""


@dataclass(frozen=True, slots=True)
class WarpStepper:
    """For one instruction."""

    context: SymbolicContext
    state: SymbolicState
    line: int

    def active_mask(self) -> Expr:
        """Which lanes run together is the hardware's choice, so a barrier with this mask orders none for certain."""
        mask = arbitrary(self.context.varying, U32.range, Taint.DATA)
        self.context.lanes_of_masks[mask] = FALSE
        return mask

    def pass_barrier(self, mask: Expr) -> None:
        partners = self._partners(mask)
        if self.context.lanes_of_masks.get(mask) is not FALSE:
            self.meet(partners, apart_from=WARP_BARRIER_COUNT)
            self._require_lanes(mask, partners, kind=())
            self.state.registers[WARP_BARRIER_COUNT] += indicator(partners)
            copy_groups.note_barrier(self.context, self.state)

    def meet_whole_warp(self) -> None:
        """For `mma` and the moves that feed it, which order no accesses."""
        self.meet(TRUE)
        self._require_lanes(constant(U32.range.high), TRUE, WHOLE_WARP)

    def meet(self, partners: Expr, apart_from: RegisterId | None = None) -> None:
        """Lanes may be out of step in an operation's own kind, since it meets its like at any place."""
        counts = self.state.warp_counts(apart_from)
        if any(count.varying for count in counts):
            self.context.events.append(WarpMeeting(self.line, partners, counts, self.state.condition))

    def exchange(self, collective: WarpCollective, sources: Sequence[Expr], mask: Expr) -> Expr | None:
        """The first result of a collective, or None if nothing is known of it.

        It is right only if the lanes of every collective meet at one instruction, which is checked afterwards.
        """
        partners = self._partners(mask)
        if partners is FALSE:
            return None
        self.meet(partners, apart_from=count_of(collective))
        self._require_lanes(mask, partners, collective.qualifiers)
        self.state.registers[count_of(collective)] += indicator(partners)
        if not self.context.trust.lanes_converge:
            return None
        result = self._result(collective, sources, mask, partners)
        self.context.assumes_convergence |= result is not None
        return result

    def _result(self, collective: WarpCollective, sources: Sequence[Expr], mask: Expr, partners: Expr) -> Expr | None:
        match collective.kind, collective.mode:
            case CollectiveKind.SHUFFLE, "idx":
                value, index, control, _ = sources
                return self._broadcast(value, index, control, partners)
            case CollectiveKind.VOTE, "ballot":
                return self._ballot(sources[0], mask, partners)
            case CollectiveKind.VOTE, _:
                return self._same_in_mask(mask, is_predicate=True)
            case CollectiveKind.REDUCE, _:
                return self._same_in_mask(mask, is_predicate=False)
        return None

    def _broadcast(self, value: Expr, index: Expr, control: Expr, partners: Expr) -> Expr | None:
        launch = self.context.launch
        width = _SEGMENT_WIDTHS.get(control.constant or 0)
        if width is None:
            return None
        source_lane = floor_divide(launch.lane_id, width) * width + modulo(index, width)
        in_source_lane = lanes.in_lane(launch, source_lane)
        if in_source_lane is None:
            return None
        takes_part = all_of(lanes.with_partner(launch, partners, source_lane), launch.has_lane(source_lane))
        undefined = arbitrary(self.context.varying, U32.range, Taint.DATA)
        return if_then_else(takes_part, in_source_lane(value), undefined)

    def _ballot(self, predicate: Expr, mask: Expr, partners: Expr) -> Expr:
        launch = self.context.launch
        ballot = self._same_in_mask(mask, is_predicate=False)
        if in_partner := lanes.in_lane(launch, launch.partner_lane):
            self.context.lanes_of_masks[ballot] = all_of(partners, in_partner(not_equal(predicate, ZERO)))
        return ballot

    def _same_in_mask(self, mask: Expr, is_predicate: bool) -> Expr:
        launch = self.context.launch
        function = UninterpretedFunction(object(), ZERO_OR_ONE if is_predicate else U32.range, taints=Taint.DATA)
        return function(launch.warp_id, mask, *launch.block_ids, *self.context.loop_counters)

    def _partners(self, mask: Expr) -> Expr:
        known = self.context.lanes_of_masks
        if mask not in known:
            known[mask] = lanes.partners_in(self.context.launch, mask)
        return known[mask]

    def _require_lanes(self, mask: Expr, partners: Expr, kind: tuple[str, ...]) -> None:
        requirement = LaneRequirement(self.line, self.state.path_condition, TRUE, mask, partners, kind)
        self.context.events.append(requirement)
