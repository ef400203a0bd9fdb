"""Barrier divergence: one thread of a block reaches a barrier, and another does not."""

from collections.abc import Iterator

from oxide_analyzers.prover.giving_up import ProofDeadline
from oxide_analyzers.prover.properties.queries import FaultCase, FaultQuery, ThreadPair
from oxide_analyzers.prover.smt.expressions import Taint
from oxide_analyzers.prover.smt.logic import all_of, negate
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.verdicts import ModelAssumption, Proved


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    """One for each condition that a block must agree on, and that depends on the thread."""
    launch = execution.launch
    # The two threads share their loop counters: they are compared in the same iteration.
    pair = ThreadPair(launch, (), in_same_block=True)
    distinct = {(required.condition, required.context): required for required in execution.uniformity_requirements}
    for required in distinct.values():
        if required.condition.varying.isdisjoint(launch.thread_ids):
            continue
        both_are_there = all_of(pair.context, required.context, pair.in_second(required.context))
        first_goes_on = all_of(required.passed_checks, required.condition)
        second_does_not = FaultCase(negate(pair.in_second(required.condition)), (required.line,))
        yield FaultQuery(all_of(both_are_there, first_goes_on), (second_does_not,), pair.block_ids)


def proof(execution: SymbolicExecution) -> Proved:
    requirements = execution.uniformity_requirements
    assumptions = []
    if execution.assumes_no_overflow and requirements:
        assumptions.append(ModelAssumption.NO_INDEX_OVERFLOW)
    if any(Taint.DATA in required.condition.taints for required in requirements):
        assumptions.append(ModelAssumption.RACE_FREE_BARRIER_CONDITIONS)
    return Proved(tuple(assumptions), covered_lines=frozenset(required.line for required in requirements))
