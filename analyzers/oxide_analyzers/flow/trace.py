"""What one execution of a function on symbols leaves behind."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.flow.host_path import HostPath
from oxide_analyzers.flow.terms import LoopRecurrence, Op, Term, reads_memory
from oxide_analyzers.flow.values import Buffer, LaunchResult, Pointer, ThreadIndex, Value
from oxide_analyzers.model.dialect import Meaning, ShuffleMode
from oxide_analyzers.model.program import Site

# What a kernel promises


@dataclass(frozen=True, slots=True)
class Clause:
    """One condition of a contract's `requires`."""

    text: str
    holds: Term


@dataclass(frozen=True, slots=True)
class Contract:
    """`#[launch_contract]`, `#[launch_bounds]` and `#[cluster_launch]`. None is "not stated"."""

    domain: int | None = None
    """The number of axes that a launch may use."""
    block: Dim3 | None = None
    u32_coordinates: bool = False
    shared: tuple[int, int] | None = None
    """The least and the most bytes of dynamic shared memory."""
    capability: tuple[int, int] | None = None
    requires: tuple[Clause, ...] = ()
    max_threads: int | None = None
    min_blocks: int | None = None
    cluster: Dim3 | None = None


# What a kernel does


@dataclass(frozen=True, slots=True)
class Reachability:
    """Which threads get to a point in the code, and in which iterations."""

    guard: Term
    """The path condition."""
    loops: tuple[LoopRecurrence, ...]
    """Those around the point, outermost first."""
    call_sites: tuple[Site, ...]
    """The calls that lead there from the traced function."""

    @property
    def terms(self) -> list[Term]:
        """Everything that decides who gets there."""
        return [self.guard, *(loop.continues for loop in self.loops)]


class AccessKind(Enum):
    READ = auto()
    WRITE = auto()
    UPDATE = auto()  # a read and then a write, as by `+=`
    ATOMIC = auto()


@dataclass(eq=False, slots=True)
class MemoryAccess:
    site: Site
    reach: Reachability
    pointer: Pointer
    kind: AccessKind
    value: Value | None
    """What it stores."""
    epoch: int
    """Two accesses of one epoch have nothing between them that could order threads, such as a barrier."""
    grid_epoch: int
    """The same, for threads of different blocks."""

    @property
    def writes(self) -> bool:
        """Whether it is a write that is not atomic."""
        return self.kind in (AccessKind.WRITE, AccessKind.UPDATE)

    @property
    def buffer(self) -> Buffer:
        return self.pointer.buffer

    @property
    def index_site(self) -> Site:
        return self.pointer.site or self.site

    @property
    def terms(self) -> list[Term]:
        """Everything that decides which threads access which elements."""
        return [*self.reach.terms, self.pointer.offset]


def terms_of(accesses: Iterable[MemoryAccess]) -> list[Term]:
    return [term for access in accesses for term in access.terms]


class HiddenBy(Enum):
    """Why `#[kernel]` and `#[device]` do not see a call of an index function, which they have to rewrite."""

    HELPER = auto()  # it is in a function that has neither attribute
    MACRO = auto()
    ALIAS = auto()  # it was imported under another name


@dataclass(frozen=True, eq=False, slots=True)
class IndexCall:
    """A call that makes a `ThreadIndex`."""

    index: ThreadIndex
    reach: Reachability
    hidden_by: HiddenBy | None
    function: str
    """The key of the function that it is in."""


@dataclass(slots=True)
class WrittenOperation:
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
    reach: Reachability
    meaning: Meaning
    arguments: tuple[Value, ...]
    shuffle: ShuffleMode | None
    accesses_before: int
    """How many of the trace's accesses come before it."""
    has_returned: Term
    """Whether a thread has left the kernel by then."""


# What a host function does

ExtentTerms = tuple[Term, Term, Term]


@dataclass(frozen=True, slots=True)
class LaunchConfig:
    grid: ExtentTerms
    block: ExtentTerms
    shared: Term
    """The bytes of dynamic shared memory."""
    site: Site
    """The argument of the launch."""
    grid_site: Site | None = None
    block_site: Site | None = None
    shared_site: Site | None = None
    divisions: tuple[WrittenOperation | None, ...] = ()
    """For each axis, the division by the block's extent that gave the grid's."""

    @property
    def values(self) -> tuple[Term, ...]:
        """The block's extents, the grid's, and the bytes."""
        return (*self.block, *self.grid, self.shared)

    @property
    def least_block_threads(self) -> int:
        """The threads in a block, if each extent that is not constant is 1."""
        return math.prod(extent.value or 1 for extent in self.block)


class SliceWrapper(Enum):
    """What a launch macro has around a buffer. Each value is the name in the source."""

    SLICE = "slice"
    SLICE_MUT = "slice_mut"


class SlicePart(Enum):
    """One of the two values that a slice is passed as."""

    POINTER = auto()
    LENGTH = auto()


@dataclass(frozen=True, slots=True)
class Argument:
    site: Site
    value: Value
    wrapper: SliceWrapper | None = None
    type: str | SlicePart | None = None
    """Its primitive type, where the source states it. Or that it is a buffer's address, or a `len()`."""


class LaunchStyle(Enum):
    MACRO = auto()  # cuda_launch! or cuda_launch_async!
    METHOD = auto()  # a method that #[cuda_module] has written
    BY_NAME = auto()  # the kernel is looked up by a string, and gets bare values
    PREPARE = auto()  # `prepare_k(config)`, which checks the geometry and launches nothing
    PREPARED = auto()  # the launch that follows one


RustText = tuple[tuple[str, Site | None], ...]
"""Rust, in pieces that each know where they were written."""


@dataclass(frozen=True, slots=True)
class Instance:
    """What fixes the generic arguments of a launch, as Rust that needs no host API."""

    generics: tuple[str, ...]
    """`_` for one that rustc has to infer from the typed arguments."""
    statements: RustText
    """They declare the local names in the rest. `__any()` stands for a value of any type."""
    typed_arguments: tuple[tuple[int, RustText], ...]
    """For some parameters, by position: an expression of the right type, such as a closure."""


@dataclass(frozen=True, eq=False, slots=True)
class Launch:
    kernel: str
    """The kernel's key."""
    site: Site
    """The kernel's name at the launch."""
    style: LaunchStyle
    config: LaunchConfig
    arguments: tuple[Argument, ...] | None
    """None where they cannot be told apart."""
    result: LaunchResult
    arguments_site: Site | None = None
    generics: tuple[Value, ...] = ()
    cluster: Value | None = None
    """A launch macro's `cluster_dim`."""
    cooperative: Value | None = None
    instance: Instance | None = None
    raw_arguments: tuple[Argument, ...] = ()
    """What a launch by name passes, where a slice is two."""
    path: HostPath = field(default_factory=HostPath)


@dataclass(frozen=True, slots=True)
class AliasedParameters:
    first: Buffer
    second: Buffer
    first_site: Site
    """Of the argument."""
    second_site: Site
    is_same_range: bool


def _is_address(argument: Term) -> bool:
    """Whether equal terms of this kind are surely one address. A constant is null, and a path may make a new one."""
    if argument.value is not None or reads_memory(argument):  # arithmetic on a buffer's address forgets the buffer
        return False
    return argument.op is not Op.OPAQUE or bool(argument.inputs)


# The whole


class TraceFailure(StrEnum):
    """Why a function could not be traced at all. Each value can follow "because"."""

    SYNTAX_ERROR = "it has a syntax error"
    TOO_DEEP = "an expression is too long to follow"
    TOO_LARGE = "it took longer than one function may; use a loop, or split it"
    INTERNAL_ERROR = "of an internal error in oxide-lsp"


@dataclass(eq=False, slots=True)
class Trace:
    contract: Contract = Contract()
    parameters: list[Value] = field(default_factory=list)
    generics: list[Term | None] = field(default_factory=list)
    """The symbol of each const generic, and None for each type."""
    buffers: list[Buffer] = field(default_factory=list)
    """Those of the parameters."""
    failure: TraceFailure | None = None

    # Of a kernel
    accesses: list[MemoryAccess] = field(default_factory=list)
    index_calls: list[IndexCall] = field(default_factory=list)
    api_calls: list[ApiCall] = field(default_factory=list)
    products: list[WrittenOperation] = field(default_factory=list)
    requirements: list[Term] = field(default_factory=list)
    """What every thread must meet, or the kernel traps. Of a host function, what it asserts."""
    origins: dict[Term, Site] = field(default_factory=dict)
    """Where each id and each load was first read."""
    reads_lane: bool = False
    has_unknown_effects: bool = False
    """It calls code that was not followed, which may read ids, write memory or synchronise."""
    observed: dict[Site, Value] | None = None
    """The value of each name in it, once something has asked."""

    # Of a host function
    launches: list[Launch] = field(default_factory=list)
    quotients: list[WrittenOperation] = field(default_factory=list)
    followed: set[str | Site] = field(default_factory=set)
    """The keys of the functions whose calls were followed, and the sites of such closures."""
    unfollowed_words: set[str] = field(default_factory=set)
    """The names of the methods, functions and kernels in the calls that were not followed."""

    # What it was made from, to tell when an edit has outdated it
    bodies: dict[str, bytes] = field(default_factory=dict)
    """The text of the function, and of each that it calls, by key."""
    name_digests: dict[str, int] = field(default_factory=dict)
    """The digest of each name that was looked up."""
    launchers: frozenset[str] = frozenset()
    """The keys of the called functions that were followed because they lead to a launch."""
    skipped_words: set[str] = field(default_factory=set)
    """The words in the host loops that were skipped because they cannot lead to a launch."""

    def pair_with_arguments(self, launch: Launch) -> list[tuple[Value, Argument]]:
        """Each parameter of a kernel with its argument at a launch. Empty if their numbers differ."""
        arguments = launch.arguments or ()
        if len(arguments) != len(self.parameters):
            return []
        return list(zip(self.parameters, arguments, strict=True))

    def aliased_parameters(self, launch: Launch) -> Iterator[AliasedParameters]:
        """Each two pointers of a kernel that a launch points into one buffer."""
        pairs = self.pair_with_arguments(launch)
        pointers = [(parameter.buffer, argument) for parameter, argument in pairs if isinstance(parameter, Pointer)]
        for (first, first_argument), (second, second_argument) in itertools.combinations(pointers, 2):
            left, right = first_argument.value, second_argument.value
            if isinstance(left, Pointer) and isinstance(right, Pointer):
                is_one_buffer = left.buffer is right.buffer
                is_same_range = left.offset is right.offset and left.length is right.length
            else:
                is_one_buffer = left is right and isinstance(left, Term) and _is_address(left)
                is_same_range = True
            if is_one_buffer:
                yield AliasedParameters(first, second, first_argument.site, second_argument.site, is_same_range)

    def calls_meaning(self, *meanings: Meaning) -> list[ApiCall]:
        return [call for call in self.api_calls if call.meaning in meanings]
