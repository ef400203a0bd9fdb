"""Symbolic integer and boolean expressions, in a normal form.

Terms are interned, and sums of products are multiplied out. So `w * 2` and `2 * w` are one object, and two terms are
compared with `is`. They have no bit width: `evaluation` gives up on any value that wrapping could have changed.
"""

import itertools
import operator
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from oxide_analyzers.flow import budget


class Op(Enum):
    """The kinds of term. A comment gives the `args` of a kind, where they are not just its operands."""

    CONST = auto()  # (value,)
    BOOL = auto()  # (value,)

    THREAD = auto()  # (axis,): threadIdx
    BLOCK = auto()  # (axis,): blockIdx
    BLOCK_SIZE = auto()  # (axis,): blockDim
    GRID_SIZE = auto()  # (axis,): gridDim

    PARAMETER = auto()  # (name,): an integer that the launch chooses
    FLAG = auto()  # (name,): a boolean that the launch chooses
    LENGTH = auto()  # (name,): the length of a buffer
    GENERIC = auto()  # (name,): a const generic of the kernel

    LOAD = auto()  # (source, version, index): see `load`
    OPAQUE = auto()  # (label, *inputs): an uninterpreted function, which gives equal results for equal inputs
    UNKNOWN = auto()  # (number,): anything at all, which may differ from thread to thread
    CARRIED = auto()  # (loop, slot): a loop-carried variable, at the start of an iteration

    SUM = auto()  # ((factors, coefficient), ...)
    PRODUCT = auto()  # one that is too large to multiply out
    DIV = auto()
    REM = auto()
    SHL = auto()
    SHR = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    MIN = auto()
    MAX = auto()
    INVERT = auto()  # bitwise

    LESS = auto()
    EQUAL = auto()
    NOT = auto()
    ALL = auto()  # a conjunction of any number of conditions
    IF = auto()  # (condition, then, otherwise)

    __hash__ = object.__hash__  # Enum's own is written in Python, and terms hash it all the time


IDS = (Op.THREAD, Op.BLOCK)
SIZES = (Op.BLOCK_SIZE, Op.GRID_SIZE)
SYMBOLS = (Op.PARAMETER, Op.FLAG, Op.LENGTH, Op.GENERIC)
"""What a launch passes to a kernel."""
UNINTERPRETED = (Op.LOAD, Op.OPAQUE, Op.UNKNOWN)
"""What cannot be computed from a launch. These may be of any type."""
LEAVES = (*SYMBOLS, *UNINTERPRETED, Op.CARRIED)
"""The unknowns that arithmetic is done on."""

_BOOLEAN = (Op.BOOL, Op.FLAG, Op.LESS, Op.EQUAL, Op.NOT, Op.ALL)
_COMMUTATIVE = (Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX)
_FOLDS: dict[Op, Callable[[int, int], int]] = {
    Op.DIV: operator.floordiv,
    Op.REM: operator.mod,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.MIN: min,
    Op.MAX: max,
}

_MAX_MONOMIALS = 48
_MAX_SUMMANDS = 64
"""A longer sum is closed, so that adding to it one by one does not take quadratic time."""
_MAX_DEGREE = 8
_MAX_BITS = 128
_MAX_CONSTANT = 2**_MAX_BITS

Factors = tuple["Term", ...]
Monomial = tuple[Factors, int]
"""A product of terms, with its coefficient."""


class OpaqueKind(Enum):
    """The labels of those opaque terms that a rule asks about."""

    TRANSMUTED = auto()
    MAY_BE_WARP_UNIFORM = auto()
    """The result of a warp operation that can give all lanes the same value."""
    INPUT = auto()
    """What the host reads from outside the program, such as a number on its command line."""
    ITERATION = auto()
    """The number of an iteration of a loop of the host."""


@dataclass(frozen=True, slots=True)
class StringLiteral:
    """The label of the opaque term for a string in the source."""

    content: str

    def __str__(self) -> str:
        return f'"{self.content}"'


OpaqueLabel = str | OpaqueKind | StringLiteral
"""A plain string only tells one uninterpreted function from another."""


class LoadSource(NamedTuple):
    """What a load reads an element of."""

    buffer_name: str
    field_path: str = ""

    def __str__(self) -> str:
        return self.buffer_name + self.field_path


class Term:
    """Build one with the functions of this module, or with `+`, `-` and `*`."""

    __slots__ = ("__weakref__", "args", "inputs", "loop_depth", "op", "serial")

    def __init__(self, op: Op, args: tuple[Any, ...]) -> None:
        self.op = op
        self.args = args
        self.serial = next(_serials)
        """The normal form sorts operands by this."""
        if op is Op.SUM:
            inputs = [factor for factors, _ in args for factor in factors]
        else:
            inputs = [arg for arg in args if type(arg) is Term]
        self.inputs: tuple[Term, ...] = tuple(inputs)
        """The terms among its arguments."""
        self.loop_depth: int = args[0].depth if op is Op.CARRIED else 0
        """The nesting depth of the innermost loop that its value depends on."""
        for term in inputs:
            if term.loop_depth > self.loop_depth:
                self.loop_depth = term.loop_depth

    @property
    def value(self) -> int | None:
        """The value of a constant, and None for any other term."""
        return int(self.args[0]) if self.op is Op.CONST or self.op is Op.BOOL else None

    @property
    def name(self) -> str:
        """Of one of the `SYMBOLS`."""
        name: str = self.args[0]
        return name

    @property
    def axis(self) -> int:
        """Of one of the `IDS` or `SIZES`."""
        axis: int = self.args[0]
        return axis

    @property
    def loop(self) -> "LoopRecurrence":
        """Of a loop-carried variable."""
        loop: LoopRecurrence = self.args[0]
        return loop

    @property
    def label(self) -> OpaqueLabel | None:
        """That of an opaque term, and None for any other."""
        return self.args[0] if self.op is Op.OPAQUE else None

    @property
    def is_mutable_load(self) -> bool:
        """Whether it is read from memory that some thread may write."""
        return self.op is Op.LOAD and self.args[1] is not None

    @property
    def is_boolean(self) -> bool:
        if self.op is Op.IF:
            _, then, otherwise = self.inputs
            return then.is_boolean or otherwise.is_boolean
        if self.op is Op.CARRIED:
            return self.loop.initial[self].is_boolean
        return self.op in _BOOLEAN

    def __add__(self, other: "Term | int") -> "Term":
        return _sum([*monomials(self), *monomials(_as_term(other))])

    def __sub__(self, other: "Term | int") -> "Term":
        negated = [(factors, -coefficient) for factors, coefficient in monomials(_as_term(other))]
        return _sum([*monomials(self), *negated])

    def __mul__(self, other: "Term | int") -> "Term":
        right = _as_term(other)
        products = []
        for left_factors, left_coefficient in monomials(self):
            for right_factors, right_coefficient in monomials(right):
                factors = tuple(sorted(left_factors + right_factors, key=_BY_SERIAL))
                products.append((factors, left_coefficient * right_coefficient))
        if len(products) > _MAX_MONOMIALS or any(len(factors) > _MAX_DEGREE for factors, _ in products):
            return make(Op.PRODUCT, self, right)
        return _sum(products)


class LoopRecurrence:
    """What a loop's variables are in the first iteration, and how each iteration leads to the next."""

    def __init__(self, depth: int, first_unknown: int = 0) -> None:
        self.depth = depth
        """1 for a loop that is in no other."""
        self.first_unknown = first_unknown
        """The unknowns from this number on arise in it or after it."""
        self.initial: dict[Term, Term] = {}
        self.next: dict[Term, Term] = {}
        self.continues = FALSE
        """Whether a thread goes on to another iteration."""
        self.has_barrier = False
        """Its body has something that may order threads."""

    def carry(self, initial: Term) -> Term:
        """A new loop-carried variable."""
        # It is not interned: its key would keep the loop, and through that the term, alive for ever.
        variable = Term(Op.CARRIED, (self, len(self.initial)))
        self.initial[variable] = initial
        return variable


# Interning

_BY_SERIAL = operator.attrgetter("serial")
_serials = itertools.count()
_interned: WeakValueDictionary[tuple[Op, tuple[Any, ...]], Term] = WeakValueDictionary()
_interning_lock = threading.Lock()


def make(op: Op, *args: Any) -> Term:
    """The one term with this operator and these arguments. It does not simplify.

    Any thread may call it. If two that both miss in the table each kept a term of their own, `x - x` would not be 0.
    """
    budget.step()
    key = (op, args)
    term = _interned.get(key)
    if term is not None:
        return term
    candidate = Term(op, args)
    with _interning_lock:
        return _interned.setdefault(key, candidate)


# Leaves


@lru_cache(maxsize=4096)
def const(value: int) -> Term:
    return make(Op.CONST, value) if abs(value) <= _MAX_CONSTANT else opaque("overflow")


def boolean(value: bool) -> Term:
    return TRUE if value else FALSE


@lru_cache(maxsize=4096)
def unknown(number: int) -> Term:
    """A value of which nothing is known. Different numbers give unrelated values."""
    return make(Op.UNKNOWN, number)


def opaque(label: OpaqueLabel, *inputs: Term) -> Term:
    """The result of a pure function that we cannot compute."""
    return make(Op.OPAQUE, label, *inputs)


def load(source: LoadSource, index: Term, version: tuple[int, int] | None = None) -> Term:
    """An element in memory. The version changes whenever the memory may have, and is None if it is read-only."""
    return make(Op.LOAD, source, version, index)


def _as_term(value: Term | int) -> Term:
    return value if isinstance(value, Term) else const(value)


def _per_axis(op: Op) -> tuple[Term, ...]:
    return tuple(make(op, axis) for axis in range(3))


TRUE = make(Op.BOOL, True)
FALSE = make(Op.BOOL, False)
ZERO = const(0)
ONE = const(1)
THREAD = _per_axis(Op.THREAD)
BLOCK = _per_axis(Op.BLOCK)
BLOCK_SIZE = _per_axis(Op.BLOCK_SIZE)
GRID_SIZE = _per_axis(Op.GRID_SIZE)


# Integers


def monomials(term: Term) -> tuple[Monomial, ...]:
    """Any term, seen as a polynomial."""
    if term.op is Op.SUM:
        return term.args
    if term is ZERO:
        return ()
    if term.op is Op.CONST:
        return (((), term.args[0]),)
    return (((term,), 1),)


def _sum(summands: list[Monomial]) -> Term:
    coefficients: dict[Factors, int] = {}
    for factors, coefficient in summands:
        coefficients[factors] = coefficients.get(factors, 0) + coefficient
    nonzero = [(factors, coefficient) for factors, coefficient in coefficients.items() if coefficient]
    if not nonzero:
        return ZERO
    if any(abs(coefficient) > _MAX_CONSTANT for _, coefficient in nonzero):
        return opaque("overflow", *(factor for factors, _ in nonzero for factor in factors))
    if len(nonzero) == 1:
        factors, coefficient = nonzero[0]
        if not factors:
            return const(coefficient)
        if coefficient == 1 and len(factors) == 1:
            return factors[0]
    nonzero.sort(key=lambda monomial: [factor.serial for factor in monomial[0]])
    total = make(Op.SUM, *nonzero)
    return total if len(nonzero) <= _MAX_SUMMANDS else opaque("long sum", total)


def binary(op: Op, left: Term, right: Term) -> Term:
    """A division, remainder, shift, bit operation, minimum or maximum."""
    if op is Op.AND and left.op is Op.CONST and right.op is not Op.CONST:
        left, right = right, left
    if op is Op.AND and right.op is Op.INVERT:
        return left - binary(Op.AND, left, right.inputs[0])
    if right.value is not None and (simplified := _with_constant(op, left, right.value)) is not None:
        return simplified
    if op in _COMMUTATIVE and left.serial > right.serial:
        left, right = right, left
    return make(op, left, right)


def _with_constant(op: Op, left: Term, constant: int) -> Term | None:
    """`left op constant` in a simpler form, if it has one. Shifts and masks become arithmetic."""
    if op in (Op.SHL, Op.SHR):
        if not 0 <= constant < _MAX_BITS:
            return None
        power = const(1 << constant)
        return left * power if op is Op.SHL else binary(Op.DIV, left, power)
    is_low_bits = constant > 0 and constant & (constant + 1) == 0
    if op is Op.AND and is_low_bits:
        return binary(Op.REM, left, const(constant + 1))
    if op in (Op.DIV, Op.REM) and constant == 0:
        return None
    if op in (Op.DIV, Op.REM) and constant == 1:
        return left if op is Op.DIV else ZERO
    if left.value is not None and left.value >= 0 and constant >= 0:
        return const(_FOLDS[op](left.value, constant))
    return None


def div_ceil(dividend: Term, divisor: Term) -> Term:
    return binary(Op.DIV, dividend + divisor - 1, divisor)


# Conditions


def less(left: Term, right: Term) -> Term:
    if left.value is not None and right.value is not None:
        return boolean(left.value < right.value)
    return FALSE if left is right else make(Op.LESS, left, right)


def equal(left: Term, right: Term) -> Term:
    if left.value is not None and right.value is not None:
        return boolean(left.value == right.value)
    may_be_nan = left.op in UNINTERPRETED
    if left is right and not may_be_nan:
        return TRUE
    return make(Op.EQUAL, *sorted((left, right), key=_BY_SERIAL))


def negate(condition: Term) -> Term:
    if condition.op is Op.BOOL:
        return boolean(condition is FALSE)
    return condition.inputs[0] if condition.op is Op.NOT else make(Op.NOT, condition)


def conjuncts(condition: Term) -> tuple[Term, ...]:
    """The conditions that all have to hold for this one to."""
    if condition.op is Op.ALL:
        return condition.inputs
    return () if condition is TRUE else (condition,)


def both(*conditions: Term) -> Term:
    """The conjunction of any number of conditions."""
    parts = {part for condition in conditions for part in conjuncts(condition)}
    if FALSE in parts or any(part.op is Op.NOT and part.inputs[0] in parts for part in parts):
        return FALSE
    if len(parts) <= 1:
        return parts.pop() if parts else TRUE
    return make(Op.ALL, *sorted(parts, key=_BY_SERIAL))


def without(condition: Term, other: Term) -> Term:
    """A condition without the conjuncts that it shares with another."""
    shared = set(conjuncts(other))
    return both(*(part for part in conjuncts(condition) if part not in shared))


def either(left: Term, right: Term) -> Term:
    """A disjunction. What both sides ask for is taken out of it, so the two arms of an `if` join to what led to it."""
    if left is FALSE:
        return right
    if right is FALSE:
        return left
    only_left = without(left, right)
    only_right = without(right, left)
    shared = without(left, only_left)
    if negate(only_left) is only_right:
        return shared
    neither = both(negate(only_left), negate(only_right))
    return both(shared, negate(neither))


def if_then_else(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition is FALSE:
        return otherwise
    if condition is TRUE or then is otherwise:
        return then
    if then.is_boolean and otherwise.is_boolean:
        return either(both(condition, then), both(negate(condition), otherwise))
    return make(Op.IF, condition, then, otherwise)


# What a term depends on


def subterms(*roots: Term, through_loads: bool = True) -> Iterator[Term]:
    """The roots and every term that they depend on, through loop-carried variables too."""
    seen: set[Term] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        yield term
        if term.op is Op.CARRIED:
            stack += recurrence_of(term)
        elif through_loads or term.op is not Op.LOAD:
            stack += term.inputs


def leaves(*roots: Term) -> list[Term]:
    """The unknowns that terms are arithmetic on, each once."""
    unknowns = []
    seen: set[Term] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        if term.op in LEAVES:
            unknowns.append(term)
        else:
            stack += term.inputs
    return unknowns


def recurrence_of(carried: Term) -> tuple[Term, Term]:
    """A loop-carried variable's first value, and its value in the next iteration."""
    loop = carried.loop
    return loop.initial[carried], loop.next.get(carried, carried)


def reads_ids(*roots: Term) -> bool:
    """Whether they depend on `threadIdx` or `blockIdx`."""
    return any(term.op in IDS for term in subterms(*roots))


def reads_memory(*roots: Term) -> bool:
    return any(term.op is Op.LOAD for term in subterms(*roots))
