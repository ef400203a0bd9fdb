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
    ExclusiveOr,
    Expr,
    QuotientExpr,
    RemainderExpr,
    RunningTotal,
    SumExpr,
    Ticket,
    UninterpretedFunction,
    coefficient_gcd,
    constant_term,
    divide_exactly,
    has_label,
    in_creation_order,
    leading_coefficient,
    multiplier_of,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import all_of, any_of, at_most, equal, less, negate

_MAX_PAIRED_COFACTORS = 8


def with_lemmas(condition: Expr) -> Expr:
    """The condition, and what is known of the divisions, labelled functions and products in it."""
    facts = [condition]
    seen: set[Expr] = set()
    # A lemma about a division may bring in another.
    while unseen := [expr for expr in subexpressions(*facts) if expr not in seen]:
        seen.update(unseen)
        divisions = [expr for expr in unseen if isinstance(expr, (QuotientExpr, RemainderExpr))]
        facts += [_division_lemma(*division.children) for division in divisions]
    exprs = in_creation_order(seen)
    facts += _running_total_lemmas(exprs)
    facts += _ticket_lemmas(exprs)
    facts += _exclusive_or_lemmas(exprs)
    facts += _product_lemmas(exprs)
    return all_of(*facts)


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


def _ticket_lemmas(exprs: Sequence[Expr]) -> Iterator[Expr]:
    """Two holders' ranges of one counter do not overlap, and neither goes past the counter's limit."""
    tickets = [expr for expr in exprs if isinstance(expr, ApplicationExpr) and has_label(expr, Ticket)]
    for first, second in itertools.combinations(tickets, 2):
        label = first.function.label
        if not isinstance(label, Ticket) or label != second.function.label:
            continue
        first_length, *first_identity = first.children
        second_length, *second_identity = second.children
        agreements = list(map(equal, first_identity, second_identity))
        is_same_counter = all_of(*agreements[: label.counter_arguments])
        is_same_holder = all_of(*agreements[label.counter_arguments :])
        are_apart = any_of(at_most(first + first_length, second), at_most(second + second_length, first))
        yield any_of(negate(is_same_counter), is_same_holder, are_apart)
        yield all_of(at_most(first + first_length, 2**label.bits), at_most(second + second_length, 2**label.bits))


def _exclusive_or_lemmas(exprs: Sequence[Expr]) -> Iterator[Expr]:
    """`x ^ m` pairs numbers off: it is its own inverse, and only a zero mask leaves a number as it is."""
    applications = [expr for expr in exprs if has_label(expr, ExclusiveOr)][:_MAX_PAIRED_COFACTORS]
    for result in applications:
        for value, mask in itertools.permutations(result.children):
            yield _are_equivalent(equal(result, value), equal(mask, 0))
            yield at_most(result, value + mask)
    for first, second in itertools.combinations(applications, 2):
        orders = itertools.product(itertools.permutations(first.children), itertools.permutations(second.children))
        for (first_value, first_mask), (second_value, second_mask) in orders:
            is_injective = _are_equivalent(equal(first, second), equal(first_value, second_value))
            is_own_inverse = _are_equivalent(equal(first, second_value), equal(second, first_value))
            yield any_of(negate(equal(first_mask, second_mask)), all_of(is_injective, is_own_inverse))


def _are_equivalent(left: Expr, right: Expr) -> Expr:
    return any_of(all_of(left, right), all_of(negate(left), negate(right)))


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
            cofactor = multiplier_of(factor, expr)
            cofactor = _primitive_part(cofactor - constant_term(cofactor))
            if cofactor not in cofactors[factor]:
                cofactors[factor][cofactor] = None
                worklist.append(cofactor)
    return {factor: list(of_factor) for factor, of_factor in cofactors.items()}


def _primitive_part(expr: Expr) -> Expr:
    """The one form that all constant multiples of a polynomial have."""
    sign = -1 if leading_coefficient(expr) < 0 else 1
    return divide_exactly(expr, sign * coefficient_gcd(expr))
