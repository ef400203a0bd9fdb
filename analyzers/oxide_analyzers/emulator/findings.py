"""What the emulator finds, as facts. `oxide_lsp.render.run_findings` makes the sentences."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.syntax import Instruction

_MAX_FINDINGS = 20


@dataclass(frozen=True, slots=True)
class BufferLocation:
    """A byte in, or near, a buffer or a variable."""

    buffer: str | None
    """Dynamic shared memory and a call's frame have no name."""
    space: StateSpace
    offset: int
    buffer_size: int
    """In bytes, like the offset."""
    element_size: int | None

    @staticmethod
    def of(region: MemoryRegion, offset: int) -> "BufferLocation":
        return BufferLocation(region.name, region.space, int(offset), region.size, region.element_size)

    @property
    def index(self) -> int | None:
        """Of its element, if the size of one is known."""
        return self.offset // self.element_size if self.element_size else None


@dataclass(frozen=True, kw_only=True)
class RuntimeFinding:
    code: ClassVar[str]
    """Its kind, as users see it."""
    instructions: tuple[Instruction, ...]
    """Where it happened, and for a data race the other access too."""
    threads: tuple[Thread, ...]
    """The thread to which it happened, and any other that has a part in it."""

    @property
    def lines(self) -> tuple[int, ...]:
        """Of the PTX, from 0."""
        return tuple(instruction.line for instruction in self.instructions)

    @property
    def cause(self) -> Hashable:
        """Findings with one code and one cause are reported once."""
        return self.lines

    @property
    def is_error(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class KernelTrap(RuntimeFinding):
    """Its instruction is the branch that leads to the trap, if one does, since many checks may share a trap."""

    code = "trap"
    trap: Instruction
    callers: tuple[Instruction, ...]
    """The calls that the thread is in, innermost first."""


@dataclass(frozen=True, kw_only=True)
class FailedAssertion(RuntimeFinding):
    code = "trap"
    condition: str
    """The text that the kernel gave the driver."""


@dataclass(frozen=True, kw_only=True)
class InvalidAddress(RuntimeFinding):
    code = "bounds-invalid-address"
    address: int
    writes: bool


@dataclass(frozen=True, kw_only=True)
class MisalignedAccess(RuntimeFinding):
    code = "bounds-misaligned"
    location: BufferLocation
    size: int
    writes: bool


@dataclass(frozen=True, kw_only=True)
class OutOfBounds(RuntimeFinding):
    code = "bounds-exceeded"
    location: BufferLocation
    writes: bool


@dataclass(frozen=True, kw_only=True)
class DataRace(RuntimeFinding):
    code = "race-observed"
    location: BufferLocation
    writes: bool
    other_writes: bool


@dataclass(frozen=True, kw_only=True)
class UninitializedRead(RuntimeFinding):
    code = "race-unwritten-shared"
    location: BufferLocation


@dataclass(frozen=True, kw_only=True)
class DivergentBarrier(RuntimeFinding):
    """The second thread waits at another barrier, or has exited."""

    code = "sync-divergent-barrier"
    other_has_exited: bool

    @property
    def is_error(self) -> bool:
        """Since sm_70 a barrier does not wait for exited threads. A read of what they left unwritten is the error."""
        return not self.other_has_exited


@dataclass(frozen=True, kw_only=True)
class LaneNotInMask(RuntimeFinding):
    """A thread runs a warp operation whose mask leaves it out."""

    code = "sync-divergent-warp"


@dataclass(frozen=True, kw_only=True)
class MissingLane(RuntimeFinding):
    """A lane in the mask of a warp operation never gets to one with the same qualifiers and mask."""

    code = "sync-divergent-warp"
    lane_id: int


@dataclass(frozen=True, kw_only=True)
class LaneOutOfStep(RuntimeFinding):
    """A lane in the mask has run this instruction already, paired with a different one, and has exited."""

    code = "sync-divergent-warp"
    lane_id: int

    @property
    def is_error(self) -> bool:
        """It is legal, as long as nothing uses that lane's value."""
        return False


class FindingLog:
    """Keeps the first finding of each kind and cause, up to a limit. An error replaces a warning."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, Hashable], RuntimeFinding] = {}

    def add(self, finding: RuntimeFinding) -> None:
        key = (finding.code, finding.cause)
        first = self._first.get(key)
        is_new = first is None and len(self._first) < _MAX_FINDINGS
        is_worse = first is not None and finding.is_error and not first.is_error
        if is_new or is_worse:
            self._first[key] = finding

    @property
    def findings(self) -> list[RuntimeFinding]:
        return list(self._first.values())
