"""What is recorded of a thread: its accesses, its barriers, its checks, and what was assumed on the way."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto

from oxide_analyzers.prover.smt.expressions import Expr
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction


@dataclass(frozen=True, slots=True)
class SymbolicRegion:
    """A buffer or a variable. Regions are taken not to overlap."""

    name: str | None
    """Dynamic shared memory and local memory have none."""
    space: StateSpace
    size: Expr | None
    """In bytes. A raw pointer has none."""
    symbol: str | None = None
    """That of a variable in the PTX. Two statics may have one name in the source."""


class AtomicScope(IntEnum):
    """The threads with which an access is atomic. Each includes the ones before."""

    NONE = 0
    BLOCK = 1
    GRID = 2


@dataclass(frozen=True, slots=True)
class CopyProgress:
    """How far a thread has got with its `cp.async` copies, at one point of its execution."""

    committed_groups: Expr
    """A copy that starts here is in the group with this number."""
    completed_groups: Expr
    """The groups with lower numbers are known to be complete."""
    loop_counters: tuple[Expr, ...]
    """Of the summarised loops around the point. With the order of the events, they say which point comes first."""


class MbarrierAction(StrEnum):
    INIT = auto()
    INVALIDATE = auto()
    ARRIVE = auto()
    ARRIVE_AFTER_COPIES = auto()
    """`cp.async.mbarrier.arrive.noinc`."""
    WAIT = auto()
    """The last try of a loop that does nothing but wait."""
    PEEK = auto()
    """Any other try. It changes nothing, and nothing is concluded from it."""
    OTHER = auto()
    """Such as an arrival that expects bytes, or counts for several."""


@dataclass(frozen=True, slots=True)
class MbarrierCounts:
    """What a thread has done so far to the mbarriers of one array, all taken together."""

    array: SymbolicRegion
    arrivals: Expr
    arrivals_after_copies: Expr
    waits: Expr

    @property
    def numbers(self) -> tuple[Expr, ...]:
        return self.arrivals, self.arrivals_after_copies, self.waits


@dataclass(frozen=True, slots=True)
class MbarrierUse:
    action: MbarrierAction
    operand: Expr
    """How many arrivals a phase is initialised to need, or the parity that is waited for."""
    path_condition: Expr
    is_in_loop: bool
    """If so, the path condition is relative to an iteration."""


@dataclass(frozen=True, slots=True)
class SymbolicAccess:
    """A read or a write of global, shared or constant memory."""

    line: int
    region: SymbolicRegion | None
    """None if the pointer's buffer is not known, as when the pointer was loaded from memory."""
    offset: Expr
    size: int
    """In bytes, like the offset."""
    alignment: int
    """What the offset must be a multiple of. The first element of a vector answers for the whole."""
    writes: bool
    atomic_scope: AtomicScope
    stored_value: Expr | None
    """None for a read and for an atomic update."""
    condition: Expr
    """When the thread makes the access."""
    barrier_count: Expr
    """How many block barriers the thread has passed. Accesses of one block with different counts are ordered."""
    warp_barrier_count: Expr
    """How many warp barriers it has passed whose masks have the launch's `partner_lane`."""
    is_increment: bool = False
    """Whether it is an atomic addition whose result is taken to be a `Ticket`."""
    is_asynchronous: bool = False
    """Whether it only starts here, and happens at any time up to the wait for its group."""
    progress: CopyProgress | None = None
    """None in a kernel with no `cp.async`."""
    mbarrier_counts: tuple[MbarrierCounts, ...] = ()
    """For each array of mbarriers that the kernel has, not counting this access."""
    mbarrier_use: MbarrierUse | None = None


@dataclass(frozen=True, slots=True)
class BarrierPassage:
    """A thread that may have copies in flight leaves a barrier, of its block or of its warp."""

    barrier_count: Expr
    warp_barrier_count: Expr
    progress: CopyProgress
    condition: Expr


@dataclass(frozen=True, slots=True)
class LocalAccess:
    """A read or a write of a local array, at an offset that is not plainly inside it."""

    line: int
    name: str | None
    offset: Expr
    size: int
    array: range
    """The bytes of its function's frame that the array has. The offset counts from its start."""
    condition: Expr


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """The thread fails a bounds check or an assertion, and so is sure to trap."""

    branch: Instruction
    target: int
    """The index of the instruction that it then goes to."""
    test: Expr
    """What the branch looks at."""
    path_condition: Expr
    """What leads to the branch. The whole condition also has the checks that were passed on the way."""
    condition: Expr


@dataclass(frozen=True, slots=True)
class NoOverflowAssumption:
    """A value was taken to stay in a range. No proof rests on that until it is shown, or is stated as a limit."""

    instruction: Instruction
    value: Expr
    allowed: IntRange
    condition: Expr


@dataclass(frozen=True, slots=True)
class ConstantOverflow:
    """A product of the launch's constants, such as `rows * cols`, is too large for its type, with or without a sign."""

    instruction: Instruction
    bits: int
    true_value: int
    condition: Expr


@dataclass(frozen=True, slots=True)
class WarpMeeting:
    """The thread waits at a block's barrier or a warp operation, so no lane may still wait for it elsewhere."""

    line: int
    partners: Expr
    """Whether the launch's `partner_lane` must come here too."""
    warp_counts: tuple[Expr, ...]
    """How many warp operations of each kind it has passed whose masks have that lane."""
    condition: Expr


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


WHOLE_WARP = ("whole warp",)
"""The kind of `mma` and of the moves that feed it: all 32 lanes must come, and to the same instruction."""


@dataclass(frozen=True, slots=True)
class LaneRequirement:
    """The lanes in a mask must agree on a condition and on the mask, to meet at one warp operation."""

    line: int
    condition: Expr
    context: Expr
    mask: Expr
    partners: Expr
    """Whether the mask has the launch's `partner_lane`."""
    kind: tuple[str, ...]
    """The operation's qualifiers. A warp barrier has none."""
    is_of_loop: bool = False
    """Whether the condition is that of a loop around the operation. The mask then plays no part."""

    @property
    def orders_memory(self) -> bool:
        """A warp barrier does. A shuffle or a vote does not."""
        return not self.kind


Occurrence = (
    SymbolicAccess | LocalAccess | FailedCheck | NoOverflowAssumption | ConstantOverflow | WarpMeeting | BarrierPassage
)
"""It happens whenever its condition holds."""
ThreadEvent = Occurrence | UniformityRequirement | LaneRequirement
