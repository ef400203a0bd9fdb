"""Read an index as a number in mixed radix, such as `(y * width + x) * channels + channel`.

Two such numbers are equal only digit by digit. Where the digits come from dividing a flat index, as in a change of
layout, that index is then equal too. z3 is slow to find either step, so they are given to it as a lemma.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from oxide_analyzers.prover.smt.arithmetic import floor_divide
from oxide_analyzers.prover.smt.expressions import (
    ONE,
    ZERO,
    Expr,
    FloorDivExpr,
    ModuloExpr,
    QuotientExpr,
    RemainderExpr,
    atoms_of,
    constant,
    divide_by_monomial,
    in_creation_order,
    polynomial,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import TRUE, all_of, any_of, at_most, equal, less, negate


class _Digit(NamedTuple):
    value: Expr
    weight: Expr
    """A product of uniform values."""


def when_equal(offset: Expr, in_second: Callable[[Expr], Expr]) -> Expr:
    """Something that is true whenever two threads have the same value of this offset."""
    if not any(isinstance(atom, (ModuloExpr, RemainderExpr)) for atom in atoms_of(offset)):
        return TRUE
    digits = _digits_of(offset)
    if digits is None:
        return TRUE
    conditions = [at_most(1, factor) for digit in digits for factor in atoms_of(digit.weight)]
    for digit, higher in pairwise(digits):
        radix = divide_by_monomial(higher.weight, digit.weight)
        if radix is None:
            return TRUE
        conditions.append(_is_below(digit.value, radix))
    divisions = [expr for expr in subexpressions(offset) if isinstance(expr, (QuotientExpr, RemainderExpr))]
    conditions += [all_of(at_most(0, each.children[0]), at_most(1, each.children[1])) for each in divisions]
    is_well_formed = all_of(*conditions)
    determined = _determined_by(digit.value for digit in digits)
    are_equal = all_of(*[equal(value, in_second(value)) for value in determined])
    return any_of(negate(all_of(is_well_formed, in_second(is_well_formed))), are_equal)


def _digits_of(offset: Expr) -> list[_Digit] | None:
    """The lowest first. None if something that varies has a negative weight, or is multiplied by its like."""
    by_weight = defaultdict[Expr, Expr](lambda: ZERO)
    for monomial, coefficient in offset.summands:
        varying = [atom for atom in monomial if atom.varying]
        if not varying:
            continue
        if len(varying) > 1 or coefficient < 0:
            return None
        weight = polynomial([(tuple(atom for atom in monomial if not atom.varying), coefficient)])
        by_weight[weight] += varying[0]
    digits = [_Digit(value, weight) for weight, value in by_weight.items()]
    return sorted(digits, key=lambda digit: [(len(factors), scale) for factors, scale in digit.weight.summands])


def _is_below(digit: Expr, radix: Expr) -> Expr:
    """`i / w / h < c` is asked as `i < w * h * c`, which is how a kernel tests it."""
    flat_index, divisor = _as_quotient(digit)
    return all_of(at_most(0, flat_index), less(flat_index, divisor * radix))


def _as_quotient(value: Expr) -> tuple[Expr, Expr]:
    """A dividend and a divisor. `i / w / h` and `i / (w * h)` have the same."""
    if isinstance(value, QuotientExpr):
        dividend, divisor = value.children
    elif isinstance(value, FloorDivExpr):
        dividend, divisor = value.dividend, constant(value.divisor)
    else:
        return value, ONE
    flat_index, inner_divisor = _as_quotient(dividend)
    return flat_index, inner_divisor * divisor


def _determined_by(digits: Iterable[Expr]) -> list[Expr]:
    """The digits, and each number whose quotient and remainder by some uniform divisor are among those."""
    known = {_as_quotient(digit): digit for digit in digits}
    while newly_known := [dividend for dividend in _dividends(known) if _as_quotient(dividend) not in known]:
        known |= {_as_quotient(dividend): dividend for dividend in newly_known}
    return in_creation_order(known.values())


def _dividends(known: dict[tuple[Expr, Expr], Expr]) -> Iterator[Expr]:
    for value in known.values():
        if isinstance(value, ModuloExpr):
            flat_index, divisor = _as_quotient(value.dividend)
            forms = [_as_quotient(floor_divide(value.dividend, value.divisor)), (flat_index, divisor * value.divisor)]
            if any(form in known for form in forms):
                yield value.dividend
        elif isinstance(value, RemainderExpr) and not value.children[1].varying:
            flat_index, divisor = _as_quotient(value.children[0])
            if (flat_index, divisor * value.children[1]) in known:
                yield value.children[0]
