"""What the emulator finds in asynchronous code, as facts. `oxide_lsp.render.async_findings` makes the sentences."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto

from oxide_analyzers.emulator.findings import BufferLocation, RuntimeFinding


@dataclass(frozen=True, kw_only=True)
class AsyncFinding(RuntimeFinding):
    """Any of those below."""


# Accesses that come too early


@dataclass(frozen=True, slots=True)
class PendingPhase:
    """The phase of an mbarrier that an operation completes, and how far a thread knows that mbarrier to be."""

    mbarrier: BufferLocation
    phase: int
    known_phases: int
    """How many have completed, for all that the thread has waited for."""


class MissingStep(Enum):
    """What should lie between an operation of a group and a later access."""

    COMMIT = auto()
    WAIT = auto()
    BARRIER = auto()
    """Its own thread has waited, and nothing tells the other."""
    MBARRIER_WAIT = auto()
    """Its own thread has handed it to an mbarrier."""
    FULL_WAIT = auto()
    """Its thread has waited only for its source to be read."""


@dataclass(frozen=True, kw_only=True)
class UnorderedAccess(AsyncFinding):
    """Two accesses to one place, of which at least one is asynchronous. The first came later in this run."""

    location: BufferLocation
    writes: bool
    other_writes: bool

    @property
    def cause(self) -> Hashable:
        """One missing wait shows at every access to its array, and unrolled code has many."""
        return self.location.buffer, self.writes, self.other_writes


@dataclass(frozen=True, kw_only=True)
class AccessInFlight(UnorderedAccess):
    """The first instruction accesses memory that the second, an asynchronous one, may still be using."""

    code = "async-in-flight"
    missing: MissingStep | PendingPhase


@dataclass(frozen=True, kw_only=True)
class EarlyIssue(UnorderedAccess):
    """The first instruction starts an operation on memory that nothing orders after the second's ordinary access."""

    code = "async-early-issue"


@dataclass(frozen=True, kw_only=True)
class MissingProxyFence(UnorderedAccess):
    """The first instruction reads, in the async proxy, what the second wrote in the generic one."""

    code = "async-proxy-fence"
    writes: bool = False
    other_writes: bool = True


@dataclass(frozen=True, kw_only=True)
class AccumulatorInFlight(AsyncFinding):
    """The first instruction uses a register of the second, a `wgmma` that has not been waited for."""

    code = "async-accumulator"
    writes: bool
    is_committed: bool

    @property
    def cause(self) -> Hashable:
        """Unrolled code uses each accumulator in an instruction of its own."""
        return self.writes


@dataclass(frozen=True, kw_only=True)
class MissingWarpgroupFence(AsyncFinding):
    code = "async-accumulator"


# Barriers


@dataclass(frozen=True, kw_only=True)
class EarlyRelease(AsyncFinding):
    """A wait has passed at one phase of an mbarrier, and an earlier one would have let it through as well."""

    code = "sync-early-release"
    mbarrier: BufferLocation
    completed_phases: int
    sufficient_phases: int
    expected_arrivals: int


@dataclass(frozen=True, slots=True)
class MbarrierStall:
    mbarrier: BufferLocation
    phase: int
    expected_arrivals: int
    """0 if it is not initialised."""
    arrivals: int
    expected_bytes: int
    arrived_bytes: int

    @property
    def has_begun(self) -> bool:
        """Whether something has come in this phase. Such a stall is more likely the cause of the others."""
        return bool(self.arrivals or self.expected_bytes or self.arrived_bytes) or self.expected_arrivals == 0


@dataclass(frozen=True, slots=True)
class NamedBarrierStall:
    id: int
    expected_threads: int
    arrived_threads: int


class PlainStall(Enum):
    """Whose barrier it is."""

    WARP = auto()
    BLOCK = auto()
    CLUSTER = auto()


Stall = MbarrierStall | NamedBarrierStall | PlainStall


@dataclass(frozen=True, kw_only=True)
class Deadlock(AsyncFinding):
    """No thread of a cluster can go on. It has an instruction, a first thread and a stall for each group that waits."""

    code = "sync-deadlock"
    stalls: tuple[Stall, ...]
    thread_counts: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class IncompleteWarp(AsyncFinding):
    """A matrix instruction needs a whole warp or warpgroup, and one of its threads never comes."""

    code = "sync-divergent-warp"
    width: int
    absent: int
    """That thread's index in the warp or the warpgroup."""


# The lifetime of shared memory


@dataclass(frozen=True, kw_only=True)
class AbsentBlock(AsyncFinding):
    """The first thread uses the shared memory of the second's block, which may have exited, or not have started."""

    code = "sync-block-exit"
    location: BufferLocation
    has_started: bool

    @property
    def cause(self) -> Hashable:
        return self.location.buffer, self.has_started


@dataclass(frozen=True, kw_only=True)
class ExitInFlight(AsyncFinding):
    """A block exits while one of its own bulk copies may still use its shared memory."""

    code = "sync-block-exit"
    location: BufferLocation
    writes: bool

    @property
    def is_error(self) -> bool:
        """It does harm only if another block gets that memory in time."""
        return False


# Copies that a GPU refuses


class CopyRule(Enum):
    SIZE = auto()
    SOURCE_SIZE = auto()
    ALIGNMENT = auto()
    SOURCE_ALIGNMENT = auto()
    BOX_ALIGNMENT = auto()
    TENSOR_MAP = auto()
    RANK = auto()
    COLUMN = auto()
    NEGATIVE_CORNER = auto()
    BLOCK_MASK = auto()


@dataclass(frozen=True, kw_only=True)
class InvalidCopy(AsyncFinding):
    code = "async-invalid-copy"
    rule: CopyRule
    value: int
    """That breaks the rule. For an alignment, how many bytes the address is past it."""
