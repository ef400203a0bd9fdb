"""Integer and boolean expressions in a normal form.

Terms are interned, and sums of products are multiplied out, so `w * 2` and `2 * w` are one
object. They have no width: `lanes` gives up on any value that wrapping could have changed.
"""

import itertools
import threading
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary


class Op(Enum):
    CONST = auto()  # (value,)
    BOOL = auto()  # (value,)
    THREAD = auto()  # (axis,)
    BLOCK = auto()
    BLOCK_SIZE = auto()
    GRID_SIZE = auto()
    PARAMETER = auto()  # (name,): an integer that the launch chooses
    FLAG = auto()  # (name,): a boolean that the launch chooses
    LENGTH = auto()  # (name,): the length of a buffer
    GENERIC = auto()  # (name,): a const generic of the kernel
    LOAD = auto()  # (buffer, version, index)
    OPAQUE = auto()  # (label, *inputs): some pure function of its inputs
    FOREIGN = auto()  # (serial,): anything at all
    CARRIED = auto()  # (loop, slot): a variable at the top of a loop's iteration
    SUM = auto()  # ((factors, coefficient), ...)
    PRODUCT = auto()
    DIV = auto()
    REM = auto()
    SHL = auto()
    SHR = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    MIN = auto()
    MAX = auto()
    INVERT = auto()
    LESS = auto()
    EQUAL = auto()
    NOT = auto()
    ALL = auto()
    IF = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and terms hash it all the time


IDS = (Op.THREAD, Op.BLOCK)
SIZES = (Op.BLOCK_SIZE, Op.GRID_SIZE)
SYMBOLS = (Op.PARAMETER, Op.FLAG, Op.LENGTH, Op.GENERIC)
_BOOLEAN = (Op.BOOL, Op.FLAG, Op.LESS, Op.EQUAL, Op.NOT, Op.ALL)
_MAX_MONOMIALS = 48
_MAX_DEGREE = 8
_MAX_CONSTANT = 2**128

Monomial = tuple["Term", ...]


class Term:
    __slots__ = ("__weakref__", "args", "depth", "inputs", "op", "serial")

    def __init__(self, op: Op, args: tuple[Any, ...]) -> None:
        self.op = op
        self.args = args
        self.serial = next(_serials)
        if op is Op.SUM:
            self.inputs: tuple[Term, ...] = tuple([factor for factors, _ in args for factor in factors])
        else:
            self.inputs = tuple([arg for arg in args if type(arg) is Term])
        self.depth: int = args[0].depth if op is Op.CARRIED else 0
        """The nesting depth of the innermost loop that the value depends on."""
        for term in self.inputs:
            if term.depth > self.depth:
                self.depth = term.depth

    @property
    def value(self) -> int | None:
        return int(self.args[0]) if self.op is Op.CONST or self.op is Op.BOOL else None

    @property
    def is_boolean(self) -> bool:
        if self.op is Op.IF:
            return self.inputs[1].is_boolean or self.inputs[2].is_boolean
        return self.args[0].first[self].is_boolean if self.op is Op.CARRIED else self.op in _BOOLEAN

    def __add__(self, other: "Term | int") -> "Term":
        return total([*monomials(self), *monomials(lift(other))])

    def __sub__(self, other: "Term | int") -> "Term":
        return total([*monomials(self), *((factors, -c) for factors, c in monomials(lift(other)))])

    def __mul__(self, other: "Term | int") -> "Term":
        left, right = monomials(self), monomials(lift(other))
        products = [(tuple(sorted(f + g, key=_order)), c * d) for f, c in left for g, d in right]
        if len(products) > _MAX_MONOMIALS or any(len(factors) > _MAX_DEGREE for factors, _ in products):
            return make(Op.PRODUCT, self, lift(other))
        return total(products)


class Loop:
    """The recurrence of one loop: its variables in the first iteration, and from one to the next."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.first: dict[Term, Term] = {}
        self.next: dict[Term, Term] = {}
        self.again = FALSE
        """Whether a thread goes on to another iteration."""
        self.synchronises = False

    def carry(self, first: Term) -> Term:
        term = make(Op.CARRIED, self, len(self.first))
        self.first[term] = first
        return term


_serials = itertools.count()
_interned: WeakValueDictionary[tuple[Op, tuple[Any, ...]], Term] = WeakValueDictionary()
_interning_lock = threading.Lock()


def make(op: Op, *args: Any) -> Term:
    key = (op, args)
    if op is Op.CARRIED:  # a key would keep the loop, and through it the term, alive for ever
        return Term(op, args)
    term = _interned.get(key)
    if term is None:
        with _interning_lock:
            term = _interned.setdefault(key, Term(op, args))
    return term


@lru_cache(maxsize=4096)
def const(value: int) -> Term:
    return make(Op.CONST, value) if abs(value) <= _MAX_CONSTANT else opaque("overflow")


@lru_cache(maxsize=4096)
def foreign(serial: int) -> Term:
    return make(Op.FOREIGN, serial)


def lift(value: Term | int) -> Term:
    return value if isinstance(value, Term) else const(value)


def opaque(label: str, *inputs: Term) -> Term:
    return make(Op.OPAQUE, label, *inputs)


TRUE, FALSE = make(Op.BOOL, True), make(Op.BOOL, False)
ZERO, ONE = const(0), const(1)
THREAD, BLOCK, BLOCK_SIZE, GRID_SIZE = (tuple(make(op, axis) for axis in range(3)) for op in IDS + SIZES)


def _order(term: Term) -> int:
    return term.serial


def monomials(term: Term) -> tuple[tuple[Monomial, int], ...]:
    if term.op is Op.SUM:
        return term.args
    if term.op is Op.CONST:
        return (((), term.args[0]),) if term.args[0] else ()
    return (((term,), 1),)


def total(parts: list[tuple[Monomial, int]]) -> Term:
    totals: dict[Monomial, int] = {}
    for factors, coefficient in parts:
        totals[factors] = totals.get(factors, 0) + coefficient
    kept = [(factors, c) for factors, c in totals.items() if c]
    if not kept:
        return const(0)
    if any(abs(c) > _MAX_CONSTANT for _, c in kept):
        return opaque("overflow", *(factor for factors, _ in kept for factor in factors))
    if len(kept) == 1:
        factors, coefficient = kept[0]
        if not factors:
            return const(coefficient)
        if coefficient == 1 and len(factors) == 1:
            return factors[0]
    kept.sort(key=lambda part: [factor.serial for factor in part[0]])
    return make(Op.SUM, *kept)


def global_id(axis: int) -> Term:
    return BLOCK[axis] * BLOCK_SIZE[axis] + THREAD[axis]


def flat_thread() -> Term:
    """A thread's rank in its block, which decides its warp and lane."""
    return (THREAD[2] * BLOCK_SIZE[1] + THREAD[1]) * BLOCK_SIZE[0] + THREAD[0]


def binary(op: Op, a: Term, b: Term) -> Term:
    """A division, shift, bit operation, minimum or maximum."""
    if op is Op.AND and a.op is Op.CONST and b.op is not Op.CONST:
        a, b = b, a
    x, y = a.value, b.value
    if op is Op.AND and b.op is Op.INVERT:
        return a - binary(Op.AND, a, b.args[0])
    if y is not None and 0 <= y < 128 and op in (Op.SHL, Op.SHR):
        return a * (1 << y) if op is Op.SHL else binary(Op.DIV, a, const(1 << y))
    if op is Op.AND and y is not None and y > 0 and y & (y + 1) == 0:
        return binary(Op.REM, a, const(y + 1))
    if y == 1 and op in (Op.DIV, Op.REM):
        return a if op is Op.DIV else ZERO
    if x is not None and y is not None and x >= 0 and y >= 0 and (folded := _fold(op, x, y)) is not None:
        return const(folded)
    if op in (Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX) and a.serial > b.serial:
        a, b = b, a
    return make(op, a, b)


def _fold(op: Op, x: int, y: int) -> int | None:
    if op in (Op.DIV, Op.REM):
        return divmod(x, y)[op is Op.REM] if y else None
    return {Op.AND: x & y, Op.OR: x | y, Op.XOR: x ^ y, Op.MIN: min(x, y), Op.MAX: max(x, y)}.get(op)


def div_ceil(a: Term, b: Term) -> Term:
    return binary(Op.DIV, a + b - 1, b)


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


def less(a: Term, b: Term) -> Term:
    x, y = a.value, b.value
    if x is not None and y is not None:
        return truth(x < y)
    return FALSE if a is b else make(Op.LESS, a, b)


def equal(a: Term, b: Term) -> Term:
    if a.value is not None and b.value is not None:
        return truth(a.value == b.value)
    if a is b and a.op not in (Op.OPAQUE, Op.LOAD, Op.FOREIGN):  # a float may be NaN
        return TRUE
    return make(Op.EQUAL, *sorted((a, b), key=_order))


def negate(a: Term) -> Term:
    if a.op is Op.BOOL:
        return truth(a is FALSE)
    return a.inputs[0] if a.op is Op.NOT else make(Op.NOT, a)


def conjuncts(a: Term) -> tuple[Term, ...]:
    return a.inputs if a.op is Op.ALL else () if a is TRUE else (a,)


def both(*terms: Term) -> Term:
    parts = {part for term in terms for part in conjuncts(term)}
    if FALSE in parts or any(part.op is Op.NOT and part.args[0] in parts for part in parts):
        return FALSE
    if len(parts) <= 1:
        return parts.pop() if parts else TRUE
    return make(Op.ALL, *sorted(parts, key=_order))


def beyond(a: Term, b: Term) -> Term:
    """What `a` asks that `b` does not."""
    shared = set(conjuncts(b))
    return both(*(part for part in conjuncts(a) if part not in shared))


def either(a: Term, b: Term) -> Term:
    if a is FALSE or b is FALSE:
        return b if a is FALSE else a
    only_a, only_b = beyond(a, b), beyond(b, a)
    shared = beyond(a, only_a)
    if negate(only_a) is only_b:
        return shared
    return both(shared, negate(both(negate(only_a), negate(only_b))))


def choose(condition: Term, a: Term, b: Term) -> Term:
    if a is b or condition.op is Op.BOOL:
        return b if condition is FALSE else a
    if a.is_boolean and b.is_boolean:
        return either(both(condition, a), both(negate(condition), b))
    return make(Op.IF, condition, a, b)


def subterms(*roots: Term, through_loads: bool = True) -> Iterator[Term]:
    """Every term that the roots depend on, through loop variables too."""
    seen: set[Term] = set()
    stack = list(roots)
    while stack:
        term = stack.pop()
        if term in seen:
            continue
        seen.add(term)
        yield term
        if term.op is Op.CARRIED:
            loop = term.args[0]
            stack += (loop.first[term], loop.next.get(term, term))
        elif through_loads or term.op is not Op.LOAD:
            stack += term.inputs
