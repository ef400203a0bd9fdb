"""Conditions on a launch, such as `n % 16 == 0 && x.len() >= n`, as syntax trees.

They are about whole numbers, which never overflow. As in C, a truth value counts as 0 or 1 where a number is
needed, and a number is true unless it is 0.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto


class PreconditionError(ValueError):
    """A user's precondition cannot be read, or names an input that the kernel lacks."""


class FactOperator(Enum):
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    REMAINDER = auto()
    NEGATE = auto()
    MIN = auto()
    MAX = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    GREATER = auto()
    AT_LEAST = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    IF = auto()


@dataclass(frozen=True, slots=True)
class NaturalNumber:
    value: int


@dataclass(frozen=True, slots=True)
class InputValue:
    """The value of one of the kernel's inputs, such as `n` or `x.len()`."""

    name: str


@dataclass(frozen=True, slots=True)
class GridExtent:
    axis: int


@dataclass(frozen=True, slots=True)
class BlockExtent:
    axis: int


@dataclass(frozen=True, slots=True)
class HostUnknown:
    """A number that the host has, of which nothing else is known. Those with one index are one number."""

    index: int
    limits: tuple[int, int] | None = None
    """The least and the greatest value of its type, if that is known."""


@dataclass(frozen=True, slots=True)
class FactOperation:
    operator: FactOperator
    operands: tuple["Precondition", ...]


Precondition = NaturalNumber | InputValue | GridExtent | BlockExtent | HostUnknown | FactOperation
LaunchVariable = InputValue | GridExtent | BlockExtent

EXTENTS_BY_NAME: dict[str, GridExtent | BlockExtent] = {
    **{f"grid.{letter}": GridExtent(axis) for axis, letter in enumerate("xyz")},
    **{f"block.{letter}": BlockExtent(axis) for axis, letter in enumerate("xyz")},
}


@dataclass(frozen=True, slots=True)
class StatedPrecondition:
    """One that a user wrote, in a contract or on the command line. Its text is kept only to be quoted."""

    text: str
    condition: Precondition


def integer(value: int) -> Precondition:
    if value < 0:
        return FactOperation(FactOperator.NEGATE, (NaturalNumber(-value),))
    return NaturalNumber(value)


def equals(left: Precondition, right: Precondition) -> Precondition:
    return FactOperation(FactOperator.EQUAL, (left, right))


def clauses(preconditions: Iterable[Precondition]) -> Iterator[Precondition]:
    """The parts that must each hold, with `&&` taken apart."""
    for precondition in preconditions:
        if isinstance(precondition, FactOperation) and precondition.operator is FactOperator.AND:
            yield from clauses(precondition.operands)
        else:
            yield precondition


def fixed_inputs(preconditions: Iterable[Precondition]) -> set[str]:
    """The names of the inputs that a clause such as `n == 4` sets to a constant."""
    names = set()
    for clause in clauses(preconditions):
        match clause:
            case FactOperation(FactOperator.EQUAL, (InputValue(name), value)) if _is_integer(value):
                names.add(name)
    return names


def _is_integer(value: Precondition) -> bool:
    match value:
        case NaturalNumber() | FactOperation(FactOperator.NEGATE, (NaturalNumber(),)):
            return True
    return False
