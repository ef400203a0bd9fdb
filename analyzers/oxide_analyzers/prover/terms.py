"""Integers as polynomials over atoms, and conditions on them. Equal terms are one object.

A term has two ranges: all its values, and those that it has while sizes and counters are small.
"""

import itertools
import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntFlag, auto
from functools import reduce
from operator import or_
from typing import Any

Range = tuple[int, int]
Monomial = tuple["Term", ...]
_NONE = frozenset["Term"]()


class Trait(IntFlag):
    """What is true of a term if it is true of any part."""

    PLAIN = 0
    VAGUE = auto()  # a loop's summary has lost something
    DATA = auto()  # it comes from memory
    POINTER = auto()


class Term:
    __slots__ = ("__weakref__", "args", "leaves", "op", "serial", "small", "traits", "whole")

    op: str
    args: tuple[Any, ...]
    whole: Range
    small: Range
    traits: int
    leaves: frozenset["Term"]
    """The variables in it that differ between threads or iterations."""
    serial: int

    def __add__(self, other: "Term | int") -> "Term":
        return total([*monomials(self), *monomials(lift(other))])

    def __sub__(self, other: "Term | int") -> "Term":
        return total([*monomials(self), *((factors, -weight) for factors, weight in monomials(lift(other)))])

    def __mul__(self, other: "Term | int") -> "Term":
        pairs = itertools.product(monomials(self), monomials(lift(other)))
        return total((tuple(sorted(a + b, key=_serial)), m * n) for (a, m), (b, n) in pairs)

    @property
    def value(self) -> int | None:
        return self.whole[0] if self.whole[0] == self.whole[1] else None

    @property
    def inputs(self) -> Iterable["Term"]:
        if self.op == "sum":
            return (factor for factors, _ in self.args for factor in factors)
        return (one for one in self.args if isinstance(one, Term))


_made = weakref.WeakValueDictionary[tuple[str, tuple[Any, ...]], Term]()
_serials = itertools.count()


def _serial(term: Term) -> int:
    return term.serial


def _make(op: str, args: tuple[Any, ...], whole: Range, small: Range | None = None, traits: int = 0) -> Term:
    if (term := _made.get((op, args))) is None:
        term = _made[op, args] = Term()
        term.op, term.args, term.whole, term.small, term.serial = op, args, whole, small or whole, next(_serials)
        inputs = list(term.inputs)
        term.traits = reduce(or_, (one.traits for one in inputs), int(traits))
        term.leaves = _NONE.union(*(one.leaves for one in inputs))
    return term


def const(value: int) -> Term:
    return _make("sum", (((), value),) if value else (), (value, value))


def lift(value: Term | int) -> Term:
    return value if isinstance(value, Term) else const(value)


ZERO, ONE = const(0), const(1)
TRUE = _make("all", (), (1, 1))
FALSE = _make("not", (TRUE,), (0, 0))


def variable(whole: Range, small: Range | None = None, traits: int = 0, varies: bool = False) -> Term:
    if whole[0] == whole[1]:
        return const(whole[0])
    term = _make("variable", (next(_serials),), whole, small, traits)
    term.leaves = frozenset([term] * varies)
    return term


def applied(name: str, args: Iterable[Term], whole: Range, small: Range | None = None, traits: int = 0) -> Term:
    """Some function, of which only the range is known."""
    return _make("apply", ((name, whole, small, int(traits)), *args), whole, small, traits)


def monomials(term: Term) -> tuple[tuple[Monomial, int], ...]:
    return term.args if term.op == "sum" else (((term,), 1),)


def _times(a: Range, b: Range) -> Range:
    ends = (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    return min(ends), max(ends)


def _range(parts: Iterable[tuple[Monomial, int]], which: str) -> Range:
    low = high = 0
    for factors, weight in parts:
        ends = (weight, weight)
        for factor in factors:
            ends = _times(ends, getattr(factor, which))
        low, high = low + ends[0], high + ends[1]
    return low, high


def total(parts: Iterable[tuple[Monomial, int]]) -> Term:
    weights: dict[Monomial, int] = {}
    for factors, weight in parts:
        weights[factors] = weights.get(factors, 0) + weight
    kept = tuple(sorted((one for one in weights.items() if one[1]), key=lambda one: [f.serial for f in one[0]]))
    if len(kept) == 1 and kept[0][1] == 1 and len(kept[0][0]) == 1:
        return kept[0][0][0]
    return _made.get(("sum", kept)) or _make("sum", kept, _range(kept, "whole"), _range(kept, "small"))


def constant_part(term: Term) -> int:
    parts = monomials(term)
    return parts[0][1] if parts and not parts[0][0] else 0


def content(term: Term) -> int:
    """The greatest number that plainly divides it."""
    return math.gcd(*(weight for _, weight in monomials(term)))


def scaled_down(term: Term, by: int) -> Term:
    return total((factors, weight // by) for factors, weight in monomials(term))


def _split(term: Term, by: int) -> tuple[Term, Term]:
    """As `by * first + second`."""
    parts = monomials(term)
    whole = [(factors, weight // by) for factors, weight in parts if weight % by == 0 or not factors]
    return total(whole), total((f, w if f else w % by) for f, w in parts if w % by or not f)


def divided(term: Term, by: int) -> Term:
    """Rounded down."""
    exact, rest = _split(term, by)
    low, high = (end // by for end in rest.whole)
    if low == high:
        return exact + low
    if (common := math.gcd(by, content(rest))) > 1:
        return exact + divided(scaled_down(rest, common), by // common)
    if rest.op == "div":
        return exact + divided(rest.args[0], rest.args[1] * by)
    return exact + _make("div", (rest, by), (low, high), (rest.small[0] // by, rest.small[1] // by))


def modulo(term: Term, by: int) -> Term:
    rest = _split(term, by)[1]
    if rest.whole[0] // by == rest.whole[1] // by:
        return rest - rest.whole[0] // by * by
    if (common := math.gcd(by, content(rest))) > 1:
        return modulo(scaled_down(rest, common), by // common) * common
    if rest.op == "mod" and rest.args[1] % by == 0:
        return modulo(rest.args[0], by)
    is_tight = 0 <= rest.small[0] <= rest.small[1] < by
    return _make("mod", (rest, by), (0, by - 1), rest.small if is_tight else None)


def quotient(a: Term, b: Term) -> Term:
    """Of numbers that are not negative. It says nothing where `b` is zero."""
    return (
        divided(a, b.value) if b.value else _make("quotient", (a, b), (0, max(a.whole[1], 1)), (0, max(a.small[1], 1)))
    )


def remainder(a: Term, b: Term) -> Term:
    ends = [(0, max(1, min(x[1], y[1]))) for x, y in ((a.whole, b.whole), (a.small, b.small))]
    return modulo(a, b.value) if b.value else _make("remainder", (a, b), ends[0], ends[1])


def choose(condition: Term, a: Term, b: Term) -> Term:
    """What both have in common stays outside, so that a pointer or a stride is still seen."""
    if condition.value is not None or a is b:
        return b if condition is FALSE else a
    if condition.op == "not":
        return choose(condition.args[0], b, a)
    others = dict(monomials(b))
    common = total(one for one in monomials(a) if others.get(one[0]) == one[1])
    a, b = (one - common if common is not ZERO else one for one in (a, b))
    if a.value is not None and b.value is not None and (a, b) != (ONE, ZERO):
        return common + b + choose(condition, ONE, ZERO) * (a - b)
    factor = math.gcd(content(a), content(b))
    a, b = (scaled_down(one, factor) if factor > 1 else one for one in (a, b))
    ends = [(min(x[0], y[0]), max(x[1], y[1])) for x, y in ((a.whole, b.whole), (a.small, b.small))]
    return common + _make("if", (condition, a, b), ends[0], ends[1]) * factor


def least(a: Term, b: Term) -> Term:
    if (is_less := at_most(a, b)).value is not None:
        return a if is_less is TRUE else b
    ends = [(min(x[0], y[0]), min(x[1], y[1])) for x, y in ((a.whole, b.whole), (a.small, b.small))]
    return _make("min", (a, b), ends[0], ends[1])


def _on_a_choice(term: Term, test: Callable[[int], bool]) -> Term | None:
    """A test of a number that one condition decides is that condition."""
    choice = term - constant_part(term) if len(monomials(term)) <= 2 else ZERO
    (factors, weight), *more = monomials(choice) or [((), 0)]
    if more or len(factors) != 1 or factors[0].op != "if" or factors[0].args[1:] != (ONE, ZERO):
        return None
    condition, base = factors[0].args[0], constant_part(term)
    return either(both(condition, truth(test(base + weight))), both(negated(condition), truth(test(base))))


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


def at_most(a: Term | int, b: Term | int) -> Term:
    excess = lift(a) - b
    if excess.whole[1] <= 0 or excess.whole[0] > 0:
        return truth(excess.whole[1] <= 0)
    if found := _on_a_choice(excess, lambda value: value <= 0):
        return found
    base = constant_part(excess)
    excess = scaled_down(excess - base, factor := content(excess - base)) - (-base // factor)
    if monomials(excess)[-1][1] < 0:  # so that a test and its opposite share a term
        return _make("not", (_make("le", (ONE - excess,), (0, 1)),), (0, 1))
    return _make("le", (excess,), (0, 1))


def less(a: Term | int, b: Term | int) -> Term:
    return negated(at_most(b, a))


def equal(a: Term | int, b: Term | int) -> Term:
    gap = lift(a) - b
    if gap.value is not None or gap.whole[0] > 0 or gap.whole[1] < 0:
        return truth(gap.value == 0)
    base = constant_part(gap)
    if base % (factor := content(gap - base)):
        return FALSE
    found = _on_a_choice(gap, lambda value: value == 0)
    return found or _make("eq", (scaled_down(gap, factor if monomials(gap)[-1][1] > 0 else -factor),), (0, 1))


def negated(condition: Term) -> Term:
    return condition.args[0] if condition.op == "not" else _make("not", (condition,), (0, 1))


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.op == "all" else (condition,)


def both(*conditions: Term) -> Term:
    parts = {part for condition in conditions for part in conjuncts(condition)}
    if FALSE in parts or any(one.op == "not" and parts.issuperset(conjuncts(one.args[0])) for one in parts):
        return FALSE
    return parts.pop() if len(parts) == 1 else _make("all", tuple(sorted(parts, key=_serial)), (0, 1))


def either(*conditions: Term) -> Term:
    return negated(both(*map(negated, conditions)))


def subterms(*roots: Term) -> Iterator[Term]:
    """Each after its own parts."""
    seen: set[Term] = set()
    stack = [(root, False) for root in roots]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            stack += [(term, True), *((one, False) for one in term.inputs if one not in seen)]


def _summed(*parts: tuple[Monomial, int]) -> Term:
    return total(one for factors, weight in parts for one in monomials(reduce(Term.__mul__, factors, const(weight))))


_BUILDERS: dict[str, Callable[..., Term]] = {
    "apply": lambda about, *args: applied(about[0], args, *about[1:]),
    "div": divided,
    "mod": modulo,
    "quotient": quotient,
    "remainder": remainder,
    "if": choose,
    "min": least,
    "le": lambda excess: at_most(excess, 0),
    "eq": lambda gap: equal(gap, 0),
    "not": negated,
    "all": both,
}


def substitution(changes: Mapping[Term, Term]) -> Callable[[Term], Term]:
    """The variables must be ones that vary."""
    done, changed = dict(changes), frozenset(changes)

    def visit(term: Term) -> Term:
        if term.leaves.isdisjoint(changed):
            return term
        if term not in done:
            if term.op == "sum":
                done[term] = _summed(*((tuple(map(visit, factors)), weight) for factors, weight in term.args))
            else:
                done[term] = _BUILDERS[term.op](*(visit(a) if isinstance(a, Term) else a for a in term.args))
        return done[term]

    return visit


def in_order(leaves: Iterable[Term]) -> list[Term]:
    return sorted(leaves, key=_serial)
