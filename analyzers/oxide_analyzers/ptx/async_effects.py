"""The effects of tensor cores, asynchronous copies and clusters. `matrix_rows` and `copy_rows` assign them."""

from dataclasses import dataclass
from enum import StrEnum, auto

from oxide_analyzers.ptx.architecture import WARP
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import AsyncCopyGroup, Effect, MemoryOperand, OpaqueResults, SingleAccess
from oxide_analyzers.ptx.fragments import TILE_ROWS, WARPGROUP, ElementType, FragmentLayout, ProductForm
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Operand

# Matrices


class WarpWide(Effect):
    """All the lanes of a warp run this one instruction together. That orders none of their accesses."""

    @property
    def width(self) -> int:
        """How many threads run it together."""
        return WARP


@dataclass(frozen=True, kw_only=True)
class MatrixProduct(WarpWide, OpaqueResults):
    """`mma`. It has a result for each register of D, and touches no memory."""

    form: ProductForm
    a: tuple[Operand, ...]
    b: tuple[Operand, ...]
    c: tuple[Operand, ...]
    metadata: Operand | None = None
    """Of a sparse A: where in their rows its elements are."""
    selector: int = 0
    """Which lanes of each four give the metadata."""


@dataclass(frozen=True, kw_only=True)
class MatrixTranspose(WarpWide, OpaqueResults):
    """`movmatrix`."""


@dataclass(frozen=True, kw_only=True)
class MatrixAccess(WarpWide, SingleAccess):
    """Moves 8 x 8 matrices. Its access is one row of 16 bytes, and only the first `row_count` lanes make it."""

    matrix_count: int
    is_transposed: bool

    @property
    def row_count(self) -> int:
        return TILE_ROWS * self.matrix_count


class MatrixLoad(MatrixAccess):
    """`ldmatrix`. It has a result for each matrix."""


class MatrixStore(MatrixAccess):
    """`stmatrix`. It has a source for each matrix."""


@dataclass(frozen=True, kw_only=True)
class FragmentAccess(WarpWide, SingleAccess):
    """`wmma.load` and `wmma.store`. Its access gives only where the matrix starts, and what one piece of it is."""

    registers: tuple[Operand, ...]
    """A load may have more than its layout needs, and then repeats itself in them."""
    element: ElementType
    layout: FragmentLayout
    """Of the matrix as it lies in memory, row by row."""
    stride: Operand
    """From one of those rows to the next, in elements."""


@dataclass(frozen=True, kw_only=True)
class WarpgroupProduct(WarpWide):
    """`wgmma.mma_async`: starts to add A x B to its results. It reads shared memory, at the addresses that its
    descriptors give, so `accesses` cannot list that."""

    form: ProductForm
    a: tuple[Operand, ...]
    """Its registers. There are none if A has a descriptor."""
    a_descriptor: Operand | None
    b_descriptor: Operand
    accumulates: Operand
    """A predicate. Where it is false, the results start from zero."""
    is_negated: bool = False
    transposes_a: bool = False
    transposes_b: bool = False

    @property
    def width(self) -> int:
        return WARPGROUP


class WarpgroupFence(Effect):
    """`wgmma.fence`: orders the thread's use of registers before the `wgmma` that follows."""


# Bulk copies


@dataclass(frozen=True, kw_only=True)
class BulkCopy(Effect):
    """`cp.async.bulk`: one thread starts a copy of many bytes, in the async proxy.

    Its accesses are the read, the write, and then the mbarrier if it has one. The first two give only where the
    bytes start. For a tensor, the address of the global side is that of the tensor map, with the coordinates.
    """

    size: Operand | None
    """In bytes. None for a tensor, whose map gives the box."""
    coordinates: tuple[Operand, ...] = ()
    """Of the box's first element, with the innermost dimension first."""
    block_mask: Operand | None = None
    """For a multicast: a bit for each block of the cluster that gets the bytes, and the signal."""
    operator: str | None = None
    """For `cp.reduce`: the key of `atomic_arithmetic.OPERATORS` that combines the bytes with those there."""

    @property
    def source(self) -> MemoryOperand:
        return self.accesses[0]

    @property
    def destination(self) -> MemoryOperand:
        return self.accesses[1]

    @property
    def mbarrier(self) -> MemoryOperand | None:
        """It is told of the bytes when they have arrived. Without one, the copy joins a bulk group."""
        return self.accesses[2] if len(self.accesses) > 2 else None

    @property
    def writes_global(self) -> bool:
        return self.destination.space is StateSpace.GLOBAL


@dataclass(frozen=True, kw_only=True)
class AsyncStore(Effect):
    """`st.async`: a source for each element. Its accesses are the write, and the mbarrier that is told of it."""

    operator: str | None = None
    """For `red.async`: the key of `atomic_arithmetic.OPERATORS` that combines the source with what is there."""


@dataclass(frozen=True, kw_only=True)
class AsyncCopyArrival(SingleAccess):
    """`cp.async.mbarrier.arrive`: arrives at an mbarrier once the thread's earlier `cp.async` are done."""

    is_counted: bool
    """With `.noinc` it is one of the arrivals that the phase expects. Otherwise it adds one to those first."""


# Groups


class GroupKind(StrEnum):
    """A thread has a queue of groups for each kind of operation, and they complete in their order."""

    COPY = auto()
    BULK = auto()
    WGMMA = auto()


@dataclass(frozen=True, kw_only=True)
class AsyncGroup(Effect):
    """Closes a group of bulk copies or of `wgmma`, or waits for groups."""

    kind: GroupKind
    commits: bool
    pending: int | None
    """How many of the latest groups may stay in flight. None if it does not wait."""
    only_reads: bool = False
    """Whether it waits only until the sources have been read."""


def group_action(effect: Effect) -> AsyncGroup | None:
    """What an instruction does to groups of any kind, those of `cp.async` too."""
    if isinstance(effect, AsyncCopyGroup):
        return AsyncGroup(kind=GroupKind.COPY, commits=effect.action != "wait_group", pending=effect.pending)
    return effect if isinstance(effect, AsyncGroup) else None


# Clusters


@dataclass(frozen=True, kw_only=True)
class ClusterAddress(Effect):
    """`mapa`: its sources are an address in shared memory and a block's rank. It gives that place in that block."""

    type: DataType


@dataclass(frozen=True, kw_only=True)
class ClusterRank(Effect):
    """`getctarank`: the rank of the block that an address in shared memory is in."""

    type: DataType
