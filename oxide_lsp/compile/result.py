"""What every back end is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.diagnostics import Diagnostic, Related, Severity
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_lsp.workspace.project import Project
from oxide_lsp.workspace.questions import ScriptQuestion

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
class Field:
    name: str
    type: str
    """A primitive one."""
    offset: int = 0
    fixed: int | None = None
    """A value that is valid, where not all are."""


@dataclass(frozen=True, slots=True)
class Element:
    """The numbers in a value."""

    size: int
    fields: tuple[Field, ...]


@dataclass(frozen=True, slots=True)
class Part:
    """What the user gives a value to: a parameter, or one field of it. An aggregate here is an array."""

    name: str
    kind: Kind
    element: Element
    offset: int = 0
    is_output: bool = False
    count: int = 0
    """The elements of an array, or those that a reference promises."""
    variants: tuple[tuple[str, int | None], ...] = ()
    """For an enum, the tag of each variant. One may be told by its contents instead."""
    within: tuple[tuple[str, str], ...] = ()
    """The enums that it is inside, each with the variant that has it."""

    @property
    def is_buffer(self) -> bool:
        return self.kind in (Kind.SLICE, Kind.MATRIX, Kind.POINTER)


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
    parts: tuple[Part, ...] | None = None
    """None until a build with debug information has shown what is inside its type."""
    members: tuple[tuple[int, int], ...] = ()
    """The offset and size of each field of a struct."""


@dataclass(frozen=True, slots=True)
class Signature:
    entry: str
    parameters: tuple[Parameter, ...]
    constants: tuple[Parameter, ...] = ()
    """The statics in constant memory that it reads. The host gives them values, as it does to parameters."""

    @property
    def is_typed(self) -> bool:
        """Whether the fields inside each parameter and constant are known."""
        return all(value.parts is not None for value in (*self.parameters, *self.constants))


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
    is_preview: bool = True
    before: Resources | None = None
    """What it needed before the last edit that changed its code."""

    @property
    def maker(self) -> str:
        """Its compiler in a word."""
        return "preview" if self.is_preview else self.compiler.partition(",")[0]

    @property
    def has_lines(self) -> bool:
        return any(self.origins)


@dataclass(frozen=True, slots=True)
class Remark:
    """A diagnostic for code that is known only by its lines."""

    severity: Severity
    code: str
    message: str
    lines: tuple[Line, ...]
    """Its own, and then the calls that lead there."""

    def diagnostic(self, project: Project) -> Diagnostic:
        here, *callers = (project.program.sources[path].code_on(line) for path, line in self.lines)
        related = tuple(Related(span, "reached by this call") for span in dict.fromkeys(callers) if span != here)
        return Diagnostic(here, self.severity, self.code, self.message, related)


@dataclass(slots=True, eq=False)
class Compilation:
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """By each kernel's key."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a kernel, or one of its instances, has no PTX. It is a status, and need not be the user's fault."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What the user should hear once, such as that a stand-in library was used."""
    trouble: str | None = None
    """The compiler itself is missing or broke down."""
    failed_instances: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why an instance has no PTX, by its kernel's key and its entry's name."""
    awaiting_fetch: set[str] = field(default_factory=set)
    """The keys of the kernels that `cargo fetch` may give PTX."""
    awaited_scripts: dict[ScriptQuestion, None] = field(default_factory=dict)
    """The build scripts that some kernels need. Once they have run, the project is loaded and compiled again."""

    def add(self, other: "Compilation") -> None:
        """Takes in the answer for other crates."""
        self.entries |= other.entries
        self.failures |= other.failures
        self.diagnostics += other.diagnostics
        self.notices += other.notices
        self.trouble = self.trouble or other.trouble
        self.failed_instances |= other.failed_instances
        self.awaiting_fetch |= other.awaiting_fetch
        self.awaited_scripts |= other.awaited_scripts


class BuildPurpose(Enum):
    OPTIMISED = auto()
    """For reading and timing, for a GPU, and for the outputs of any run."""
    SIGNATURE = auto()
    """Only for the fields inside each parameter, which take debug information to find."""
    CHECKS = auto()
    """For the prover and the emulator's checks. It has every access of the source, and source lines as origins."""
    DEBUGGER = auto()
    """Unoptimised, with full debug information."""

    @property
    def has_debug_information(self) -> bool:
        return self in (BuildPurpose.SIGNATURE, BuildPurpose.DEBUGGER)


Progress = Callable[[str], None]
"""It is told each step of a long build."""


def ignore_step(step: str) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Request:
    project: Project
    analysis: Analysis
    crates: tuple[Crate, ...]
    arch: str
    only: frozenset[str] | None = None
    """The keys of the kernels to compile, if not all."""
    instances: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """More instances than the launches show: the key of a generic kernel, and its generic arguments."""
    purpose: BuildPurpose = BuildPurpose.OPTIMISED
    is_arch_chosen: bool = False
    """Otherwise a back end may take a later one that a kernel needs."""
    progress: Progress = ignore_step

    @property
    def kernels(self) -> list[Kernel]:
        """Those that are to get PTX, or a reason why not."""
        in_crates = (kernel for kernel in self.analysis.kernels if kernel.crate in self.crates)
        return [kernel for kernel in in_crates if self.asks_for(kernel)]

    def asks_for(self, kernel: Kernel) -> bool:
        return self.only is None or kernel.key in self.only
