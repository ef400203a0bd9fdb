"""What a thread does that other threads can notice: its accesses to memory, and its barriers."""

from dataclasses import dataclass
from enum import IntEnum

from oxide_analyzers.prover.smt.expressions import Expr
from oxide_analyzers.ptx.modifiers import StateSpace


@dataclass(frozen=True, slots=True)
class SymbolicRegion:
    """A buffer or a variable. Regions are taken not to overlap."""

    name: str | None
    """Dynamic shared memory and local memory have none."""
    space: StateSpace
    size: Expr | None
    """In bytes. A raw pointer has none."""


class AtomicScope(IntEnum):
    """The threads with which an access is atomic. Each includes the ones before."""

    NONE = 0
    BLOCK = 1
    GRID = 2


@dataclass(frozen=True, slots=True)
class SymbolicAccess:
    """A read or a write of global, shared or constant memory."""

    line: int
    region: SymbolicRegion | None
    """None if the pointer's buffer is not known, as when the pointer was loaded from memory."""
    offset: Expr
    size: int
    """In bytes, like the offset."""
    writes: bool
    atomic_scope: AtomicScope
    stored_value: Expr | None
    """None for a read and for an atomic update."""
    condition: Expr
    """When the thread makes the access."""
    barrier_count: Expr
    """How many block barriers the thread has passed. Accesses of one block with different counts are ordered."""
    warp_barrier_count: Expr
    """The same for the barriers of a whole warp."""


@dataclass(frozen=True, slots=True)
class UniformityRequirement:
    """The threads of a block must agree on a condition, or some of them will miss a barrier.

    The condition is the path to the barrier, or the test of a loop around it.
    """

    line: int
    """Of the barrier."""
    condition: Expr
    context: Expr
    """It is only about the threads for which this holds: those that are in the same iteration."""
    passed_checks: Expr
    """What else is true of a thread that meets the condition."""


ThreadEvent = SymbolicAccess | UniformityRequirement
