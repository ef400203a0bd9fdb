"""The kinds of operand. `str` gives each as PTX."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.ptx.datatypes import DataType


@dataclass(frozen=True, slots=True)
class Register:
    name: str
    """Unique in its function: one that an inner block declares has `$` and the block's number added."""
    type: DataType
    written: str

    def __str__(self) -> str:
        return self.written


@dataclass(frozen=True, slots=True)
class SpecialRegister:
    """A value that the GPU provides, such as `%laneid`, or `%tid.y` with the axis 1."""

    name: str
    axis: int | None = None

    def __str__(self) -> str:
        return self.name if self.axis is None else f"{self.name}.{'xyz'[self.axis]}"


@dataclass(frozen=True, slots=True)
class Immediate:
    value: int
    """For a float, its bits."""
    is_double: bool = False

    def bits(self, datatype: DataType) -> int:
        """Its 64 bits, for an instruction that reads it as this type."""
        if self.is_double and datatype is DataType.F32:
            with np.errstate(over="ignore"):
                single = np.uint64(self.value).view(np.float64).astype(np.float32)
            return int(single.view(np.uint32))
        return self.value % 2**64

    def __str__(self) -> str:
        return f"0d{self.value:016X}" if self.is_double else str(self.value)


@dataclass(frozen=True, slots=True)
class Symbol:
    """The name of a variable, a function or a label. As a value, it is that thing's address."""

    name: str
    """Unique in its function, like a register's."""
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.name}+{self.offset}" if self.offset else self.name


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`, or `[base, coordinates]` for a texture or a tensor map."""

    base: "Operand"
    offset: int = 0
    coordinates: tuple["Operand", ...] = ()

    def __str__(self) -> str:
        start = f"{self.base}+{self.offset}" if self.offset else self.base
        return f"[{_listed((start, *self.coordinates))}]"


@dataclass(frozen=True, slots=True)
class VectorOperand:
    """`{a, b}`: the elements of a vector, or the parts of a packed value with the lowest first."""

    elements: tuple["Operand", ...]

    def __str__(self) -> str:
        return f"{{{_listed(self.elements)}}}"


@dataclass(frozen=True, slots=True)
class ParameterList:
    """`(a, b)`: the arguments or the results of a call."""

    elements: tuple["Operand", ...]

    def __str__(self) -> str:
        return f"({_listed(self.elements)})"


@dataclass(frozen=True, slots=True)
class ResultPair:
    """`d|p`: a result, and a predicate that is set along with it."""

    elements: tuple["Operand", ...]

    def __str__(self) -> str:
        return "|".join(map(str, self.elements))


@dataclass(frozen=True, slots=True)
class Negation:
    """`!p`."""

    predicate: "Operand"

    def __str__(self) -> str:
        return f"!{self.predicate}"


@dataclass(frozen=True, slots=True)
class Sink:
    """`_`: a result that is thrown away."""

    def __str__(self) -> str:
        return "_"


@dataclass(frozen=True, slots=True)
class UnparsedOperand:
    """Any other form, such as a constant expression or one component of a vector register."""

    text: str

    def __str__(self) -> str:
        return self.text


Operand = (
    Register
    | SpecialRegister
    | Immediate
    | Symbol
    | Address
    | VectorOperand
    | ParameterList
    | ResultPair
    | Negation
    | Sink
    | UnparsedOperand
)


@dataclass(frozen=True, slots=True)
class InitialAddress:
    """An address among the initial values of a variable."""

    symbol: Symbol
    is_generic: bool
    byte: int | None
    """Which byte of the address it is, if it is not the whole."""


InitialValue = Immediate | InitialAddress | UnparsedOperand


def flattened(operands: Iterable[Operand]) -> Iterator[Operand]:
    """The registers, numbers and names that some operands are made of."""
    for operand in operands:
        match operand:
            case VectorOperand() | ParameterList() | ResultPair():
                yield from flattened(operand.elements)
            case Address():
                yield from flattened((operand.base, *operand.coordinates))
            case Negation():
                yield from flattened((operand.predicate,))
            case _:
                yield operand


def registers_in(operands: Iterable[Operand]) -> list[Register]:
    return [operand for operand in flattened(operands) if isinstance(operand, Register)]


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
