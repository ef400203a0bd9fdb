"""The kinds of thing that an instruction does. `instruction_table` says which instruction does which."""

from dataclasses import dataclass
from enum import StrEnum, auto

from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.formulas import Formula
from oxide_analyzers.ptx.modifiers import MemoryOrder, StateSpace, ThreadScope
from oxide_analyzers.ptx.operands import Address, Operand


@dataclass(frozen=True, kw_only=True)
class MemoryOperand:
    """The memory that an instruction reads or writes in each thread."""

    address: Address
    space: StateSpace | None
    """None for a generic address."""
    type: DataType
    count: int = 1
    """Of consecutive elements of that type."""
    reads: bool = False
    writes: bool = False
    order: MemoryOrder = MemoryOrder.WEAK
    scope: ThreadScope | None = None
    is_async: bool = False
    """Whether it happens at some time between the instruction and the wait that covers it."""

    @property
    def size(self) -> int:
        """In bytes."""
        return self.count * self.type.size

    @property
    def is_strong(self) -> bool:
        """Whether it is volatile or atomic, and so meant for memory that other threads use at the same time."""
        return self.order is not MemoryOrder.WEAK

    @property
    def is_atomic(self) -> bool:
        return self.order not in (MemoryOrder.WEAK, MemoryOrder.VOLATILE)


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What every instruction has. Code that needs only these three fields works for all of them."""

    results: tuple[Operand, ...] = ()
    """The operands that it writes."""
    sources: tuple[Operand, ...] = ()
    """The operands that it reads, apart from the addresses of its accesses."""
    accesses: tuple[MemoryOperand, ...] = ()


# Arithmetic


@dataclass(frozen=True, kw_only=True)
class Arithmetic(Effect):
    """Sets its one result to a function of its sources."""

    formula: Formula


@dataclass(frozen=True, kw_only=True)
class CarryArithmetic(Effect):
    """One word of a sum that is wider than a register. With three sources, the first two are multiplied."""

    type: DataType
    subtracts: bool
    takes_high_half: bool
    reads_carry: bool
    writes_carry: bool


@dataclass(frozen=True, kw_only=True)
class AddressConversion(Effect):
    """`cvta`: between an address in a state space and the generic one."""

    space: StateSpace
    type: DataType
    to_generic: bool


@dataclass(frozen=True, kw_only=True)
class OpaqueResults(Effect):
    """Sets its results to values that the table does not give, and does nothing else."""

    is_pure: bool
    """Whether they depend on its sources alone, and not on other lanes or on hidden state."""


@dataclass(frozen=True, kw_only=True)
class SpaceTest(OpaqueResults):
    """`isspacep`: whether a generic address lies in a state space."""

    space: StateSpace


class TimerRead(OpaqueResults):
    """A `mov` from `%globaltimer`. Libraries read it to back off while they wait."""


# Memory


@dataclass(frozen=True, kw_only=True)
class SingleAccess(Effect):
    @property
    def access(self) -> MemoryOperand:
        return self.accesses[0]


class MemoryLoad(SingleAccess):
    """It has a result for each element."""


class MemoryStore(SingleAccess):
    """It has a source for each element."""


@dataclass(frozen=True, kw_only=True)
class AtomicUpdate(SingleAccess):
    """Combines a value in memory with its sources. The result of `atom` is the old value, and `red` has none."""

    operator: str
    """A key of `atomic_arithmetic.OPERATORS`."""


@dataclass(frozen=True, kw_only=True)
class AsyncCopy(Effect):
    """`cp.async`: starts a copy from global to shared memory. Its accesses are the read and then the write."""

    source_size: Operand | None = None
    """How many bytes are read, if not all. The rest of the destination is filled with zeros."""
    ignores_source: Operand | None = None
    """A predicate. Where it is true, nothing is read and the destination is all zeros."""


@dataclass(frozen=True, kw_only=True)
class AsyncCopyGroup(Effect):
    """Closes a group of asynchronous copies, or waits for groups."""

    action: str
    """`commit_group`, `wait_group` or `wait_all`."""
    pending: int | None
    """How many of the latest groups may stay in flight. None if it does not wait."""


# Synchronisation


@dataclass(frozen=True, kw_only=True)
class Fence(Effect):
    """Orders the thread's accesses before it against those after it, and waits for no other thread."""

    order: MemoryOrder
    scope: ThreadScope | None
    orders_async_proxy: bool = False
    """Whether it shows ordinary writes of shared memory to the bulk copies and the `wgmma` after it."""


@dataclass(frozen=True, kw_only=True)
class BlockBarrier(Effect):
    """`bar` and `barrier`. The threads that it holds see each other's earlier accesses afterwards."""

    id: Operand
    thread_count: Operand | None
    """None if the whole block takes part."""
    waits: bool
    reduction: str | None
    """`and`, `or` or `popc`, if its result combines a predicate of each thread."""


@dataclass(frozen=True, kw_only=True)
class ClusterBarrier(Effect):
    """One half of the barrier of a cluster: the arrival, or the wait."""

    waits: bool
    order: MemoryOrder


@dataclass(frozen=True, kw_only=True)
class MbarrierOperation(SingleAccess):
    """Acts on a barrier object in shared memory. Its source, if it has one, is a count or a phase."""

    action: str
    """Such as `init`, `try_wait` or `arrive.expect_tx`."""


@dataclass(frozen=True, kw_only=True)
class WarpSync(Effect):
    """Waits for the lanes of the warp that are in its mask."""

    @property
    def mask(self) -> Operand:
        return self.sources[-1]

    @property
    def qualifiers(self) -> tuple[str, ...]:
        """It meets any operation that has the same ones and the same mask, wherever that stands."""
        return ()


class WarpBarrier(WarpSync):
    """`bar.warp.sync`, which also orders those lanes' accesses."""


class CollectiveKind(StrEnum):
    SHUFFLE = "shfl"
    VOTE = auto()
    MATCH = auto()
    REDUCE = "redux"


@dataclass(frozen=True, kw_only=True)
class WarpCollective(WarpSync):
    """The lanes exchange values, which orders none of their accesses. A second result is a predicate."""

    kind: CollectiveKind
    mode: str
    """Such as `down`, `ballot` or `add`."""
    type: DataType

    @property
    def qualifiers(self) -> tuple[str, ...]:
        return self.kind, self.mode, self.type


@dataclass(frozen=True, kw_only=True)
class WarpElection(WarpSync, OpaqueResults):
    """`elect`. Its results are the leader's lane id, and whether the thread is that one."""

    @property
    def qualifiers(self) -> tuple[str, ...]:
        return ("elect",)


class ActiveMask(Effect):
    """Its result has a bit for each lane that runs it together."""


# Control flow


class ControlTransfer(Effect):
    """The threads that run it do not go on to the next instruction."""


@dataclass(frozen=True, kw_only=True)
class DirectBranch(ControlTransfer):
    label: str


@dataclass(frozen=True, kw_only=True)
class IndirectBranch(ControlTransfer):
    """Its source is an index into one of the function's branch tables."""

    table: str


class FunctionReturn(ControlTransfer):
    """In a kernel's own body, it ends the thread."""


class ThreadExit(ControlTransfer):
    """Ends the thread."""


class Trap(ControlTransfer):
    """Ends the whole launch with an error."""


@dataclass(frozen=True, kw_only=True)
class FunctionCall(Effect):
    """Its results and its arguments are `.param` variables."""

    @property
    def callee(self) -> Operand:
        """A function's symbol, or a register with its address."""
        return self.sources[0]

    @property
    def arguments(self) -> tuple[Operand, ...]:
        return self.sources[1:]


# The rest


class NoEffect(Effect):
    """It changes only how fast the kernel runs."""


@dataclass(frozen=True, kw_only=True)
class UnknownEffect(Effect):
    """The table does not describe it. All its operands count as sources, and it may do anything to them."""

    may_write_global: bool = True
