"""The registers and variables of one call of a function, for all the threads of a batch."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oxide_analyzers.emulator.address_space import WINDOWS, MemoryRegion
from oxide_analyzers.emulator.errors import CannotEmulateError
from oxide_analyzers.emulator.geometry import Batch
from oxide_analyzers.emulator.special_registers import SpecialRegisters
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.effects import MemoryOperand
from oxide_analyzers.ptx.modifiers import StateSpace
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

_NEVER_WRITTEN = np.zeros(1, np.uint64)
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
        self._lane_count = len(batch.lanes)
        self._registers: dict[str, Array] = {}

    def read(self, operand: Operand, datatype: DataType, lanes: Array) -> Array:
        match operand:
            case Register():
                return self._select(self._registers.get(operand.name, _NEVER_WRITTEN), datatype, lanes)
            case Immediate():
                return _constant(operand.bits(datatype), datatype)
            case Symbol() if operand.name in self.variables:
                return _constant(self.variables[operand.name].address + operand.offset, datatype)
            case SpecialRegister() if (values := self._special_registers.get(operand)) is not None:
                return self._select(values, datatype, lanes)
            case Negation():
                return ~self.read(operand.predicate, datatype, lanes)
            case VectorOperand():
                return self._read_packed(operand, datatype, lanes)
        raise _unknown(operand)

    def read_each(self, operand: Operand, datatype: DataType, lanes: Array) -> Array:
        """Like `read`, but always with a value for each lane."""
        return np.broadcast_to(self.read(operand, datatype, lanes), lanes.shape)

    def write(self, operand: Operand, lanes: Array, values: Array) -> None:
        """Every register holds 64 bits, and a signed value fills them with its sign."""
        match operand:
            case Register() if len(lanes) == self._lane_count:
                self._registers[operand.name] = values.astype(np.uint64)
            case Register():
                held = self._registers.get(operand.name, _NEVER_WRITTEN)
                if len(held) != self._lane_count:
                    held = self._registers[operand.name] = np.full(self._lane_count, held[0])
                held[lanes] = values.astype(np.uint64)
            case VectorOperand():
                self._write_unpacked(operand, lanes, values)
            case Sink():
                pass
            case _:
                raise _unknown(operand)

    def generic_address(self, access: MemoryOperand, lanes: Array) -> Array:
        base = access.address.base
        addresses = self.read(base, DataType.U64, lanes) + np.uint64(access.address.offset % 2**64)
        space = self.variables[base.name].space if isinstance(base, Symbol) else access.space
        if space is None or space is StateSpace.GLOBAL:
            return addresses
        return addresses & _LOW_32_BITS | np.uint64(WINDOWS[space])

    def _select(self, values: Array, datatype: DataType, lanes: Array) -> Array:
        if len(values) > 1 and len(lanes) < self._lane_count:
            values = values[lanes]
        return values.astype(datatype.dtype, copy=False)

    def _read_packed(self, vector: VectorOperand, datatype: DataType, lanes: Array) -> Array:
        part_type = DataType(f"b{datatype.bits // len(vector.elements)}")
        packed = np.zeros(1, datatype.dtype)
        for position, element in enumerate(vector.elements):
            part = self.read(element, part_type, lanes).astype(datatype.dtype)
            packed = packed | part << datatype.dtype.type(position * part_type.bits)
        return packed

    def _write_unpacked(self, vector: VectorOperand, lanes: Array, packed: Array) -> None:
        part_bytes = packed.dtype.itemsize // len(vector.elements)
        for position, element in enumerate(vector.elements):
            part = packed >> packed.dtype.type(8 * part_bytes * position)
            self.write(element, lanes, part.astype(f"u{part_bytes}"))


@lru_cache(maxsize=4096)
def _constant(bits: int, datatype: DataType) -> Array:
    value = np.array([bits % 2**64], np.uint64).astype(datatype.dtype)
    value.flags.writeable = False
    return value


def _unknown(operand: Operand) -> CannotEmulateError:
    return CannotEmulateError(f"the emulator does not know the operand `{operand}`")
