"""Faults that are looked for, but are no part of a proof: if none is found, the verdict stays what it was."""

from collections.abc import Iterator

from oxide_analyzers.prover.overflow.wraparounds import wraparounds_in
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, of_one_thread
from oxide_analyzers.prover.smt.expressions import Taint, subexpressions
from oxide_analyzers.prover.smt.logic import TRUE, all_of, any_of, at_most
from oxide_analyzers.prover.symbolic.events import ConstantOverflow
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.symbolic.mbarriers import slot_count
from oxide_analyzers.ptx.modifiers import StateSpace


def wrapped_indices(execution: SymbolicExecution) -> Iterator[FaultQuery]:
    """Indices that overflow under constant sizes, in arithmetic that the source does not mark as wrapping."""
    sizes = execution.launch.size_names()
    for access in execution.accesses:
        cases = []
        for wraparound in wraparounds_in(execution, access):
            has_size = any(expr in sizes for expr in subexpressions(wraparound.condition))
            if wraparound.expressions and not has_size and Taint.DATA not in wraparound.condition.taints:
                cases.append(FaultCase(FaultKind.WRAPPED_INDEX, wraparound.condition, (access.line,), access))
        if cases:
            yield of_one_thread(execution.launch, access.condition, cases)


def wrapped_sizes(execution: SymbolicExecution) -> Iterator[FaultQuery]:
    """Products of constant sizes that overflow. As a bound or a stride, one leaves elements out or mixes them up."""
    expressions = dict(execution.launch.interface.arithmetic)
    for overflow in execution.events_of(ConstantOverflow):
        line = overflow.instruction.line
        if line in expressions:
            case = FaultCase(FaultKind.WRAPPED_SIZE, TRUE, (line,), overflow=overflow)
            yield of_one_thread(execution.launch, overflow.condition, [case])


def deadlocks(execution: SymbolicExecution) -> Iterator[FaultQuery]:
    """It asks only for blocks that go round a ring of mbarriers twice, once, or not at all.

    How many arrivals a phase gets depends on the block's size, so that must be known.
    """
    launch = execution.launch
    waits = [access for access in execution.accesses if access.mbarrier_use and not access.writes]
    if not waits or any(extent.constant is None for extent in launch.block):
        return
    first = waits[0]
    last = waits[-1]
    for wait, rounds in dict.fromkeys([(last, 2), (first, 1), (last, 1), (last, 0)]):
        of_array = [counts for counts in wait.mbarrier_counts if counts.array == wait.region]
        has_gone_round = all_of(*[at_most(rounds * slot_count(counts.array), counts.waits) for counts in of_array])
        case = FaultCase(FaultKind.DEADLOCK, TRUE, (wait.line,))
        yield of_one_thread(launch, all_of(wait.condition, has_gone_round), [case])


def unwritten_reads(execution: SymbolicExecution) -> Iterator[FaultQuery]:
    """It asks only for a block that reads shared memory. The emulator sees whether that was written."""
    reads = []
    for access in execution.accesses:
        may_read = access.stored_value is None and not access.is_asynchronous and not access.mbarrier_use
        if access.region and access.region.space is StateSpace.SHARED and may_read:
            reads.append(access)
    if reads:
        case = FaultCase(FaultKind.UNWRITTEN_READ, TRUE, (reads[0].line,))
        yield of_one_thread(execution.launch, any_of(reads[0].condition, reads[-1].condition), [case])
