"""What the prover answers, as facts. `oxide_lsp.render.proofs` makes the sentences.

Some assumptions and reasons are added by whoever chose the launches. They are here too, so that each list is whole.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import ClassVar, NamedTuple

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.findings import RuntimeFinding
from oxide_analyzers.prover.guesses import LaunchGuess
from oxide_analyzers.prover.problem import Extents, SafetyProperty
from oxide_analyzers.ptx.modifiers import Mnemonic

# Counterexamples


class BufferElement(NamedTuple):
    buffer: str
    element_index: int


@dataclass(frozen=True, slots=True)
class Wraparound:
    """Arithmetic in an index has a result that its type cannot hold."""

    expressions: tuple[str, ...]
    """Those of the source that it may be. Most often there is one."""
    bits: int
    is_signed: bool | None
    """None where the PTX does not tell."""
    true_value: int


@dataclass(frozen=True, slots=True, eq=False)
class Counterexample:
    """A launch in which the emulator found the fault."""

    grid: Dim3
    block: Dim3
    shared_bytes: int
    scalars: dict[str, int]
    """The value of each input that is not a pointer. That of a float is its bits."""
    buffers: dict[str, bytes]
    """Those that are too large to keep are left out."""
    relevant_scalars: dict[str, int]
    """The integers that the fault depends on."""
    relevant_data: dict[BufferElement, int]
    """The elements that the fault depends on."""
    finding: RuntimeFinding
    wraparound: Wraparound | None = None
    """The overflow that leads to the fault, if one does."""


# What a proof rests on


class ModelAssumption(Enum):
    """Something that the prover takes for granted, and cannot check."""

    DISJOINT_BUFFERS = auto()
    RACE_FREE_BARRIER_CONDITIONS = auto()
    PURE_EXTERNALS = auto()
    NO_HOST_OVERFLOW = auto()


@dataclass(frozen=True, slots=True)
class HasExtents:
    grid: Extents
    block: Extents


@dataclass(frozen=True, slots=True)
class LaunchedAt:
    """The kernel is launched as it is on this line of the host code, counted from 0."""

    path: str
    line: int


@dataclass(frozen=True, slots=True)
class MeetsPrecondition:
    text: str
    """As the user wrote it."""


@dataclass(frozen=True, slots=True)
class ImpliedBlock:
    """No launch is known, and the proof is for the one block that the kernel's body is written for."""

    block: Dim3


class SizeTerm(NamedTuple):
    coefficient: int
    sizes: tuple[str, ...]
    """The names of inputs and extents, to be multiplied."""


@dataclass(frozen=True, slots=True)
class SizeLimit:
    """The sum of the terms is less than 2 to the power of `bits`."""

    terms: tuple[SizeTerm, ...]
    bits: int


@dataclass(frozen=True, slots=True)
class NaturalInput:
    """A signed input is not negative."""

    name: str


@dataclass(frozen=True, slots=True)
class ExpressionLimit:
    """An index that grows with the sizes, in a way that was not worked out, stays below 2 to the power of `bits`."""

    expression: str | None
    """As the source has it, if that is known."""
    bits: int


@dataclass(frozen=True, slots=True)
class CounterLimit:
    """An atomic counter stays below 2 to the power of `bits`. One in dynamic shared memory has no name."""

    name: str | None
    bits: int


OverflowLimit = SizeLimit | NaturalInput | ExpressionLimit | CounterLimit
"""The proof is for the run-time sizes within it. Beyond it an index overflows."""

Assumption = OverflowLimit | ModelAssumption | HasExtents | LaunchedAt | MeetsPrecondition | ImpliedBlock


# What a proof leaves aside


class ProofCaveat(Enum):
    SAME_VALUE_WRITES = auto()
    MATH_LIBRARY_UNCHECKED = auto()
    MBARRIER_WAITS_MAY_HANG = auto()


@dataclass(frozen=True, slots=True)
class UnsizedBuffers:
    """These have no length, so accesses to them were not checked. None is dynamic shared memory."""

    names: frozenset[str | None]


ProofRemark = ProofCaveat | UnsizedBuffers


# Why a verdict is unknown


class ProofObstacle(Enum):
    INDIRECT_CALL = auto()
    STORE_TO_PARAMETER = auto()
    UNKNOWN_POINTER = auto()
    CONTRADICTORY_PRECONDITIONS = auto()
    OVERLAPPING_COPIES = auto()
    """Two threads may write one address, with values that agree only because they are copies of one source."""
    BARRIERS_NOT_PROVED = auto()
    TOO_LARGE = auto()
    INTERNAL_ERROR = auto()


@dataclass(frozen=True, slots=True)
class UnmodelledInstruction:
    mnemonic: Mnemonic


@dataclass(frozen=True, slots=True)
class IrreducibleLoop:
    function: str


@dataclass(frozen=True, slots=True)
class ExternalCall:
    function: str


@dataclass(frozen=True, slots=True)
class RecursiveCall:
    function: str


@dataclass(frozen=True, slots=True)
class Inconclusive:
    """The solver could not rule a fault out, and the emulator could not show one."""

    safety_property: SafetyProperty


@dataclass(frozen=True, slots=True)
class OutOfTime:
    seconds: float


@dataclass(frozen=True, slots=True)
class HoldsIf:
    """It is proved only for the launches that these guesses are right for."""

    guesses: tuple[LaunchGuess, ...]
    proof: "Proved"
    counterexample: Counterexample | None = None
    """For which they are wrong."""


@dataclass(frozen=True, slots=True)
class FailsAtOtherSizes:
    """It has a fault with sizes that the program may never use, and is not proved for any others."""

    counterexample: Counterexample


@dataclass(frozen=True, slots=True)
class Suspected:
    """It fails for every guess at what the source leaves open of a launch. That earns a warning, and no verdict."""

    violation: "Violated"


@dataclass(frozen=True, slots=True)
class OverlappingArguments:
    """A launch passes these two pointers into one buffer, at a distance that is not modelled."""

    first: str
    second: str


@dataclass(frozen=True, slots=True)
class TooManyLaunches:
    limit: int


@dataclass(frozen=True, slots=True)
class NotCompiled:
    compiler_message: str


@dataclass(frozen=True, slots=True)
class ProverStopped:
    """The process that ran the prover died, or had to be killed."""

    worker_message: str


UnknownReason = (
    ProofObstacle
    | UnmodelledInstruction
    | IrreducibleLoop
    | ExternalCall
    | RecursiveCall
    | Inconclusive
    | OutOfTime
    | HoldsIf
    | Suspected
    | FailsAtOtherSizes
    | OverlappingArguments
    | TooManyLaunches
    | NotCompiled
    | ProverStopped
)


# Verdicts


class VerdictStatus(StrEnum):
    """From the worst to the best."""

    VIOLATED = "violated"
    UNKNOWN = "unknown"
    PROVED = "proved"


@dataclass(frozen=True, slots=True)
class Proved:
    status: ClassVar[VerdictStatus] = VerdictStatus.PROVED
    assumptions: tuple[Assumption, ...] = ()
    remarks: tuple[ProofRemark, ...] = ()
    covered_lines: frozenset[int] = frozenset()
    """The PTX lines of the accesses or barriers that were proved."""

    @property
    def limits(self) -> list[OverflowLimit]:
        return [assumption for assumption in self.assumptions if isinstance(assumption, OverflowLimit)]


class LaunchDoubt(Enum):
    """Why a counterexample may be a launch that the program never makes."""

    NO_LAUNCH = auto()
    """None is known, or its block is not."""
    SIZES = auto()
    """The host computes them in a way that is not followed."""
    CALLER = auto()
    """They are parameters of a function that the program does not call."""
    BRANCHES = auto()
    """It takes the arms of several branches, which may exclude each other."""


@dataclass(frozen=True, slots=True)
class Violated:
    status: ClassVar[VerdictStatus] = VerdictStatus.VIOLATED
    counterexample: Counterexample
    doubt: LaunchDoubt | None = None
    launched_at: LaunchedAt | None = None


@dataclass(frozen=True, slots=True)
class Undecided:
    status: ClassVar[VerdictStatus] = VerdictStatus.UNKNOWN
    reason: UnknownReason
    lines: tuple[int, ...] = ()
    """The PTX lines that the reason is about."""


Verdict = Proved | Violated | Undecided
Verdicts = dict[SafetyProperty, Verdict]
