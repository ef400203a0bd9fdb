"""What the prover is asked: a property of a kernel, over a set of launches."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from oxide_analyzers.prover.preconditions import Precondition
from oxide_analyzers.ptx.datatypes import DataType

Extents = tuple[int | None, int | None, int | None]
"""Of a grid or a block. None is an extent that may be anything."""
NO_PARAMETER = -1
"""Where an input is that the kernel does not get: the length of the host's buffer behind a raw pointer."""


class SafetyProperty(StrEnum):
    RACES = "races"
    BOUNDS = "bounds"
    BARRIERS = "barriers"


class ScalarKind(Enum):
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    BOOL = auto()
    SLICE_LENGTH = auto()


@dataclass(frozen=True, slots=True)
class ScalarInput:
    """A number in a kernel's parameters."""

    name: str
    parameter: int
    """The index of the PTX parameter that holds it."""
    offset: int
    """Within that parameter. Like the size, it is in bytes."""
    size: int
    kind: ScalarKind


@dataclass(frozen=True, slots=True)
class PointerInput:
    """The address of a buffer in a kernel's parameters."""

    name: str
    parameter: int
    offset: int
    length: str | None = None
    """For a slice, the name of the input that counts its elements."""
    element_size: int = 1
    element_type: DataType = DataType.U8
    """It only chooses plausible data for a counterexample."""
    same_as: str | None = None
    """The name of an earlier pointer that the launch gives the same address."""

    @property
    def size(self) -> int:
        return 8


KernelInput = ScalarInput | PointerInput


@dataclass(frozen=True, slots=True)
class KernelInterface:
    """What is known of a kernel apart from its PTX."""

    entry: str
    inputs: tuple[KernelInput, ...] | None = None
    """None if only the PTX is known. Any 64 bits of a parameter are then a pointer if they are used as one."""
    shared_lengths: tuple[tuple[str, int], ...] = ()
    """How many elements each shared array has, so that a counterexample can name an element."""
    has_pure_externals: bool = False
    """Whether a function with no body is taken to give any result, and to do nothing else."""
    arithmetic: tuple[tuple[int, tuple[str, ...]], ...] = ()
    """For each PTX line, the expressions of plain `+` and `*` that it may come from, to name an overflow by."""


@dataclass(frozen=True, slots=True)
class LaunchSet:
    """The launches that a verdict is about: all that have these extents and meet the preconditions."""

    grid: Extents
    block: Extents
    shared_bytes: int | Precondition | None = None
    """Of dynamic shared memory, if that is known."""
    preconditions: tuple[Precondition, ...] = ()
