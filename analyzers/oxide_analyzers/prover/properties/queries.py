"""The form in which a property says when it fails, and the second thread that most of them need."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from oxide_analyzers.prover.properties.swizzles import ThreadTables
from oxide_analyzers.prover.smt.expressions import Expr, VariableExpr, in_creation_order, varying_in
from oxide_analyzers.prover.smt.logic import TRUE, all_of, equal, negate
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from oxide_analyzers.prover.symbolic.events import ConstantOverflow, FailedCheck, LocalAccess, SymbolicAccess
from oxide_analyzers.prover.symbolic.launch import SymbolicLaunch


class FaultKind(Enum):
    RACE = auto()
    OVERLAPPING_COPY = auto()
    UNWRITTEN_READ = auto()
    OVERRUN = auto()
    MISALIGNED = auto()
    WRAPPED_INDEX = auto()
    WRAPPED_SIZE = auto()
    PANIC = auto()
    MISSED_BARRIER = auto()
    DEADLOCK = auto()

    @property
    def is_hunch(self) -> bool:
        """Whether the solver only picks a launch to try, with no sign that this one or another has the fault."""
        return self in (FaultKind.UNWRITTEN_READ, FaultKind.DEADLOCK)


@dataclass(frozen=True, slots=True)
class FaultCase:
    """One way to fail: one access out of bounds, one pair of accesses that race, or one missed barrier."""

    kind: FaultKind
    condition: Expr
    lines: tuple[int, ...]
    access: SymbolicAccess | LocalAccess | None = None
    """The first thread's."""
    values_differ: Expr = TRUE
    """Two writes are a data race only if this holds too."""
    are_concurrent: Expr = TRUE
    """That the second thread makes its access with no barrier between the two, at whatever address."""
    other_access: SymbolicAccess | None = None
    """The second thread's, in the first thread's variables."""
    check: FailedCheck | None = None
    overflow: ConstantOverflow | None = None


@dataclass(frozen=True, slots=True)
class FaultQuery:
    """There is a fault if the context and any of the cases hold. The solver can often rule them all out at once."""

    context: Expr
    cases: tuple[FaultCase, ...]
    block_ids: tuple[tuple[Expr, ...], ...]
    """The coordinates of the block of each thread that takes part. A replay runs only those blocks."""
    in_second: VariableSubstitution | None = None
    """Gives an expression as the second thread has it, if there is one."""


def of_one_thread(launch: SymbolicLaunch, condition: Expr, cases: Iterable[FaultCase]) -> FaultQuery:
    context = all_of(launch.facts, launch.is_valid_thread, condition)
    return FaultQuery(context, tuple(cases), (tuple(launch.block_ids),))


class ThreadPair:
    """Two arbitrary, distinct threads. The first is the one that was executed, and the second a renamed copy.

    A data race or a divergent barrier needs only two threads, so what holds for this pair holds for any launch.
    """

    def __init__(self, launch: SymbolicLaunch, private: Iterable[VariableExpr], in_same_block: bool) -> None:
        """The second thread gets its own copy of each `private` variable, and of the ids that tell it apart."""
        self.in_same_block = in_same_block
        copied = varying_in([*launch.thread_ids, *launch.block_ids]).union(private) - {launch.partner_lane}
        if in_same_block:
            copied -= varying_in(launch.block_ids)
        copies = {}
        for original in in_creation_order(copied):
            copies[original] = VariableExpr(original.role, original.range, original.small_range)
        self.in_second = VariableSubstitution(copies)
        """Gives an expression as the second thread has it."""
        distinguishing_ids = launch.thread_ids if in_same_block else launch.block_ids
        are_distinct = negate(all_of(*[equal(index, self.in_second(index)) for index in distinguishing_ids]))
        self.context = all_of(
            launch.facts, launch.is_valid_thread, self.in_second(launch.is_valid_thread), are_distinct
        )
        """That both are threads of one launch. It is FALSE if no launch has two such threads."""
        self.tables = ThreadTables(launch.thread_ids)
        self.block_ids = (tuple(launch.block_ids), tuple(map(self.in_second, launch.block_ids)))
