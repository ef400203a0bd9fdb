"""The kinds of expression, and their polynomial arithmetic.

An integer is a polynomial over *atoms*, which are the expressions that are not sums. Integers are mathematical ones,
with no width. Expressions are immutable and hash-consed: equal ones are one object, so `is` compares them.
"""

import itertools
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, IntFlag, auto
from operator import attrgetter
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from oxide_analyzers.prover.smt.ranges import ZERO_OR_ONE, IntRange

Monomial = tuple["Expr", ...]
"""A product of atoms, in the order of their creation. The empty one is 1."""
Summand = tuple[Monomial, int]
"""A monomial and its coefficient."""

_serials = itertools.count()
_serial_of = attrgetter("serial")
_NO_VARIABLES = frozenset["VariableExpr"]()


class Taint(IntFlag):
    """Where a value comes from. An expression has the taints of all its parts."""

    NONE = 0
    APPROXIMATE = auto()
    """The kernel computes it exactly, but the prover knows it only roughly."""
    DATA = auto()
    """It comes from memory, or from other threads."""
    POINTER = auto()


class Expr:
    __slots__ = ("__weakref__", "_taints", "children", "constant", "range", "serial", "small_range", "varying")

    children: tuple["Expr", ...]
    range: IntRange
    """All the values that it can have."""
    small_range: IntRange
    """The values that it can have while sizes and loop counters are small."""
    constant: int | None
    """Its value, if it has only one. That of a condition is 0 or 1."""
    varying: frozenset["VariableExpr"]
    """The variables in it that differ between threads or between iterations."""
    serial: int
    """Orders expressions by their creation, which gives sums and conjunctions one form."""

    def __init__(
        self, children: tuple["Expr", ...], full: IntRange, small: IntRange | None = None, taints: int = 0
    ) -> None:
        self.children = children
        self.range = full
        self.small_range = small or full
        self.constant = full.low if full.low == full.high else None
        self.varying = _NO_VARIABLES.union(*[child.varying for child in children])
        self.serial = next(_serials)
        self._taints: int = int(taints)  # the operators of a plain integer are much faster
        for child in children:
            self._taints |= child._taints

    @property
    def taints(self) -> Taint:
        return Taint(self._taints)

    @property
    def summands(self) -> tuple[Summand, ...]:
        return (((self,), 1),)

    def __add__(self, other: "Expr | int") -> "Expr":
        return polynomial(self.summands + _summands_of(other))

    def __sub__(self, other: "Expr | int") -> "Expr":
        negated = [(monomial, -coefficient) for monomial, coefficient in _summands_of(other)]
        return polynomial([*self.summands, *negated])

    def __neg__(self) -> "Expr":
        return ZERO - self

    def __mul__(self, other: "Expr | int") -> "Expr":
        products = []
        for left, left_coefficient in self.summands:
            for right, right_coefficient in _summands_of(other):
                monomial = tuple(sorted(left + right, key=_serial_of))
                products.append((monomial, left_coefficient * right_coefficient))
        return polynomial(products)


# Integers


class SumExpr(Expr):
    """A polynomial. Its constant term comes first, and 0 has no summands."""

    __slots__ = ("_summands",)

    def __init__(self, summands: tuple[Summand, ...]) -> None:
        atoms = tuple([atom for monomial, _ in summands for atom in monomial])
        super().__init__(atoms, _range_of_sum(summands, is_small=False), _range_of_sum(summands, is_small=True))
        self._summands = summands

    @property
    def summands(self) -> tuple[Summand, ...]:
        return self._summands


class VariableRole(Enum):
    UNIFORM = auto()
    """It has one value in a launch, like a kernel's argument."""
    THREAD_INDEX = auto()
    """A coordinate of a thread in its block, or of a block in the grid."""
    LOOP_COUNTER = auto()
    PLACEHOLDER = auto()
    """It stands for a register while a loop is being examined."""


class VariableExpr(Expr):
    """It is equal only to itself, so it is not hash-consed."""

    __slots__ = ("role",)

    def __init__(self, role: VariableRole, full: IntRange, small: IntRange | None = None, taints: int = 0) -> None:
        super().__init__((), full, small, taints)
        self.role = role
        if role is not VariableRole.UNIFORM:
            self.varying = frozenset([self])


@dataclass(frozen=True, slots=True)
class UninterpretedFunction:
    """A function of which the solver knows only its range, and that equal arguments give equal results."""

    label: Hashable
    """Tells it from other functions. Its type may say what the function stands for."""
    range: IntRange
    small_range: IntRange | None = None
    taints: Taint = Taint.NONE
    of_constants: Callable[..., int] | None = None
    """Its value, where that is known for constant arguments."""

    def __call__(self, *arguments: Expr) -> Expr:
        if self.of_constants and all(argument.constant is not None for argument in arguments):
            return constant(self.of_constants(*[argument.constant for argument in arguments]))
        return interned(ApplicationExpr, self, arguments)


class RunningTotal:
    """Labels a function of an iteration number, its first argument, that starts at 0 and never decreases."""


@dataclass(frozen=True, slots=True)
class Ticket:
    """Labels the start of a range that is handed out from a counter. Those of different holders do not overlap.

    The first argument is the range's length. Then come those that identify the counter, and then the holder.
    """

    counter_name: str | None
    bits: int
    counter_arguments: int
    symbol: str | None = None
    """It tells apart two variables of one name."""


class ExclusiveOr:
    """Labels the bitwise `xor` of its two arguments."""


class ApplicationExpr(Expr):
    """Its children are the arguments."""

    __slots__ = ("function",)

    def __init__(self, function: UninterpretedFunction, arguments: tuple[Expr, ...]) -> None:
        super().__init__(arguments, function.range, function.small_range, function.taints)
        self.function = function


class FloorDivExpr(Expr):
    """A quotient by a positive constant, rounded down."""

    __slots__ = ("dividend", "divisor")

    def __init__(self, dividend: Expr, divisor: int) -> None:
        full = dividend.range.floor_divided(divisor)
        super().__init__((dividend,), full, dividend.small_range.floor_divided(divisor))
        self.dividend = dividend
        self.divisor = divisor


class ModuloExpr(Expr):
    """What a `FloorDivExpr` leaves over. It is never negative."""

    __slots__ = ("dividend", "divisor")

    def __init__(self, dividend: Expr, divisor: int) -> None:
        full = IntRange(0, divisor - 1)
        super().__init__((dividend,), full, dividend.small_range if dividend.small_range.is_within(full) else full)
        self.dividend = dividend
        self.divisor = divisor


class QuotientExpr(Expr):
    """Of two numbers that are not negative, where the divisor is not a constant. Only lemmas give it a meaning."""

    __slots__ = ()

    def __init__(self, dividend: Expr, divisor: Expr) -> None:
        super().__init__((dividend, divisor), _up_to(dividend.range.high), _up_to(dividend.small_range.high))


class RemainderExpr(Expr):
    """What a `QuotientExpr` leaves over."""

    __slots__ = ()

    def __init__(self, dividend: Expr, divisor: Expr) -> None:
        full = _up_to(min(dividend.range.high, divisor.range.high))
        small = _up_to(min(dividend.small_range.high, divisor.small_range.high))
        super().__init__((dividend, divisor), full, small)


class IfExpr(Expr):
    __slots__ = ("condition", "if_false", "if_true")

    def __init__(self, condition: Expr, if_true: Expr, if_false: Expr) -> None:
        full = if_true.range.hull(if_false.range)
        super().__init__((condition, if_true, if_false), full, if_true.small_range.hull(if_false.small_range))
        self.condition = condition
        self.if_true = if_true
        self.if_false = if_false


class MinExpr(Expr):
    __slots__ = ()

    def __init__(self, left: Expr, right: Expr) -> None:
        super().__init__((left, right), left.range.minimum(right.range), left.small_range.minimum(right.small_range))


# Conditions


class UnaryCondition(Expr):
    __slots__ = ("operand",)

    def __init__(self, operand: Expr, full: IntRange = ZERO_OR_ONE) -> None:
        super().__init__((operand,), full)
        self.operand = operand


class AtMostZeroExpr(UnaryCondition):
    __slots__ = ()


class IsZeroExpr(UnaryCondition):
    __slots__ = ()


class NotExpr(UnaryCondition):
    __slots__ = ()

    def __init__(self, operand: Expr) -> None:
        super().__init__(operand, IntRange(1 - operand.range.high, 1 - operand.range.low))


class AndExpr(Expr):
    """The conjunction of its children. With none, it is true."""

    __slots__ = ()

    def __init__(self, conjuncts: tuple[Expr, ...]) -> None:
        super().__init__(conjuncts, ZERO_OR_ONE if conjuncts else IntRange(1, 1))


def _up_to(high: int) -> IntRange:
    """It has at least two values, so that a division by zero is never taken for a constant."""
    return IntRange(0, max(high, 1))


def _range_of_sum(summands: Iterable[Summand], is_small: bool) -> IntRange:
    sum_low = sum_high = 0
    for monomial, coefficient in summands:
        low = high = coefficient
        for atom in monomial:
            atom_low, atom_high = atom.small_range if is_small else atom.range
            corners = (low * atom_low, low * atom_high, high * atom_low, high * atom_high)
            low = min(corners)
            high = max(corners)
        sum_low += low
        sum_high += high
    return IntRange(sum_low, sum_high)


# Making expressions

_Kind = TypeVar("_Kind", bound=Expr)
_table = WeakValueDictionary[tuple[type[Expr], tuple[Any, ...]], Expr]()
_table_lock = threading.Lock()


def interned(kind: type[_Kind], *fields: Any) -> _Kind:
    """The one expression of this kind with these fields. It does not simplify, so the fields must be in normal form."""
    key = (kind, fields)
    expr = _table.get(key)
    if expr is None:
        # Two threads must not each keep a copy, or `x - x` would not be 0.
        with _table_lock:
            expr = _table.setdefault(key, kind(*fields))
    return cast(_Kind, expr)


def constant(value: int) -> Expr:
    return interned(SumExpr, _summands_of(value))


def variable(role: VariableRole, full: IntRange, small: IntRange | None = None, taints: int = 0) -> Expr:
    """A new variable, or a constant if its range has only one value."""
    if full.low == full.high:
        return constant(full.low)
    return VariableExpr(role, full, small, taints)


def polynomial(summands: Iterable[Summand]) -> Expr:
    """The sum in its normal form: like terms are collected and sorted, and a lone atom is itself."""
    coefficients: dict[Monomial, int] = {}
    for monomial, coefficient in summands:
        coefficients[monomial] = coefficients.get(monomial, 0) + coefficient
    kept = [(monomial, coefficient) for monomial, coefficient in coefficients.items() if coefficient]
    match kept:
        case [((atom,), 1)]:
            return atom
    kept.sort(key=lambda summand: [atom.serial for atom in summand[0]])
    return interned(SumExpr, tuple(kept))


def as_expr(value: Expr | int) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


def _summands_of(value: Expr | int) -> tuple[Summand, ...]:
    if isinstance(value, Expr):
        return value.summands
    return (((), value),) if value else ()


ZERO = constant(0)
ONE = constant(1)


# Looking into expressions


def constant_term(expr: Expr) -> int:
    match expr.summands:
        case [((), coefficient), *_]:
            return coefficient
    return 0


def leading_coefficient(expr: Expr) -> int:
    """That of the last summand. Making it positive gives `e` and `-e` one form."""
    return expr.summands[-1][1] if expr.summands else 0


def coefficient_gcd(expr: Expr) -> int:
    """The greatest number that plainly divides it."""
    return math.gcd(*[coefficient for _, coefficient in expr.summands])


def divide_exactly(expr: Expr, divisor: int) -> Expr:
    """The divisor must divide every coefficient."""
    return polynomial([(monomial, coefficient // divisor) for monomial, coefficient in expr.summands])


def divide_by_monomial(expr: Expr, divisor: Expr) -> Expr | None:
    """None unless the divisor is one summand, and plainly divides each of the expression's."""
    if len(divisor.summands) != 1:
        return None
    ((factors, scale),) = divisor.summands
    if coefficient_gcd(expr) % scale:
        return None
    quotient = divide_exactly(expr, scale)
    for factor in factors:
        quotient = multiplier_of(factor, quotient)
    return quotient if quotient * divisor is expr else None


def multiplier_of(factor: Expr, expr: Expr) -> Expr:
    """`q`, where `expr` is `factor * q` plus summands that lack the factor."""
    summands = []
    for monomial, coefficient in expr.summands:
        if factor in monomial:
            position = monomial.index(factor)
            summands.append((monomial[:position] + monomial[position + 1 :], coefficient))
    return polynomial(summands)


def has_label(expr: Expr, label_type: type) -> bool:
    """Whether it applies an uninterpreted function with a label of that type."""
    return isinstance(expr, ApplicationExpr) and isinstance(expr.function.label, label_type)


def atoms_of(expr: Expr) -> set[Expr]:
    """Those of the polynomial itself, without what is inside them."""
    return {atom for monomial, _ in expr.summands for atom in monomial}


def varying_in(exprs: Iterable[Expr]) -> frozenset[VariableExpr]:
    return _NO_VARIABLES.union(*[expr.varying for expr in exprs])


def in_creation_order(exprs: Iterable[_Kind]) -> list[_Kind]:
    """A set's own order changes from run to run."""
    return sorted(exprs, key=_serial_of)


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    """Each once, and after its children."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in roots]
    while stack:
        expr, are_children_done = stack.pop()
        if are_children_done:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack.append((expr, True))
            stack += [(child, False) for child in expr.children if child not in seen]
