"""Run an instruction that does not move or hold threads."""

from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator import atomics, mbarriers, warps
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.emulator.memory import WINDOWS, Memory, Request, is_shared
from oxide_analyzers.emulator.races import Clocks
from oxide_analyzers.ptx import effects, integer_arithmetic
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.ptx.operands import Register
from oxide_analyzers.ptx.syntax import Instruction

_CARRY = Register("carry flag", DataType.PRED, "CC.CF")


@dataclass(frozen=True, slots=True)
class Context:
    frame: CallFrame
    memory: Memory
    clocks: Clocks
    instruction: Instruction
    lanes: Array

    def mark(self, clock: Array, lanes: Array) -> None:
        clock[self.frame.batch.first_block + lanes // self.clocks.threads] = self.clocks.now

    def requests(self, access: effects.MemoryOperand) -> list[Request]:
        first = self.frame.generic_address(access, self.lanes)
        addresses = [first + np.uint64(element * access.type.size) for element in range(access.count)]
        return [Request(at, self.lanes, access.type.dtype, self.instruction.line, access.is_strong) for at in addresses]


def execute(context: Context) -> None:
    frame, lanes, effect = context.frame, context.lanes, context.instruction.effect
    unknown = f"the emulator does not know the instruction `{context.instruction.mnemonic}`"
    if (
        StateSpace.CLUSTER_SHARED in context.instruction.mnemonic.spaces
        or DataType.B128 in context.instruction.mnemonic.types
    ):
        raise CannotEmulateError(unknown)
    match effect:
        case effects.Arithmetic(formula=formula):
            typed = zip(effect.sources, formula.source_types, strict=True)
            sources = [frame.read(operand, datatype, lanes) for operand, datatype in typed]
            frame.write(effect.results[0], lanes, formula.compute(*sources))
        case effects.CarryArithmetic():
            _with_carry(frame, effect, lanes)
        case effects.AddressConversion():
            address = frame.read(effect.sources[0], DataType.U64, lanes)
            window = np.uint64(WINDOWS.get(effect.space, 0))
            frame.write(effect.results[0], lanes, address + window if effect.to_generic else address - window)
        case effects.MemoryLoad():
            for result, request in zip(effect.results, context.requests(effect.access), strict=True):
                frame.write(result, lanes, context.memory.load(request))
            if effect.access.is_strong:
                context.mark(context.clocks.acquire, lanes)
        case effects.MemoryStore():
            for source, request in zip(effect.sources, context.requests(effect.access), strict=False):
                context.memory.store(request, frame.read(source, effect.access.type, lanes))
            if effect.access.order.releases:
                context.mark(context.clocks.release, lanes)
        case effects.AtomicUpdate() if effect.access.count == 1:
            _atomic(context, effect)
        case effects.MbarrierOperation() if effect.action in (*mbarriers.CHANGES, *mbarriers.WAITS):
            _mbarrier(context, effect)
        case effects.AsyncCopy():
            for source, destination in zip(*map(context.requests, effect.accesses), strict=True):
                context.memory.store(destination, context.memory.load(source))
        case effects.ActiveMask():
            frame.write(effect.results[0], lanes, warps.ballot(frame.batch, lanes))
        case effects.Fence():
            context.mark(context.clocks.release, lanes)
        case effects.NoEffect() | effects.AsyncCopyGroup():
            pass
        case _:
            raise CannotEmulateError(unknown)


def _atomic(context: Context, effect: effects.AtomicUpdate) -> None:
    frame, lanes, datatype = context.frame, context.lanes, effect.access.type
    operands = [frame.read_each(source, datatype, lanes) for source in effect.sources]
    before = np.zeros(len(lanes), datatype.dtype)
    (request,) = context.requests(effect.access)

    def change(held: Array, indices: Array, positions: Array | slice) -> None:
        is_global = not np.broadcast_to(is_shared(request.addresses), lanes.shape)[positions].any()
        chosen = [operand[positions] for operand in operands]
        before[positions] = atomics.apply(effect.operator, datatype, held, indices, chosen, is_global)

    context.memory.update(request, change)
    for result in effect.results:
        frame.write(result, lanes, before)
    context.mark(context.clocks.acquire, lanes)
    if effect.access.order.releases:
        context.mark(context.clocks.release, lanes)


def _mbarrier(context: Context, effect: effects.MbarrierOperation) -> None:
    frame, lanes = context.frame, context.lanes
    (request,) = context.requests(effect.access)
    operand = np.ones(len(lanes), np.uint64)
    if effect.sources:
        operand = frame.read_each(effect.sources[0], DataType.U32, lanes).astype(np.uint64)
    values = np.zeros(len(lanes), np.uint64)

    def change(held: Array, indices: Array, positions: Array | slice) -> None:
        values[positions] = mbarriers.CHANGES[effect.action](held, indices, operand[positions])

    if effect.action in mbarriers.WAITS:
        values = mbarriers.has_passed(context.memory.load(request), operand)
        context.mark(context.clocks.acquire, lanes[values])
    else:
        context.memory.update(request, change, reads=effect.access.reads)
        context.mark(context.clocks.release, lanes)
    for result in effect.results:
        frame.write(result, lanes, values)


def _with_carry(frame: CallFrame, effect: effects.CarryArithmetic, lanes: Array) -> None:
    """A subtraction adds the complement and one, so the carry flag is set where it does not borrow."""
    unsigned = DataType(f"u{effect.type.bits}")
    *factors, addend = (frame.read(source, effect.type, lanes) for source in effect.sources)
    first = factors[0]
    if len(factors) == 2:
        first = integer_arithmetic.high_half(*factors) if effect.takes_high_half else factors[0] * factors[1]
    first = first.view(unsigned.dtype)
    second = (~addend if effect.subtracts else addend).view(unsigned.dtype)
    carry = frame.read(_CARRY, unsigned, lanes) if effect.reads_carry else np.array([effect.subtracts], unsigned.dtype)
    partial_sum = first + second
    total = partial_sum + carry
    overflows = (partial_sum < first) | (total < carry)
    frame.write(effect.results[0], lanes, total)
    if effect.writes_carry:
        frame.write(_CARRY, lanes, overflows)
