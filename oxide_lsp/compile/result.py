"""What every back end is asked, and what it answers."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic
from oxide_analyzers.model.program import Crate
from oxide_lsp.workspace.project import Project

Line = tuple[str, int]
"""A file, and a line of it from 0."""


class Kind(StrEnum):
    """How a Rust parameter is spread over PTX parameters."""

    SCALAR = "scalar"
    SLICE = "slice"  # a pointer, then a u64 count
    MATRIX = "matrix"  # the same, then a u32 row width
    POINTER = "pointer"
    AGGREGATE = "aggregate"  # its bytes, as one parameter
    EMPTY = "empty"  # none


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    type: str
    kind: Kind
    element: str | None
    """The primitive type of a scalar, or of what a slice or pointer holds."""
    is_output: bool
    size: int
    align: int


@dataclass(frozen=True, slots=True)
class Signature:
    entry: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True, slots=True)
class Resources:
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int


@dataclass(frozen=True, slots=True)
class Entry:
    """One compiled kernel, or one instance of a generic kernel."""

    signature: Signature
    ptx: str
    """A whole module."""
    origins: tuple[tuple[Line, ...], ...]
    """For each line of `ptx`, the source lines that it comes from, innermost first."""
    compiler: str
    arch: str
    resources: Resources | None = None
    remark: str | None = None
    """Why there are no resources, once ptxas has had its turn."""


@dataclass(slots=True)
class Compilation:
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """By each kernel's key."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a kernel has no PTX. It is a status, and need not be the user's fault."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What the user should hear once, such as that a stand-in library was used."""
    trouble: str | None = None
    """The compiler itself is missing or broke down."""


@dataclass(frozen=True, slots=True)
class Request:
    project: Project
    analysis: Analysis
    crate: Crate
    arch: str
    debug: str | None = None
    """The key of one kernel to build for a debugger: unoptimised, with full debug information."""


class Backend(Protocol):
    async def compile(self, request: Request) -> Compilation: ...

    async def close(self) -> None: ...
