"""Run the instructions that neither move threads nor make them wait. `EXECUTORS` has a function for each effect."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oxide_analyzers.emulator import atomics, clusters, copies, mbarrier_instructions, tensor_cores, warps
from oxide_analyzers.emulator.address_space import WINDOWS
from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.events import ExecutionStep, RegionAccess, notify
from oxide_analyzers.emulator.memory import Positions
from oxide_analyzers.ptx import async_effects, effects, integer_arithmetic
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Register

_CARRY_FLAG = Register("carry flag", DataType.PRED, "CC.CF")
_TIMER_STEP_NANOSECONDS = 1000


def execute(device: EmulatedDevice, step: ExecutionStep) -> None:
    effect = step.instruction.effect
    executor = EXECUTORS.get(type(effect))
    if executor is None or not all(map(_is_supported, effect.accesses)):
        raise _unknown(step)
    executor(device, step, effect)
    if device.listeners.whole_warp and isinstance(effect, async_effects.WarpWide):
        notify(device.listeners.whole_warp, step)


def _is_supported(access: effects.MemoryOperand) -> bool:
    return access.type.has_dtype and (access.space is None or access.space in WINDOWS)


def _unknown(step: ExecutionStep) -> CannotEmulateError:
    return CannotEmulateError(f"the emulator does not know the instruction `{step.instruction.mnemonic}`")


def _write_results(step: ExecutionStep, *results: Array) -> None:
    """The instruction may have fewer results than are given, as `red` has none."""
    for operand, values in zip(step.instruction.effect.results, results, strict=False):
        step.frame.write(operand, step.lanes, values)


def _arithmetic(device: EmulatedDevice, step: ExecutionStep, effect: effects.Arithmetic) -> None:
    typed_sources = zip(effect.sources, effect.formula.source_types, strict=True)
    sources = [step.frame.read(operand, datatype, step.lanes) for operand, datatype in typed_sources]
    step.frame.write(effect.results[0], step.lanes, effect.formula.compute(*sources))


def _carry_arithmetic(device: EmulatedDevice, step: ExecutionStep, effect: effects.CarryArithmetic) -> None:
    """A subtraction adds the complement and one, so it sets the carry flag where it does not borrow."""
    frame, lanes = step.frame, step.lanes
    unsigned = DataType(f"u{effect.type.bits}")
    *factors, addend = (frame.read(source, effect.type, lanes) for source in effect.sources)
    first = factors[0]
    if len(factors) == 2:
        first = integer_arithmetic.high_half(*factors) if effect.takes_high_half else factors[0] * factors[1]
    first = first.view(unsigned.dtype)
    second = (~addend if effect.subtracts else addend).view(unsigned.dtype)
    carry = (
        frame.read(_CARRY_FLAG, unsigned, lanes) if effect.reads_carry else np.array([effect.subtracts], first.dtype)
    )
    partial_sum = first + second
    total = partial_sum + carry
    overflows = (partial_sum < first) | (total < carry)
    _write_results(step, total)
    if effect.writes_carry:
        frame.write(_CARRY_FLAG, lanes, overflows)


def _convert_address(device: EmulatedDevice, step: ExecutionStep, effect: effects.AddressConversion) -> None:
    if effect.space not in WINDOWS:
        raise _unknown(step)
    window = np.uint64(WINDOWS[effect.space])
    addresses = step.frame.read(effect.sources[0], DataType.U64, step.lanes)
    _write_results(step, addresses + window if effect.to_generic else addresses - window)


def _test_space(device: EmulatedDevice, step: ExecutionStep, effect: effects.SpaceTest) -> None:
    addresses = step.frame.read_each(effect.sources[0], DataType.U64, step.lanes)
    if effect.space is StateSpace.GLOBAL:
        _write_results(step, addresses < np.uint64(WINDOWS[StateSpace.CONST]))
        return
    is_inside = addresses - np.uint64(WINDOWS[effect.space]) < 2**32
    if effect.space is StateSpace.SHARED:
        geometry = step.batch.geometry
        is_inside &= clusters.owners(geometry, step.lanes, addresses) == geometry.block_of(step.lanes)
    _write_results(step, is_inside)


def _load(device: EmulatedDevice, step: ExecutionStep, effect: effects.MemoryLoad) -> None:
    _write_results(step, *device.memory.load(step, effect.access))


def _store(device: EmulatedDevice, step: ExecutionStep, effect: effects.MemoryStore) -> None:
    access = effect.access
    elements = [step.frame.read(source, access.type, step.lanes) for source in effect.sources[: access.count]]
    device.memory.store(step, access, elements)


def _atomic_update(device: EmulatedDevice, step: ExecutionStep, effect: effects.AtomicUpdate) -> None:
    access = effect.access
    if access.count > 1:
        raise _unknown(step)
    count = 2 if effect.operator == "cas" else 1
    operands = [step.frame.read_each(source, access.type, step.lanes) for source in effect.sources[:count]]

    def update(part: RegionAccess, memory: Array, positions: Positions) -> Array:
        part_operands = [operand[positions] for operand in operands]
        is_global = part.region.space is not StateSpace.SHARED
        return atomics.apply(effect.operator, access.type, memory, part.indices, part_operands, is_global)

    _write_results(step, device.memory.update(step, access, update))


def _map_to_block(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.ClusterAddress) -> None:
    """A rank that the cluster lacks gives an address that is in no memory."""
    addresses = step.frame.read(effect.sources[0], DataType.U64, step.lanes)
    ranks = step.frame.read(effect.sources[1], DataType.U32, step.lanes)
    if step.batch.geometry.blocks_per_cluster == 1 and ranks.any():
        raise CannotEmulateError("the emulator runs clusters only of a kernel that declares their shape")
    _write_results(step, clusters.in_block(step.batch, addresses, ranks).astype(effect.type.dtype))


def _rank_of_address(device: EmulatedDevice, step: ExecutionStep, effect: async_effects.ClusterRank) -> None:
    geometry = step.batch.geometry
    addresses = step.frame.read_each(effect.sources[0], DataType.U64, step.lanes)
    _write_results(step, clusters.owners(geometry, step.lanes, addresses) % geometry.blocks_per_cluster)


def _group(device: EmulatedDevice, step: ExecutionStep, effect: effects.Effect) -> None:
    """Every operation is done when it is issued, so only observers care."""
    notify(device.listeners.group, step)


def _active_mask(device: EmulatedDevice, step: ExecutionStep, effect: effects.ActiveMask) -> None:
    _write_results(step, warps.ballot(step.batch, step.lanes))


def _read_timer(device: EmulatedDevice, step: ExecutionStep, effect: effects.TimerRead) -> None:
    """Time passes only when it is read, so that every run is the same."""
    device.nanoseconds += _TIMER_STEP_NANOSECONDS
    _write_results(step, np.array([device.nanoseconds], np.uint64))


def _fence(device: EmulatedDevice, step: ExecutionStep, effect: effects.Fence) -> None:
    """Every access takes effect at once, so only observers care."""
    notify(device.listeners.fence, step)


def _do_nothing(device: EmulatedDevice, step: ExecutionStep, effect: effects.Effect) -> None:
    pass


EXECUTORS: dict[type[effects.Effect], Callable[[EmulatedDevice, ExecutionStep, Any], None]] = {
    effects.Arithmetic: _arithmetic,
    effects.CarryArithmetic: _carry_arithmetic,
    effects.AddressConversion: _convert_address,
    effects.SpaceTest: _test_space,
    effects.MemoryLoad: _load,
    effects.MemoryStore: _store,
    effects.AtomicUpdate: _atomic_update,
    effects.AsyncCopy: copies.copy,
    effects.AsyncCopyGroup: _group,
    effects.MbarrierOperation: mbarrier_instructions.operate,
    async_effects.AsyncCopyArrival: mbarrier_instructions.arrive_after_copies,
    async_effects.AsyncGroup: _group,
    async_effects.AsyncStore: copies.store,
    async_effects.BulkCopy: copies.copy_in_bulk,
    async_effects.ClusterAddress: _map_to_block,
    async_effects.ClusterRank: _rank_of_address,
    async_effects.FragmentAccess: tensor_cores.move_fragment,
    async_effects.MatrixLoad: tensor_cores.load_matrices,
    async_effects.MatrixStore: tensor_cores.store_matrices,
    async_effects.MatrixTranspose: tensor_cores.transpose,
    async_effects.MatrixProduct: tensor_cores.multiply,
    async_effects.WarpgroupProduct: tensor_cores.multiply_in_warpgroup,
    async_effects.WarpgroupFence: _do_nothing,
    effects.ActiveMask: _active_mask,
    effects.TimerRead: _read_timer,
    effects.Fence: _fence,
    effects.NoEffect: _do_nothing,
}
