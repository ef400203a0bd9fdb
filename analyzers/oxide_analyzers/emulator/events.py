"""What the emulator tells its observers. Every array has an item for each lane of its event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator.address_space import MemoryRegion
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.syntax import Instruction

_Event = TypeVar("_Event")


@dataclass(slots=True)
class ExecutionStep:
    """One instruction, run by some threads together."""

    instruction: Instruction
    frame: CallFrame
    """The call that they are in, with their registers."""
    lanes: Array
    """Of the batch, in rising order. These arrays never change, so an observer may keep one.

    A bulk access repeats a lane for each of its pieces."""

    @property
    def batch(self) -> Batch:
        return self.frame.batch

    @property
    def site(self) -> Instruction:
        """The instruction as a finding should have it."""
        return self.frame.site_of(self.instruction)

    @property
    def thread_numbers(self) -> Array:
        """Of the lanes, counted through the whole grid."""
        return self.lanes + self.frame.batch.first_thread

    def addresses_of(self, access: MemoryOperand) -> Array:
        """The generic address of an access, for each lane."""
        return np.broadcast_to(self.frame.generic_address(access, self.lanes), self.lanes.shape)

    def thread(self, lane: int) -> Thread:
        return self.frame.batch.thread(lane)


@dataclass(slots=True)
class LineEvent(ExecutionStep):
    """The lanes have come to an instruction, and it has not run yet."""

    active_lanes: Array
    """Those whose guard is true."""


@dataclass(slots=True)
class BranchEvent(ExecutionStep):
    targets: Array
    """The index, in its function, of the instruction that each lane goes to. It differs where they diverge."""


@dataclass(slots=True)
class RegionAccess:
    """The part of an access that is to one region. Each element of a vector is a part of its own."""

    region: MemoryRegion
    lanes: Array
    offsets: Array
    """In bytes, from the start of the copy of the region that each lane sees."""
    size: int
    """In bytes."""
    indices: Array
    """Where in the region's data, in units of `size`. Unlike an offset, this tells the copies apart."""


@dataclass(slots=True)
class RegionWrite(RegionAccess):
    old_values: Array
    stored_values: Array
    final_values: Array
    """What is there afterwards. It is not what a lane stored if another lane stored to the same address."""


@dataclass(slots=True)
class AccessEvent(ExecutionStep):
    """The lanes have read or written memory."""

    operand: MemoryOperand
    addresses: Array
    """Generic ones, of the first element."""
    in_bounds: list[RegionAccess]
    """Each is a `RegionWrite` if the operand writes."""
    out_of_bounds: list[RegionAccess]
    """These stores were dropped, and these loads gave zero."""


@dataclass(slots=True)
class BarrierEvent(ExecutionStep):
    """The lanes get past a block's barrier, a warp operation, or a wait on an mbarrier."""


@dataclass(slots=True)
class BlockBarrierEvent(BarrierEvent):
    """Each other thread of their blocks has exited, or is released at the same time from another barrier."""

    has_exited: Array
    """Unlike other arrays, for every lane of the batch."""


@dataclass(slots=True)
class WarpSyncEvent(BarrierEvent):
    """Their partners may be at other instructions, each of which has an event of its own."""

    masks: Array
    missing: Array
    """The bits of each mask whose lanes can never come. The emulator goes on without them."""
    exited: Array
    """The bits of each mask whose lanes have exited, or do not exist."""
    is_alone: bool
    """Whether no thread waits at another instruction with the same qualifiers."""


@dataclass(slots=True)
class SplitBarrierEvent(BarrierEvent):
    """An arrival at a named barrier or at a cluster's, or the passing of one.

    Those that pass have met all that arrived at the same number, since it was last passed.
    """

    barriers: Array


class MbarrierShare(NamedTuple):
    """The lanes of an event that use one mbarrier."""

    mbarrier: Mbarrier
    positions: Array
    """Among the event's lanes."""


@dataclass(slots=True)
class MbarrierWaitEvent(BarrierEvent):
    addresses: Array
    """Generic ones, of the mbarriers."""
    shares: list[MbarrierShare]


@dataclass(slots=True)
class MbarrierEvent(ExecutionStep):
    """The lanes have arrived at mbarriers, or have told them of bytes."""

    shares: list[MbarrierShare]
    phases: Array
    """That each lane found its mbarrier in."""


@dataclass(slots=True)
class TransferEvent(ExecutionStep):
    """The lanes start copies that belong to the current phases of these mbarriers. Their accesses follow."""

    shares: list[MbarrierShare]


@dataclass(slots=True)
class ExitEvent:
    batch: Batch
    lanes: Array
    has_exited: Array
    """For every lane of the batch, these included."""


class Observer:
    """Watches an emulation. Override what you need: an event that nobody listens to is never built."""

    def on_batch(self, batch: Batch) -> None:
        """New blocks start. The shared and local memory of those before is gone."""

    def on_line(self, event: LineEvent) -> None:
        """Before every instruction."""

    def on_branch(self, event: BranchEvent) -> None:
        """At every branch, whether it is taken or not."""

    def on_access(self, event: AccessEvent) -> None:
        """After every load, store and atomic update, in any state space."""

    def on_arrival(self, event: ExecutionStep) -> None:
        """When threads come to a barrier or a warp operation, before they wait."""

    def on_barrier(self, event: BarrierEvent) -> None:
        """When threads have waited for others, and go on."""

    def on_fence(self, event: ExecutionStep) -> None:
        """At every `fence` and `membar`."""

    def on_group(self, event: ExecutionStep) -> None:
        """When threads commit a group of asynchronous operations, or wait for groups."""

    def on_whole_warp(self, event: ExecutionStep) -> None:
        """After a matrix instruction, which whole warps have run together."""

    def on_transfer(self, event: TransferEvent) -> None:
        """Before the accesses of a copy that completes on an mbarrier."""

    def on_mbarrier(self, event: MbarrierEvent) -> None:
        """After every change to an mbarrier but its initialisation."""

    def on_exit(self, event: ExitEvent) -> None:
        """When threads end."""


class EventListeners:
    """For each kind of event, the methods of the observers that override it."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        def overriding(default: Callable[..., None]) -> list[Any]:
            methods = (getattr(observer, default.__name__) for observer in observers)
            return [method for method in methods if method.__func__ is not default]

        self.batch: list[Callable[[Batch], None]] = overriding(Observer.on_batch)
        self.line: list[Callable[[LineEvent], None]] = overriding(Observer.on_line)
        self.branch: list[Callable[[BranchEvent], None]] = overriding(Observer.on_branch)
        self.access: list[Callable[[AccessEvent], None]] = overriding(Observer.on_access)
        self.arrival: list[Callable[[ExecutionStep], None]] = overriding(Observer.on_arrival)
        self.barrier: list[Callable[[BarrierEvent], None]] = overriding(Observer.on_barrier)
        self.fence: list[Callable[[ExecutionStep], None]] = overriding(Observer.on_fence)
        self.group: list[Callable[[ExecutionStep], None]] = overriding(Observer.on_group)
        self.whole_warp: list[Callable[[ExecutionStep], None]] = overriding(Observer.on_whole_warp)
        self.transfer: list[Callable[[TransferEvent], None]] = overriding(Observer.on_transfer)
        self.mbarrier: list[Callable[[MbarrierEvent], None]] = overriding(Observer.on_mbarrier)
        self.exit: list[Callable[[ExitEvent], None]] = overriding(Observer.on_exit)

    def change_to(self, observers: Sequence[Observer]) -> None:
        """In place, since parts of the emulator hold these lists."""
        for kind, methods in vars(EventListeners(observers)).items():
            getattr(self, kind)[:] = methods


def notify(listeners: Sequence[Callable[[_Event], None]], event: _Event) -> None:
    for listener in listeners:
        listener(event)
