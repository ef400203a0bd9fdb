"""What the prover is asked, and what it answers."""

from dataclasses import dataclass, field
from enum import StrEnum

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.emulator.findings import RuntimeFinding

Extents = tuple[int | None, int | None, int | None]
PROPERTIES = ("races", "bounds", "barriers")
FREE = "_host"
"""In a condition, a name that starts so is a number that the host has, of which nothing else is known."""


class UnmodelledError(Exception):
    """The message names what stands in the way of a verdict."""


class ConditionError(ValueError):
    """A precondition cannot be read."""


@dataclass(frozen=True, slots=True)
class Input:
    """A number or a pointer in a kernel's parameters."""

    name: str
    parameter: int
    offset: int
    type: str
    """As in PTX, such as `s32`, or `pointer`."""
    length: str | None = None
    """For a slice, the input that counts its elements."""
    element: str = "u8"
    stride: int = 1


@dataclass(frozen=True, slots=True)
class Setting:
    """Some launches. None is an extent that may be anything."""

    grid: Extents
    block: Extents
    shared_bytes: int | None = None
    conditions: tuple[str, ...] = ()
    """Such as `n % 16 == 0 && x.len() >= n`."""
    trusts_externals: bool = False
    """A function whose code is not here is taken to give any result, and to do nothing else."""
    shared_lengths: tuple[tuple[str, int], ...] = ()
    """Of shared arrays, by name, so that a witness can name an element."""


class Status(StrEnum):
    PROVED = "proved"
    VIOLATED = "violated"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A launch in which the emulator found the fault."""

    grid: Dim3
    block: Dim3
    shared_bytes: int
    numbers: dict[str, int]
    sizes: dict[str, int]
    """Those of the numbers that matter."""
    buffers: dict[str, bytes]
    data: dict[str, int]
    """The elements whose values matter, such as `index[3]`."""
    report: RuntimeFinding


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    reason: str | None = None
    lines: tuple[int, ...] = ()
    """Of the PTX, for what could not be decided."""
    counterexample: Counterexample | None = None
    assumptions: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    covered: frozenset[int] = field(default_factory=frozenset)
    """The lines of the accesses or barriers that were proved."""
