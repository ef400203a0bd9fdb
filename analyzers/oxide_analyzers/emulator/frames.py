"""The registers and variables of one call of a function, for all the threads of a batch."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import WINDOWS, MemoryRegion
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.registers import Registers, join_parts, select_lanes, split_parts
from oxide_analyzers.emulator.special_registers import SpecialRegisters
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.operands import (
    Immediate,
    Negation,
    Operand,
    Register,
    Sink,
    SpecialRegister,
    Symbol,
    VectorOperand,
)
from oxide_analyzers.ptx.syntax import Instruction, PtxFunction

_LOW_32_BITS = np.uint64(2**32 - 1)


class ProgramPoint(NamedTuple):
    """An instruction of one call."""

    frame: "CallFrame"
    position: int
    """The instruction's index in its function."""

    @property
    def instruction(self) -> Instruction:
        return self.frame.function.instructions[self.position]

    @property
    def site(self) -> Instruction:
        return self.frame.site_of(self.instruction)

    @property
    def next(self) -> "ProgramPoint":
        return ProgramPoint(self.frame, self.position + 1)


class CallFrame:
    """An array of values has one for each of the lanes that were asked for, or a single one for them all."""

    def __init__(
        self,
        function: PtxFunction,
        caller: ProgramPoint | None,
        batch: Batch,
        special_registers: SpecialRegisters,
        variables: Mapping[str, MemoryRegion],
    ) -> None:
        self.function = function
        self.caller = caller
        """The call instruction that leads here. A function has a frame for each chain of calls that reaches it."""
        self.batch = batch
        self.variables = variables
        """The memory of each variable that the function can name."""
        self._special_registers = special_registers
        self.registers = Registers(len(batch.lanes))
        self._sites: dict[int, Instruction] = {}

    def site_of(self, instruction: Instruction) -> Instruction:
        """One of its instructions with the calls that lead here, since a library's own lines tell a user nothing."""
        if self.caller is None:
            return instruction
        if instruction.start not in self._sites:
            call = self.caller.site
            self._sites[instruction.start] = replace(instruction, calls=(call, *call.calls))
        return self._sites[instruction.start]

    def read(self, operand: Operand, datatype: DataType, lanes: Array) -> Array:
        match operand:
            case Register():
                return self.registers.read(operand.name, datatype, lanes)
            case Immediate():
                return _constant(operand.bits(datatype), datatype)
            case Symbol() if operand.name in self.variables:
                return _constant(self.variables[operand.name].address + operand.offset, datatype)
            case SpecialRegister() if (values := self._special_registers.get(operand)) is not None:
                return select_lanes(values, datatype, lanes)
            case Negation():
                return ~self.read(operand.predicate, datatype, lanes)
            case VectorOperand():
                return join_parts([self.read(part, DataType.U64, lanes) for part in operand.elements], datatype)
        raise _unknown(operand)

    def read_each(self, operand: Operand, datatype: DataType, lanes: Array) -> Array:
        """Like `read`, but always with a value for each lane."""
        return np.broadcast_to(self.read(operand, datatype, lanes), lanes.shape)

    def write(self, operand: Operand, lanes: Array, values: Array) -> None:
        """Every register holds 64 bits, and a signed value fills them with its sign."""
        match operand:
            case Register():
                self.registers.write(operand.name, lanes, values)
            case VectorOperand():
                for element, part in zip(operand.elements, split_parts(values, len(operand.elements)), strict=True):
                    self.write(element, lanes, part)
            case Sink():
                pass
            case _:
                raise _unknown(operand)

    def generic_address(self, access: MemoryOperand, lanes: Array) -> Array:
        addresses = self.read(access.address.base, DataType.U64, lanes) + np.uint64(access.address.offset % 2**64)
        window = self.window_of(access)
        return addresses & _LOW_32_BITS | np.uint64(window) if window else addresses

    def window_of(self, access: MemoryOperand) -> int:
        """0 if its address is generic already. Otherwise only its low 32 bits count."""
        base = access.address.base
        space = self.variables[base.name].space if isinstance(base, Symbol) else access.space
        return 0 if space is None else WINDOWS[space]


@lru_cache(maxsize=4096)
def _constant(bits: int, datatype: DataType) -> Array:
    value = np.array([bits % 2**64], np.uint64).astype(datatype.dtype)
    value.flags.writeable = False
    return value


def _unknown(operand: Operand) -> CannotEmulateError:
    return CannotEmulateError(f"the emulator does not know the operand `{operand}`")
