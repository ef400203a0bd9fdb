"""Data races: two threads access one address, one of them writes, and neither a barrier nor atomicity orders them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from oxide_analyzers.prover.giving_up import ProofDeadline, UnmodelledError
from oxide_analyzers.prover.properties import layouts
from oxide_analyzers.prover.properties.copies_in_flight import CopiesInFlight
from oxide_analyzers.prover.properties.queries import FaultCase, FaultKind, FaultQuery, ThreadPair, of_one_thread
from oxide_analyzers.prover.properties.rings import Rings
from oxide_analyzers.prover.properties.swizzles import ThreadTables
from oxide_analyzers.prover.properties.warps import LanePair
from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, coefficient_gcd, polynomial, varying_in
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, equal, less, negate, not_equal
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import AtomicScope, SymbolicAccess, SymbolicRegion
from oxide_analyzers.prover.symbolic.execution import SymbolicExecution
from oxide_analyzers.prover.verdicts import ModelAssumption, ProofObstacle, Proved
from oxide_analyzers.ptx.modifiers import StateSpace


@dataclass(frozen=True, slots=True)
class _OrderInBlock:
    """What orders the accesses of two threads, besides the block's barriers."""

    lanes: LanePair
    rings: Rings


def queries(execution: SymbolicExecution, deadline: ProofDeadline) -> Iterator[FaultQuery]:
    """One for each write, within a block and between blocks.

    An unknown pointer is raised last, so that a race elsewhere is still found.
    """
    launch = execution.launch
    private_variables = _variables_in(execution.accesses)
    in_one_block = ThreadPair(launch, private_variables, in_same_block=True)
    in_two_blocks = ThreadPair(launch, private_variables, in_same_block=False)
    pairs = [pair for pair in (in_one_block, in_two_blocks) if pair.context is not FALSE]
    order = _OrderInBlock(LanePair(execution, in_one_block), Rings(execution, in_one_block.tables, deadline))
    by_region = _distinct_accesses_by_region(execution.accesses)
    through_unknown_pointers = by_region.pop(None, [])
    for region, accesses in by_region.items():
        is_private_to_block = region is not None and region.space is StateSpace.SHARED
        for pair in pairs:
            if pair.in_same_block or not is_private_to_block:
                yield from _queries_of_region(accesses, pair, order, deadline)
    has_copies = any(access.is_asynchronous for access in execution.accesses)
    if has_copies:
        copies = CopiesInFlight(execution)
        yield from _queries_past_barriers(copies, by_region, in_one_block, order, deadline)
        yield from _queries_within_thread(copies, execution, in_one_block.tables, order.rings, deadline)
    if through_unknown_pointers and (pairs or has_copies) and any(access.writes for access in execution.accesses):
        raise UnmodelledError(ProofObstacle.UNKNOWN_POINTER, through_unknown_pointers[0].line)


def proof(execution: SymbolicExecution) -> Proved:
    assumptions = []
    region_names = {access.region.name for access in execution.accesses if access.region}
    if len(region_names & execution.launch.parameters.inputs.keys()) > 1:
        assumptions.append(ModelAssumption.DISJOINT_BUFFERS)
    return Proved(tuple(assumptions), covered_lines=frozenset(access.line for access in execution.accesses))


def _variables_in(accesses: Sequence[SymbolicAccess]) -> frozenset[VariableExpr]:
    exprs = []
    for access in accesses:
        exprs += [access.condition, access.offset, access.barrier_count, access.warp_barrier_count]
        exprs += [count for counts in access.mbarrier_counts for count in counts.numbers]
        if access.stored_value is not None:
            exprs.append(access.stored_value)
    return varying_in(exprs)


def _distinct_accesses_by_region(
    accesses: Sequence[SymbolicAccess],
) -> dict[SymbolicRegion | None, list[SymbolicAccess]]:
    """Of accesses that differ only in where they stand, the first is kept."""
    distinct: dict[SymbolicAccess, SymbolicAccess] = {}
    for access in accesses:
        distinct.setdefault(replace(access, line=0, progress=None), access)
    by_region = defaultdict(list)
    for access in distinct.values():
        by_region[access.region].append(access)
    return by_region


def _queries_of_region(
    accesses: Sequence[SymbolicAccess], pair: ThreadPair, order: _OrderInBlock, deadline: ProofDeadline
) -> Iterator[FaultQuery]:
    """The pair is symmetric, so each write is held only against itself, the later writes and the reads."""
    writes = [access for access in accesses if access.writes]
    reads = [access for access in accesses if not access.writes]
    for index, write in enumerate(writes):
        deadline.check()
        cases = []
        for other in writes[index:] + reads:
            if case := _race_between(write, other, pair, order):
                cases.append(case)
        if cases:
            yield FaultQuery(all_of(pair.context, write.condition), tuple(cases), pair.block_ids, pair.in_second)


def _queries_past_barriers(
    copies: CopiesInFlight,
    by_region: Mapping[SymbolicRegion | None, Sequence[SymbolicAccess]],
    pair: ThreadPair,
    order: _OrderInBlock,
    deadline: ProofDeadline,
) -> Iterator[FaultQuery]:
    """Two copies overlap in time only if one starts during the other, so the other access is taken at its start."""
    for copy in copies.past_barriers():
        deadline.check()
        cases = []
        for other in by_region.get(copy.region, ()):
            if (copy.writes or other.writes) and (case := _race_between(copy, other, pair, order)):
                cases.append(case)
        if cases:
            yield FaultQuery(all_of(pair.context, copy.condition), tuple(cases), pair.block_ids, pair.in_second)


def _queries_within_thread(
    copies: CopiesInFlight, execution: SymbolicExecution, tables: ThreadTables, rings: Rings, deadline: ProofDeadline
) -> Iterator[FaultQuery]:
    """A copy races with its own thread too, and with that thread's other copies."""
    cases_of_copies = defaultdict(list)
    for copy, access, is_in_flight in copies.own_accesses():
        deadline.check()
        overlap = _overlap(copy, access, copies.later(access.offset) - copy.offset)
        by_tables = tables.when_overlapping(copy, access, copies.later, is_one_thread=True)
        has_arrived = rings.precedes(copy, VariableSubstitution({}), access, copies.later)
        condition = all_of(is_in_flight, overlap, by_tables, negate(has_arrived))
        if condition is not FALSE and copy.region is not None:
            cases_of_copies[copy].append(FaultCase(FaultKind.RACE, condition, (copy.line, access.line), copy))
    for copy, cases in cases_of_copies.items():
        yield of_one_thread(execution.launch, copy.condition, cases)


def _race_between(
    write: SymbolicAccess, other: SymbolicAccess, pair: ThreadPair, order: _OrderInBlock
) -> FaultCase | None:
    """The first thread makes the write or the copy, and the second the other access. None if plainly no race."""
    needed_scope = AtomicScope.BLOCK if pair.in_same_block else AtomicScope.GRID
    if min(write.atomic_scope, other.atomic_scope) >= needed_scope:
        return None
    are_unordered = _no_barrier_between(write, other, pair, order)
    if are_unordered is FALSE:
        return None
    distance = pair.in_second(other.offset) - write.offset
    are_aligned = _are_aligned(write, other, distance)
    overlap = _overlap(write, other, distance)
    if overlap is not FALSE and pair.in_same_block:
        overlap = all_of(overlap, pair.tables.when_overlapping(write, other, pair.in_second, is_one_thread=False))
    if overlap is FALSE:
        return None
    are_concurrent = all_of(are_unordered, pair.in_second(other.condition))
    if are_aligned and write.offset is other.offset:
        overlap = all_of(overlap, layouts.when_equal(write.offset, pair.in_second))
    condition = all_of(overlap, are_concurrent)
    if condition is FALSE:
        return None
    values_differ = TRUE
    if are_aligned and write.stored_value is not None and other.stored_value is not None:
        values_differ = not_equal(write.stored_value, pair.in_second(other.stored_value))
    return FaultCase(FaultKind.RACE, condition, (write.line, other.line), write, values_differ, are_concurrent, other)


def _are_aligned(first: SymbolicAccess, second: SymbolicAccess, distance: Expr) -> bool:
    """Whether they are to the same bytes or to none in common. The distance is from the first to the second."""
    return first.size == second.size and coefficient_gcd(distance) % first.size == 0


def _overlap(first: SymbolicAccess, second: SymbolicAccess, distance: Expr) -> Expr:
    if _are_aligned(first, second, distance):
        return _is_zero(distance)
    return all_of(less(distance, first.size), less(-second.size, distance))


def _no_barrier_between(first: SymbolicAccess, second: SymbolicAccess, pair: ThreadPair, order: _OrderInBlock) -> Expr:
    """Counts of block barriers can be compared only if all threads pass the same ones, which `barriers` proves."""
    if not pair.in_same_block:
        return TRUE
    in_same_interval = equal(first.barrier_count, pair.in_second(second.barrier_count))
    if in_same_interval is FALSE:
        return FALSE
    by_warp_barrier = order.lanes.are_ordered(first.warp_barrier_count, second.warp_barrier_count)
    by_ring = order.rings.orders(first, second, pair.in_second)
    return all_of(in_same_interval, negate(by_warp_barrier), negate(by_ring))


def _is_zero(distance: Expr) -> Expr:
    """Compares digit by digit, which z3 is slow to think of: `64 * a + b`, with `b` small, is 0 only if both are."""
    summands = [(monomial, coefficient) for monomial, coefficient in distance.summands if monomial]
    summands.sort(key=lambda summand: -abs(summand[1]))
    for count in range(1, len(summands)):
        high_digits = polynomial(summands[:count])
        low_digits = distance - high_digits
        unit = coefficient_gcd(high_digits)
        # The low digits can cancel the high ones only with a multiple of the unit. Often one at most is in range.
        carry = low_digits.range.high // unit * unit
        if carry - unit < low_digits.range.low:
            return all_of(_is_zero(high_digits + carry), _is_zero(low_digits - carry))
    return equal(distance, 0)
