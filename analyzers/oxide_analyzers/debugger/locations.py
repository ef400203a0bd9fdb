"""Find a variable by its DWARF expression: in a call's local memory, in PTX registers, or in pieces."""

from collections.abc import Iterator

import numpy as np

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.value_types import ADDRESS_BYTES, USIZE, ValueType
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.emulator.frames import CallFrame
from oxide_analyzers.ptx.datatypes import Array, DataType
from oxide_analyzers.ptx.dwarf import Operation
from oxide_analyzers.ptx.operands import Symbol

NOT_KEPT = "the compiler does not keep its value here"


def located(expression: tuple[Operation, ...], value_type: ValueType, frame: CallFrame, threads: ThreadGroup) -> Value:
    if not any(operation.name == "DW_OP_piece" for operation in expression):
        return _whole(expression, value_type, frame, threads)
    pieces = [_whole(piece, ValueType("", size), frame, threads).data() for piece, size in _pieces(expression)]
    return Value(value_type, threads, held=_resized(np.hstack(pieces), value_type.size))


def constant(bits: int | bytes, value_type: ValueType, threads: ThreadGroup) -> Value:
    size = value_type.size
    data = bits if isinstance(bits, bytes) else (bits % 256**size).to_bytes(size, "little")
    return Value(value_type, threads, held=_resized(np.tile(np.frombuffer(data, np.uint8), (len(threads), 1)), size))


def _pieces(expression: tuple[Operation, ...]) -> Iterator[tuple[tuple[Operation, ...], int]]:
    start = 0
    for index, operation in enumerate(expression):
        if operation.name == "DW_OP_piece":
            yield expression[start:index], operation.arguments[0]
            start = index + 1


def _whole(expression: tuple[Operation, ...], value_type: ValueType, frame: CallFrame, threads: ThreadGroup) -> Value:
    stack: list[Array] = []
    is_value = False
    for operation in expression:
        match operation:
            case Operation("DW_OP_addr", [Symbol() as symbol]) if symbol.name in frame.variables:
                stack.append(threads.each(frame.variables[symbol.name].generic_address + symbol.offset))
            case Operation("DW_OP_regx", [register]):
                stack.append(_register(register, frame, threads))
                is_value = True
            case Operation("DW_OP_bregx", [register, offset]):
                stack.append(_register(register, frame, threads) + np.uint64(offset % 2**64))
            case Operation("DW_OP_constu" | "DW_OP_consts", [number]):
                stack.append(threads.each(number % 2**64))
            case Operation("DW_OP_plus_uconst", [offset]) if stack:
                stack[-1] = stack[-1] + np.uint64(offset)
            case Operation("DW_OP_deref") if stack:
                stack[-1] = Value(USIZE, threads, stack[-1]).numbers()
            case Operation("DW_OP_stack_value"):
                is_value = True
            case _:
                raise DebugError(NOT_KEPT)
    if not stack or (is_value and value_type.size > ADDRESS_BYTES):
        raise DebugError(NOT_KEPT)
    if is_value:
        return Value(value_type, threads, held=Value.of(USIZE, threads, stack[-1]).data()[:, : value_type.size])
    return Value(value_type, threads, stack[-1])


def _register(number: int, frame: CallFrame, threads: ThreadGroup) -> Array:
    """The number of a PTX register is the letters of its name."""
    name = number.to_bytes(-(-number.bit_length() // 8), "big").decode(errors="replace")
    for instruction in frame.function.instructions:
        for register in instruction.registers_written:
            if register.written == name:
                return frame.read_each(register, DataType.U64, threads.lanes).copy()
    raise DebugError(NOT_KEPT)


def _resized(data: Array, size: int) -> Array:
    """The padding at a value's end has no piece."""
    return np.pad(data[:, :size], ((0, 0), (0, max(size - data.shape[1], 0))))
