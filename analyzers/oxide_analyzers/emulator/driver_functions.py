"""The functions that the driver gives every kernel: `vprintf` and `__assertfail`."""

import re
from collections.abc import Callable

import numpy as np

from oxide_analyzers.emulator.device import EmulatedDevice
from oxide_analyzers.emulator.errors import LaunchAbortedError
from oxide_analyzers.emulator.events import ExecutionStep
from oxide_analyzers.emulator.findings import FailedAssertion
from oxide_analyzers.ptx.datatypes import DataType
from oxide_analyzers.ptx.effects import FunctionCall, MemoryOperand
from oxide_analyzers.ptx.operands import Address, Immediate, Operand

_MAX_PRINTED = 4096
_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?(?P<length>hh|h|ll|l|z)?(?P<letter>[a-zA-Z%])"
)


class _ThreadMemory:
    """Memory as one thread sees it. Observers hear of these accesses as of any other."""

    def __init__(self, device: EmulatedDevice, step: ExecutionStep, lane: int) -> None:
        self._memory = device.memory
        self._step = ExecutionStep(step.instruction, step.frame, np.array([lane]))

    def read(self, address: Operand, datatype: DataType) -> int:
        operand = MemoryOperand(address=Address(address), space=None, type=datatype, reads=True)
        (values,) = self._memory.load(self._step, operand)
        return int(values[0])

    def write(self, address: Operand, datatype: DataType, value: int) -> None:
        operand = MemoryOperand(address=Address(address), space=None, type=datatype, writes=True)
        self._memory.store(self._step, operand, [np.array([value], datatype.dtype)])

    def string(self, address: int) -> str:
        """One that ends in a zero byte."""
        text = bytearray()
        while byte := self.read(Immediate(address + len(text)), DataType.U8):
            text.append(byte)
        return text.decode(errors="replace")


class _PrintfFormatter:
    """Takes the arguments of one call from their buffer, where each is aligned to its size."""

    def __init__(self, memory: _ThreadMemory, arguments_address: int) -> None:
        self._memory = memory
        self._next_address = arguments_address
        self.arguments_taken = 0

    def convert(self, conversion: re.Match[str]) -> str:
        """The text for a match of `_CONVERSION`."""
        letter = conversion["letter"]
        specification = f"%{conversion['flags']}{self._number(conversion['width'])}"
        if conversion["precision"] is not None:
            specification += f".{self._number(conversion['precision'])}"
        if letter in "diuoxX":
            bits = 64 if conversion["length"] in ("l", "ll", "z") else 32
            value = self._take(DataType(f"s{bits}" if letter in "di" else f"u{bits}"))
            return (f"{specification}{letter}" % value).replace("0o", "0")
        if letter == "c":
            return f"{specification}c" % (self._take(DataType.U32) & 255)
        if letter in "eEfFgG":
            return f"{specification}{letter}" % self._take_double()
        if letter in "aA":
            return self._take_double().hex()
        if letter == "s":
            return f"{specification}s" % self._memory.string(self._take(DataType.U64))
        if letter == "p":
            return f"{specification}s" % hex(self._take(DataType.U64))
        return "%" if letter == "%" else conversion[0]

    def _number(self, written: str) -> str:
        """A width or a precision. `*` stands for the next argument."""
        return str(self._take(DataType.S32)) if written == "*" else written

    def _take(self, datatype: DataType) -> int:
        address = self._next_address + -self._next_address % datatype.size
        self._next_address = address + datatype.size
        self.arguments_taken += 1
        return self._memory.read(Immediate(address), datatype)

    def _take_double(self) -> float:
        return float(np.uint64(self._take(DataType.F64)).view(np.float64))


def _vprintf(device: EmulatedDevice, step: ExecutionStep, call: FunctionCall) -> None:
    """Like a GPU's, it returns the number of arguments, and drops what does not fit in its buffer."""
    for lane in step.lanes[: _MAX_PRINTED - len(device.printed)].tolist():
        memory = _ThreadMemory(device, step, lane)
        template_address, arguments_address = (memory.read(argument, DataType.U64) for argument in call.arguments)
        formatter = _PrintfFormatter(memory, arguments_address)
        device.printed.append(_CONVERSION.sub(formatter.convert, memory.string(template_address)))
        for result in call.results:
            memory.write(result, DataType.S32, formatter.arguments_taken)


def _assertfail(device: EmulatedDevice, step: ExecutionStep, call: FunctionCall) -> None:
    lane = int(step.lanes[0])
    memory = _ThreadMemory(device, step, lane)
    condition = memory.string(memory.read(call.arguments[0], DataType.U64))
    raise LaunchAbortedError(
        FailedAssertion(instructions=(step.instruction,), threads=(step.thread(lane),), condition=condition)
    )


DRIVER_FUNCTIONS: dict[str, Callable[[EmulatedDevice, ExecutionStep, FunctionCall], None]] = {
    "vprintf": _vprintf,
    "__assertfail": _assertfail,
}
