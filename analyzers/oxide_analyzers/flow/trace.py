"""What one run of a function on symbols leaves behind."""

from dataclasses import dataclass, field
from enum import Enum, auto

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.terms import FALSE, Loop, Term
from oxide_analyzers.flow.values import Buffer, LaunchResult, Pointer, ThreadIndex, Value
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.model.program import Site

Triple = tuple[Term, Term, Term]
POINTER, LENGTH = "pointer", "length"
"""The types of an argument that is a buffer's address, or a `len()`."""


@dataclass(frozen=True, slots=True)
class Clause:
    text: str
    holds: Term


@dataclass(frozen=True, slots=True)
class Contract:
    """`#[launch_contract]`, `#[launch_bounds]` and `#[cluster_launch]`. None is "not stated"."""

    domain: int | None = None
    block: Dim3 | None = None
    u32_coordinates: bool = False
    shared: tuple[int, int] | None = None
    capability: tuple[int, int] | None = None
    requires: tuple[Clause, ...] = ()
    max_threads: int | None = None
    min_blocks: int | None = None
    cluster: Dim3 | None = None


@dataclass(frozen=True, slots=True)
class Reach:
    """Which threads get to a place, and in which iterations."""

    guard: Term
    loops: tuple[Loop, ...]
    calls: tuple[Site, ...]
    """The calls that lead there from the traced function."""


class Action(Enum):
    READ = auto()
    WRITE = auto()
    UPDATE = auto()  # reads, then writes
    ATOMIC = auto()


@dataclass(eq=False, slots=True)
class Access:
    site: Site
    reach: Reach
    pointer: Pointer
    action: Action
    value: Value | None
    epoch: int
    """Two accesses of one epoch have nothing between them that could order threads."""
    grid_epoch: int
    """The same, for threads of different blocks."""

    @property
    def writes(self) -> bool:
        return self.action in (Action.WRITE, Action.UPDATE)

    @property
    def index_site(self) -> Site:
        return self.pointer.site or self.site


@dataclass(frozen=True, eq=False, slots=True)
class IndexMade:
    index: ThreadIndex
    reach: Reach
    unrewritten: str | None
    """Why the kernel macros do not see the call: `helper`, `macro` or `alias`."""
    function: str
    """The key of the function that it is in."""


@dataclass(slots=True)
class Operation:
    """A product or a quotient as it was written. The normal form of terms forgets that."""

    result: Term
    left: Term
    right: Term
    site: Site
    left_site: Site
    right_site: Site


@dataclass(frozen=True, eq=False, slots=True)
class ApiCall:
    """A barrier, a warp operation, or another call that a rule asks about."""

    site: Site
    reach: Reach
    meaning: Meaning
    name: str
    arguments: tuple[Value, ...]
    after: int = 0
    """How many accesses come before it."""
    returned: Term = FALSE
    """The threads that have left the kernel by then."""


@dataclass(frozen=True, slots=True)
class LaunchConfig:
    grid: Triple
    block: Triple
    shared: Term
    site: Site
    """The argument of the launch."""
    grid_site: Site | None = None
    block_site: Site | None = None
    shared_site: Site | None = None
    divisions: tuple[Operation | None, ...] = ()
    """For each axis, the division by the block's extent that gave the grid's."""


@dataclass(frozen=True, slots=True)
class Argument:
    site: Site
    value: Value
    wrapper: str | None = None
    """`slice` or `slice_mut`, in a launch macro."""
    type: str | None = None
    """Its primitive type, where the source states it."""


class LaunchStyle(Enum):
    MACRO = auto()
    METHOD = auto()
    NAMED = auto()  # by a string, with bare values
    PREPARE = auto()  # `prepare_k(config)`, which checks the geometry and launches nothing
    PREPARED = auto()  # the launch that follows one


RustText = tuple[tuple[str, Site | None], ...]
"""Rust, in pieces that each know where they were written."""


@dataclass(frozen=True, slots=True)
class Instance:
    """What fixes the generic arguments of a launch, as Rust that needs no host API."""

    generics: tuple[str, ...]
    """`_` for one that the witnesses fix."""
    statements: RustText
    """They declare the local names in the rest. `__any()` stands for a value of any type."""
    typed_arguments: tuple[tuple[int, RustText], ...]
    """For some parameters, an expression of the right type, such as a closure."""


@dataclass(frozen=True, eq=False, slots=True)
class Launch:
    kernel: str
    """The kernel's key."""
    site: Site
    """The kernel's name at the launch."""
    style: LaunchStyle
    config: LaunchConfig
    arguments: tuple[Argument, ...] | None
    result: LaunchResult
    arguments_site: Site | None = None
    generics: tuple[Value, ...] = ()
    cluster: Value | None = None
    cooperative: Value | None = None
    instance: Instance | None = None
    values: tuple[Argument, ...] = ()
    """What a launch by name passes, where a slice is two."""


@dataclass(eq=False, slots=True)
class Trace:
    contract: Contract = Contract()
    parameters: list[Value] = field(default_factory=list)
    generics: list[Term | None] = field(default_factory=list)
    """The symbol of each const generic, and None for each type."""
    buffers: list[Buffer] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    indices: list[IndexMade] = field(default_factory=list)
    api_calls: list[ApiCall] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    products: list[Operation] = field(default_factory=list)
    quotients: list[Operation] = field(default_factory=list)
    requirements: list[Term] = field(default_factory=list)
    """What every thread must meet, or the kernel traps."""
    origins: dict[Term, Site] = field(default_factory=dict)
    """Where each id and each load was first read."""
    reads_lane: bool = False
    observed: dict[Site, Value] | None = None
    """The value of each name in it, once something has asked."""
    has_unknown_effects: bool = False
    """It calls code that was not followed, which may read ids, write memory or synchronise."""
    failure: str | None = None
    """Why the function could not be traced at all."""
    bodies: dict[str, bytes] = field(default_factory=dict)
    """The text of each function that was called, by key."""
    entered: set[object] = field(default_factory=set)
    """The keys of those that were followed."""
    names: dict[str, int] = field(default_factory=dict)
    """The digest of each name that was looked up."""
    launchers: frozenset[str] = frozenset()
    """The keys of the called functions that were followed because they lead to a launch."""
    skipped_words: set[str] = field(default_factory=set)
    """The words in the host loops that were skipped because they cannot lead to a launch."""
