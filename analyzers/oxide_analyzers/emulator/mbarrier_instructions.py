"""Run the instructions that act on mbarriers, and tell those of the copies that complete."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from oxide_analyzers.emulator import clusters
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.events import (
    ExecutionStep,
    MbarrierEvent,
    MbarrierShare,
    MbarrierWaitEvent,
    RegionAccess,
    TransferEvent,
    notify,
)
from oxide_analyzers.emulator.findings import BufferLocation
from oxide_analyzers.emulator.mbarriers import Mbarrier
from oxide_analyzers.emulator.memory import Positions
from oxide_analyzers.emulator.thread_groups import grouped
from oxide_analyzers.ptx import async_effects, effects
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import MemoryOperand

MAX_BYTES = 2**20
"""An mbarrier counts fewer."""

_Change = Callable[[Mbarrier, int], None]
_CHANGES: dict[str, _Change] = {
    "arrive": Mbarrier.arrive,
    "arrive.noComplete": Mbarrier.arrive,
    "arrive.expect_tx": lambda mbarrier, byte_count: mbarrier.arrive(1, byte_count),
    "arrive_drop": Mbarrier.drop,
    "arrive_drop.noComplete": Mbarrier.drop,
    "arrive_drop.expect_tx": lambda mbarrier, byte_count: mbarrier.drop(1, byte_count),
    "expect_tx": lambda mbarrier, byte_count: mbarrier.arrive(0, byte_count),
    "complete_tx": Mbarrier.receive,
}
"""What each action does with a thread's operand."""


def shares(device: EmulatedDevice, step: ExecutionStep, addresses: Array) -> list[MbarrierShare]:
    """The mbarrier at each of the lanes' addresses. Those whose address is in no memory are left out."""
    geometry = step.batch.geometry
    shares = []
    for place, positions in grouped(clusters.places(geometry, step.lanes, addresses)):
        if place not in device.loader.mbarriers.by_place:
            first = positions[:1]
            address = int(addresses[first[0]])
            region = device.loader.address_space.region_at(address)
            if region is None:
                continue
            block = int(clusters.owners(geometry, step.lanes[first], addresses[first])[0])
            device.loader.mbarriers.by_place[place] = Mbarrier(
                BufferLocation.of(region, address - region.generic_address), block
            )
        shares.append(MbarrierShare(device.loader.mbarriers.by_place[place], positions))
    return shares


def operate(device: EmulatedDevice, step: ExecutionStep, effect: effects.MbarrierOperation) -> None:
    if not effect.access.writes:
        _wait(device, step, effect)
    elif effect.action in ("init", "inval"):
        _initialize(device, step, effect)
    elif effect.action in _CHANGES:
        addresses = step.addresses_of(effect.access)
        phases = _change(device, step, effect.access, addresses, _CHANGES[effect.action], _operands(step, default=1))
        for result in effect.results:
            step.frame.write(result, step.lanes, phases)
    else:
        raise CannotEmulateError(f"the emulator does not know the instruction `{step.instruction.mnemonic}`")


def arrive_after_copies(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.AsyncCopyArrival) -> None:
    counts = np.full(len(step.lanes), int(effect.is_counted))
    _change(device, step, effect.access, step.addresses_of(effect.access), Mbarrier.arrive, counts)


@contextmanager
def transfer(
    device: EmulatedDevice, step: ExecutionStep, access: MemoryOperand, addresses: Array, sizes: Array
) -> Iterator[None]:
    """Surrounds the accesses of copies that then tell these mbarriers of their bytes."""
    if device.listeners.transfer:
        event = TransferEvent(step.instruction, step.frame, step.lanes, shares(device, step, addresses))
        notify(device.listeners.transfer, event)
    yield
    _change(device, step, access, addresses, Mbarrier.receive, sizes)


def would_pass(device: EmulatedDevice, step: ExecutionStep) -> Array:
    """For each lane at a wait, whether its phase has completed. One with an illegal address goes on, to its fault."""
    phases = _operands(step, default=0)
    passes = np.ones(len(step.lanes), bool)
    for mbarrier, positions in shares(device, step, step.addresses_of(step.instruction.effect.accesses[0])):
        passes[positions] = mbarrier.has_completed(phases[positions])
    return passes


def _operands(step: ExecutionStep, default: int) -> Array:
    """Each lane's count or phase. What an arrival returns is the number of its phase."""
    sources = step.instruction.effect.sources
    if not sources:
        return np.full(len(step.lanes), default)
    return step.frame.read_each(sources[0], DataType.U32, step.lanes).astype(np.int64)


def _wait(device: EmulatedDevice, step: ExecutionStep, effect: effects.MbarrierOperation) -> None:
    device.memory.load(step, effect.access)
    passes = would_pass(device, step)
    if device.listeners.barrier and passes.any():
        passed = ExecutionStep(step.instruction, step.frame, step.lanes[passes])
        addresses = passed.addresses_of(effect.access)
        event = MbarrierWaitEvent(
            step.instruction, step.frame, passed.lanes, addresses, shares(device, passed, addresses)
        )
        notify(device.listeners.barrier, event)
    step.frame.write(effect.results[0], step.lanes, passes)


def _initialize(device: EmulatedDevice, step: ExecutionStep, effect: effects.MbarrierOperation) -> None:
    counts = _operands(step, default=0)
    device.memory.store(step, effect.access, [counts.astype(np.uint64)])
    addresses = step.addresses_of(effect.access)
    places = clusters.places(step.batch.geometry, step.lanes, addresses)
    for old, positions in shares(device, step, addresses):
        last = positions[-1]
        device.loader.mbarriers.by_place[int(places[last])] = Mbarrier(old.location, old.block, int(counts[last]))
    device.loader.mbarriers.changes += 1


def _change(
    device: EmulatedDevice,
    step: ExecutionStep,
    access: MemoryOperand,
    addresses: Array,
    change: _Change,
    operands: Array,
) -> Array:
    """Applies each lane's change in turn, and returns the phase that each found."""

    def leave_as_it_is(part: RegionAccess, memory: Array, positions: Positions) -> Array:
        return np.asarray(memory[part.indices])

    device.memory.update(step, access, leave_as_it_is, addresses)
    phases = np.zeros(len(step.lanes), np.int64)
    changed = shares(device, step, addresses)
    for mbarrier, positions in changed:
        total = int(operands[positions].sum())
        if (
            change is Mbarrier.arrive
            and operands[positions[-1]]
            and mbarrier.arrivals + total <= mbarrier.expected_arrivals
        ):
            phases[positions] = mbarrier.phase  # only the last can complete it
            mbarrier.arrive(total)
            continue
        for position in positions.tolist():
            phases[position] = mbarrier.phase
            change(mbarrier, int(operands[position]))
    device.loader.mbarriers.changes += 1
    notify(device.listeners.mbarrier, MbarrierEvent(step.instruction, step.frame, step.lanes, changed, phases))
    return phases
