"""The registers and variables of one call, for all the threads of a batch."""

import re
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from oxide_analyzers.emulator.memory import Memory, Region
from oxide_analyzers.emulator.reports import RefusedError
from oxide_analyzers.ptx.floats import Array
from oxide_analyzers.ptx.meanings import dtype
from oxide_analyzers.ptx.parser import Function

Reader = Callable[[Array], Array]
"""Gives a value for each of some lanes, or one for them all."""

_INTEGER = re.compile(r"(-?)(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)U?")
_ADDRESS = re.compile(r"\[?([^\]+-]+)(?:\+?(-?\w+))?\]?")
CARRY = "carry flag"
_UNSET = np.zeros(1, np.uint64)


@lru_cache(maxsize=4096)
def literal(text: str, kind: str) -> int | None:
    """Its bits."""
    if match := _INTEGER.fullmatch(text):
        value = int(match[2], 8 if re.fullmatch(r"0\d+", match[2]) else 0) * (-1 if match[1] else 1)
        return value % 2**64
    if re.fullmatch(r"0[fF]\w{8}", text) or (re.fullmatch(r"0[dD]\w{16}", text) and kind != "f32"):
        return int(text[2:], 16)
    if re.fullmatch(r"-?\d+\.\d*(?:e[+-]?\d+)?|0[dD]\w{16}", text):
        number = struct.unpack(">d", bytes.fromhex(text[2:]))[0] if text[1] in "dD" else float(text)
        return int.from_bytes(struct.pack("<f" if kind == "f32" else "<d", number), "little")
    return None


class Frame:
    def __init__(
        self,
        function: Function,
        lanes: int,
        variables: Mapping[str, Region],
        specials: Callable[[str], Array | None],
        memory: Memory,
    ) -> None:
        self.function, self.lanes, self._specials = function, lanes, specials
        self.variables = dict(variables)
        for name, one in function.variables.items():
            is_own = one.space in ("local", "param")
            self.variables[name] = (
                memory.allocate("a local array", "local", one.size) if is_own else variables[one.name]
            )
        self._registers: dict[str, Array] = {}

    def reader(self, operand: str, kind: str) -> Reader:
        typed = dtype(kind)
        if operand.startswith("!"):
            plain = self.reader(operand[1:], kind)
            return lambda lanes: ~plain(lanes)
        if operand.startswith("{"):
            names = operand[1:-1].split(",")
            width = typed.itemsize * 8 // len(names)
            parts = [self.reader(name, f"b{width}") for name in names]
            return lambda lanes: np.asarray(
                sum(part(lanes).astype(typed) << typed.type(i * width) for i, part in enumerate(parts))
            )
        if (fixed := self._constant(operand, kind)) is not None:
            value = fixed.astype(typed)
            return lambda lanes: value if len(value) == 1 else value[lanes]
        if operand != CARRY and not self.function.type_of(operand):
            raise RefusedError(f"the emulator does not know the operand `{operand}`")
        registers, every = self._registers, self.lanes

        def read(lanes: Array) -> Array:
            held = registers.get(operand, _UNSET)
            return (held if len(held) == 1 or len(lanes) == every else held[lanes]).astype(typed, copy=False)

        return read

    def _constant(self, operand: str, kind: str) -> Array | None:
        name, _, offset = operand.partition("+")
        number = self.variables[name].address + int(offset or 0) if name in self.variables else literal(operand, kind)
        return self._specials(operand) if number is None else np.array([number], np.uint64)

    def address(self, operand: str, window: int) -> Reader:
        """Of a `[...]` operand, as a generic address. `window` is that of the instruction's state space."""
        match = _ADDRESS.fullmatch(operand)
        if match is None:
            raise RefusedError(f"the emulator does not know the address `{operand}`")
        base, offset = self.reader(match[1], "u64"), np.uint64(literal(match[2] or "0", "u64") or 0)
        if match[1] in self.variables:
            window = self.variables[match[1]].window
        if window:
            return lambda lanes: (base(lanes) + offset) & np.uint64(2**32 - 1) | np.uint64(window)
        return lambda lanes: base(lanes) + offset

    def write(self, operand: str, lanes: Array, values: Array) -> None:
        """A signed value fills the whole register with its sign."""
        if operand[0] == "{":
            names = operand[1:-1].split(",")
            width = values.dtype.itemsize * 8 // len(names)
            for index, name in enumerate(names):
                self.write(name, lanes, (values >> values.dtype.type(index * width)).astype(f"u{width // 8}"))
        elif len(lanes) == self.lanes:
            self._registers[operand] = values.astype(np.uint64)
        else:
            held = self._registers.get(operand, _UNSET)
            held = self._registers[operand] = held if len(held) == self.lanes else np.full(self.lanes, held[0])
            held[lanes] = values.astype(np.uint64)
