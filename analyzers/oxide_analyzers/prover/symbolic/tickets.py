"""What an atomic addition returns: the start of a range that no other addition to that counter gets.

That holds while nothing else changes the counter, which is checked here, and while it does not wrap around, which
is a limit of the proof.
"""

from collections.abc import Sequence

from oxide_analyzers.prover.smt.expressions import ZERO, Expr, Taint, Ticket, UninterpretedFunction, constant
from oxide_analyzers.prover.smt.logic import FALSE, equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.context import SymbolicContext
from oxide_analyzers.prover.symbolic.events import SymbolicAccess, SymbolicRegion
from oxide_analyzers.prover.symbolic.state import BARRIER_COUNT, SymbolicState
from oxide_analyzers.ptx.modifiers import StateSpace


def ticket(
    context: SymbolicContext,
    state: SymbolicState,
    region: SymbolicRegion,
    offset: Expr,
    amount: Expr,
    values: IntRange,
    site: int,
) -> Expr:
    """The counter's old value. `amount` is zero for a thread that does not add, and `site` is this addition's own."""
    launch = context.launch
    # Each block has its own counter in shared memory, and may reset it between two barriers.
    is_shared = region.space is StateSpace.SHARED
    scope = [*launch.block_ids, state.registers[BARRIER_COUNT]] if is_shared else [ZERO]
    counter = [offset, *scope]
    holder = [constant(site), *launch.thread_ids, *launch.block_ids, *context.loop_counters]
    label = Ticket(region.name, values.high.bit_length(), len(counter), region.symbol)
    return UninterpretedFunction(label, values, taints=Taint.DATA)(amount, *counter, *holder)


def disturbed_counters(accesses: Sequence[SymbolicAccess]) -> set[SymbolicRegion | None]:
    """The regions that gave tickets, though something else may change them between two additions."""
    other_writes = [access for access in accesses if access.writes and not access.is_increment]
    disturbed = set()
    for increment in accesses:
        if increment.is_increment and any(_may_disturb(write, increment) for write in other_writes):
            disturbed.add(increment.region)
    return disturbed


def _may_disturb(write: SymbolicAccess, increment: SymbolicAccess) -> bool:
    if write.region is None:
        return True
    if write.region != increment.region:
        return False
    if write.region.space is not StateSpace.SHARED:
        return True
    if write.barrier_count.constant is None:
        return True
    return equal(write.barrier_count, increment.barrier_count) is not FALSE
