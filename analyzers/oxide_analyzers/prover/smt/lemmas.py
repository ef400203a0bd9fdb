"""True statements that are added to a formula, to tell the solver what its atoms mean.

Multiplication and division by unknowns are undecidable in general. These few facts are linear once each product
counts as an unknown of its own, and they are enough for row-major indexing.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from oxide_analyzers.prover.smt.arithmetic import quotient, remainder
from oxide_analyzers.prover.smt.expressions import (
    ZERO,
    ApplicationExpr,
    Expr,
    QuotientExpr,
    RemainderExpr,
    RunningTotal,
    SumExpr,
    UninterpretedFunction,
    coefficient_gcd,
    constant_term,
    divide_exactly,
    in_creation_order,
    leading_coefficient,
    polynomial,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import all_of, any_of, at_most, equal, less, negate

_MAX_PAIRED_COFACTORS = 8


def with_lemmas(condition: Expr) -> Expr:
    """The condition, and what is known of the divisions, running totals and products in it."""
    facts = [condition]
    seen: set[Expr] = set()
    # A lemma about a division may bring in another.
    while unseen := [expr for expr in subexpressions(*facts) if expr not in seen]:
        seen.update(unseen)
        divisions = [expr for expr in unseen if isinstance(expr, (QuotientExpr, RemainderExpr))]
        facts += [_division_lemma(*division.children) for division in divisions]
    exprs = in_creation_order(seen)
    return all_of(*facts, *_running_total_lemmas(exprs), *_product_lemmas(exprs))


def _division_lemma(dividend: Expr, divisor: Expr) -> Expr:
    """`a == a / b * b + a % b` and `a % b < b`, wherever the division is defined."""
    whole_part = quotient(dividend, divisor)
    rest = remainder(dividend, divisor)
    is_undefined = any_of(at_most(divisor, 0), less(dividend, 0))
    return any_of(is_undefined, all_of(equal(whole_part * divisor + rest, dividend), less(rest, divisor)))


def _running_total_lemmas(exprs: Sequence[Expr]) -> Iterator[Expr]:
    """A running total is 0 in the first iteration, and no less in a later iteration than in an earlier one."""
    uses = defaultdict[UninterpretedFunction, list[Expr]](list)
    for expr in exprs:
        if isinstance(expr, ApplicationExpr) and isinstance(expr.function.label, RunningTotal):
            uses[expr.function].append(expr)
            iteration = expr.children[0]
            yield any_of(less(0, iteration), equal(expr, 0))
    for totals in uses.values():
        for earlier, later in itertools.permutations(totals, 2):
            is_in_order = at_most(earlier.children[0], later.children[0])
            same_arguments = map(equal, earlier.children[1:], later.children[1:])
            yield any_of(negate(all_of(is_in_order, *same_arguments)), at_most(earlier, later))


def _product_lemmas(exprs: Sequence[Expr]) -> Iterator[Expr]:
    """Where a sum has `n * q` in it and `q` is not 0, that part is at least `n` away from 0.

    This is why two indices `row * n + column` differ if their rows do. So a uniform `n` also gets the lemma for the
    difference of any two of its cofactors.
    """
    for factor, cofactors in _cofactors(exprs).items():
        differences = []
        if not factor.varying:
            pairs = itertools.combinations(cofactors[:_MAX_PAIRED_COFACTORS], 2)
            differences = [_primitive_part(first - second) for first, second in pairs]
        for cofactor in dict.fromkeys(cofactors + differences):
            if cofactor is ZERO:
                continue
            yield _product_lemma(factor, cofactor)
            if factor.range.low < 0:
                yield _product_lemma(-factor, cofactor)


def _product_lemma(factor: Expr, cofactor: Expr) -> Expr:
    product = factor * cofactor
    is_positive = all_of(at_most(1, cofactor), at_most(factor, product))
    is_negative = all_of(at_most(cofactor, -1), at_most(product, -factor))
    is_factor_negative = less(factor, 0)
    is_zero = all_of(equal(cofactor, 0), equal(product, 0))
    return any_of(is_factor_negative, is_positive, is_negative, is_zero)


def _cofactors(exprs: Sequence[Expr]) -> dict[Expr, list[Expr]]:
    """For each atom that is part of a product, the polynomials that it is multiplied by."""
    cofactors = defaultdict[Expr, dict[Expr, None]](dict)  # the inner dictionary is an ordered set
    worklist: list[Expr] = [expr for expr in exprs if isinstance(expr, SumExpr)]
    for expr in worklist:
        products = [monomial for monomial, _ in expr.summands if len(monomial) > 1]
        for factor in dict.fromkeys(itertools.chain(*products)):
            cofactor = _multiplier_of(factor, expr)
            cofactor = _primitive_part(cofactor - constant_term(cofactor))
            if cofactor not in cofactors[factor]:
                cofactors[factor][cofactor] = None
                worklist.append(cofactor)
    return {factor: list(of_factor) for factor, of_factor in cofactors.items()}


def _multiplier_of(factor: Expr, expr: Expr) -> Expr:
    """`q`, where `expr` is `factor * q` plus summands that lack the factor."""
    summands = []
    for monomial, coefficient in expr.summands:
        if factor in monomial:
            position = monomial.index(factor)
            summands.append((monomial[:position] + monomial[position + 1 :], coefficient))
    return polynomial(summands)


def _primitive_part(expr: Expr) -> Expr:
    """The one form that all constant multiples of a polynomial have."""
    sign = -1 if leading_coefficient(expr) < 0 else 1
    return divide_exactly(expr, sign * coefficient_gcd(expr))
