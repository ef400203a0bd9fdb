"""Barrier divergence: one thread of a block reaches a barrier, and another does not."""

from collections.abc import Iterator

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, ThreadPair, of_one_thread
from oxide_analyzers.prover.properties.warps import LanePair
from oxide_analyzers.prover.smt.expressions import Expr, Taint, constant
from oxide_analyzers.prover.smt.logic import FALSE, all_of, any_of, negate, not_equal
from oxide_analyzers.prover.symbolic.events import WHOLE_WARP, LaneRequirement, UniformityRequirement, WarpMeeting
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.lanes import with_partner
from oxide_analyzers.prover.verdicts import ModelAssumption, ProofCaveat, Proved
from oxide_analyzers.ptx.architecture import WARP


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    # The two threads share their loop counters: they are compared in the same iteration.
    pair = ThreadPair(execution.launch, (), in_same_block=True)
    yield from _of_block_barriers(execution, pair)
    yield from _of_masks(execution, pair)
    yield from _of_whole_warps(execution, pair)
    yield from _of_warp_operations(execution, pair)


def _of_block_barriers(execution: SymbolicExecution, pair: ThreadPair) -> Iterator[FaultQuery]:
    """One for each condition that a block must agree on, and that depends on the thread."""
    requirements = execution.events_of(UniformityRequirement)
    distinct = {(required.condition, required.context): required for required in requirements}
    for required in distinct.values():
        if required.condition.varying.isdisjoint(execution.launch.thread_ids):
            continue
        both_are_there = all_of(pair.context, required.context, pair.in_second(required.context))
        first_goes_on = all_of(required.passed_checks, required.condition)
        second_does_not = negate(pair.in_second(required.condition))
        case = FaultCase(FaultKind.MISSED_BARRIER, second_does_not, (required.line,))
        yield FaultQuery(all_of(both_are_there, first_goes_on), (case,), pair.block_ids)


def _of_masks(execution: SymbolicExecution, pair: ThreadPair) -> Iterator[FaultQuery]:
    """A thread must be in its own mask, and two that name each other at one instruction must give the same mask."""
    launch = execution.launch
    lanes = LanePair(execution, pair)
    for required in execution.events_of(LaneRequirement):
        if required.is_of_loop:
            continue
        comes = all_of(required.context, required.condition)
        is_left_out = negate(with_partner(launch, required.partners, launch.lane_id))
        if is_left_out is not FALSE:
            yield of_one_thread(launch, comes, [FaultCase(FaultKind.MISSED_BARRIER, is_left_out, (required.line,))])
        masks_differ = not_equal(required.mask, pair.in_second(required.mask))
        if masks_differ is not FALSE:
            name_each_other = all_of(lanes.of_first(required.partners), lanes.of_second(required.partners))
            context = all_of(lanes.in_same_warp, comes, pair.in_second(comes), name_each_other)
            yield _query(pair, context, masks_differ, required.line)


def _of_whole_warps(execution: SymbolicExecution, pair: ThreadPair) -> Iterator[FaultQuery]:
    """No lane may skip an `mma` or an `ldmatrix`, not even to exit, and the block must not end within the warp."""
    launch = execution.launch
    in_same_warp = LanePair(execution, pair).in_same_warp
    warp_is_short = negate(launch.has_lane(constant(WARP - 1)))
    requirements = [required for required in execution.events_of(LaneRequirement) if required.kind == WHOLE_WARP]
    distinct = {(required.condition, required.context): required for required in requirements}
    for required in distinct.values():
        comes = all_of(required.context, required.condition)
        if warp_is_short is not FALSE:
            yield of_one_thread(launch, comes, [FaultCase(FaultKind.MISSED_BARRIER, warp_is_short, (required.line,))])
        if not required.condition.varying.isdisjoint(launch.thread_ids):
            both_are_there = all_of(in_same_warp, comes, pair.in_second(required.context))
            yield _query(pair, both_are_there, negate(pair.in_second(required.condition)), required.line)


def _of_warp_operations(execution: SymbolicExecution, pair: ThreadPair) -> Iterator[FaultQuery]:
    """A lane may skip one only to exit, or to wait at its like. So lanes that meet elsewhere have equal counts."""
    lanes = LanePair(execution, pair)
    disagree = all_of(lanes.in_same_warp, any_of(lanes.disagree_on_barriers, lanes.disagree_on_collectives))
    if disagree is FALSE:
        return
    for meeting in execution.events_of(WarpMeeting):
        differences = [not_equal(lanes.of_first(count), lanes.of_second(count)) for count in meeting.warp_counts]
        both_come = all_of(meeting.condition, pair.in_second(meeting.condition), lanes.of_first(meeting.partners))
        yield _query(pair, all_of(disagree, both_come), any_of(*differences), meeting.line)
    first_line = execution.events_of(LaneRequirement)[0].line
    yield _query(pair, lanes.in_same_warp, lanes.wait_at_different_kinds, first_line)


def _query(pair: ThreadPair, context: Expr, fault: Expr, line: int) -> FaultQuery:
    case = FaultCase(FaultKind.MISSED_BARRIER, fault, (line,))
    return FaultQuery(all_of(pair.context, context), (case,), pair.block_ids)


def proof(execution: SymbolicExecution) -> Proved:
    requirements = execution.events_of(UniformityRequirement)
    assumptions = []
    if any(Taint.DATA in required.condition.taints for required in requirements):
        assumptions.append(ModelAssumption.RACE_FREE_BARRIER_CONDITIONS)
    has_mbarriers = any(access.mbarrier_use for access in execution.accesses)
    remarks = (ProofCaveat.MBARRIER_WAITS_MAY_HANG,) if has_mbarriers else ()
    return Proved(tuple(assumptions), remarks, covered_lines=frozenset(required.line for required in requirements))
