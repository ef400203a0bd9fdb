"""Barrier divergence: one thread of a block reaches a barrier, and another does not."""

from collections.abc import Iterator

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, ThreadPair, of_one_thread
from oxide_analyzers.prover.properties.warps import LanePair
from oxide_analyzers.prover.smt.expressions import Taint
from oxide_analyzers.prover.smt.logic import FALSE, all_of, negate, not_equal
from oxide_analyzers.prover.symbolic.events import LaneRequirement, UniformityRequirement, WarpMeeting
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.lanes import with_partner
from oxide_analyzers.prover.verdicts import ModelAssumption, Proved


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    # The two threads share their loop counters: they are compared in the same iteration.
    pair = ThreadPair(execution.launch, (), in_same_block=True)
    yield from _of_block_barriers(execution, pair)
    yield from _of_masks(execution)
    yield from _of_warp_barriers(execution, pair)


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


def _of_masks(execution: SymbolicExecution) -> Iterator[FaultQuery]:
    """A thread must be in the mask of its own warp barrier."""
    launch = execution.launch
    for required in execution.events_of(LaneRequirement):
        is_left_out = negate(with_partner(launch, required.partners, launch.lane_id))
        if required.orders_memory and not required.is_of_loop and is_left_out is not FALSE:
            case = FaultCase(FaultKind.MISSED_BARRIER, is_left_out, (required.line,))
            yield of_one_thread(launch, all_of(required.context, required.condition), [case])


def _of_warp_barriers(execution: SymbolicExecution, pair: ThreadPair) -> Iterator[FaultQuery]:
    """A lane may skip a warp barrier only to exit, or to wait at another. So lanes that meet have equal counts."""
    lanes = LanePair(execution, pair)
    for meeting in execution.events_of(WarpMeeting):
        count = meeting.warp_barrier_count
        counts_differ = not_equal(lanes.of_first(count), lanes.of_second(count))
        both_come = all_of(meeting.condition, pair.in_second(meeting.condition), lanes.of_first(meeting.partners))
        context = all_of(pair.context, lanes.in_same_warp, lanes.disagree_on_barriers, both_come)
        yield FaultQuery(
            context, (FaultCase(FaultKind.MISSED_BARRIER, counts_differ, (meeting.line,)),), pair.block_ids
        )


def proof(execution: SymbolicExecution) -> Proved:
    requirements = execution.events_of(UniformityRequirement)
    assumptions = []
    if any(Taint.DATA in required.condition.taints for required in requirements):
        assumptions.append(ModelAssumption.RACE_FREE_BARRIER_CONDITIONS)
    return Proved(tuple(assumptions), covered_lines=frozenset(required.line for required in requirements))
