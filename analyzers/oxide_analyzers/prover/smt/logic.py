"""Build conditions: connectives and comparisons. Each is simplified, so that equal tests tend to be one object."""

from collections.abc import Callable

from oxide_analyzers.prover.smt.expressions import (
    ONE,
    ZERO,
    AndExpr,
    AtMostZeroExpr,
    Expr,
    IfExpr,
    IsZeroExpr,
    NotExpr,
    as_expr,
    coefficient_gcd,
    constant_term,
    divide_exactly,
    in_creation_order,
    interned,
    leading_coefficient,
)

TRUE: Expr = interned(AndExpr, ())
FALSE: Expr = interned(NotExpr, TRUE)


def truth(value: bool) -> Expr:
    return TRUE if value else FALSE


def negate(condition: Expr) -> Expr:
    if isinstance(condition, NotExpr):
        return condition.operand
    return interned(NotExpr, condition)


def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    return condition.children if isinstance(condition, AndExpr) else (condition,)


def all_of(*conditions: Expr) -> Expr:
    parts = {part for condition in conditions for part in conjuncts(condition)}
    for part in parts:
        if isinstance(part, NotExpr) and parts.issuperset(conjuncts(part.operand)):
            return FALSE
    if len(parts) == 1:
        return parts.pop()
    return interned(AndExpr, tuple(in_creation_order(parts)))


def any_of(*conditions: Expr) -> Expr:
    return negate(all_of(*map(negate, conditions)))


def at_most(left: Expr | int, right: Expr | int) -> Expr:
    excess = as_expr(left) - right
    if excess.range.high <= 0:
        return TRUE
    if excess.range.low > 0:
        return FALSE
    if condition := _test_of_indicator(excess, lambda value: value <= 0):
        return condition
    # Over the integers, `g * x + c <= 0` is `x <= floor(-c / g)`.
    offset = constant_term(excess)
    variable_part = excess - offset
    divisor = coefficient_gcd(variable_part)
    excess = divide_exactly(variable_part, divisor) - (-offset // divisor)
    if leading_coefficient(excess) < 0:  # so that a test and its opposite share an expression
        return negate(interned(AtMostZeroExpr, ONE - excess))
    return interned(AtMostZeroExpr, excess)


def less(left: Expr | int, right: Expr | int) -> Expr:
    return negate(at_most(right, left))


def between(low: int, value: Expr, high: int) -> Expr:
    """Both ends are included."""
    return all_of(at_most(low, value), at_most(value, high))


def equal(left: Expr | int, right: Expr | int) -> Expr:
    difference = as_expr(left) - right
    if difference.constant == 0:
        return TRUE
    if difference.range.low > 0 or difference.range.high < 0:
        return FALSE
    offset = constant_term(difference)
    divisor = coefficient_gcd(difference - offset)
    if offset % divisor:
        return FALSE
    if condition := _test_of_indicator(difference, lambda value: value == 0):
        return condition
    if leading_coefficient(difference) < 0:
        divisor = -divisor
    return interned(IsZeroExpr, divide_exactly(difference, divisor))


def not_equal(left: Expr | int, right: Expr | int) -> Expr:
    return negate(equal(left, right))


def _test_of_indicator(expr: Expr, test: Callable[[int], bool]) -> Expr | None:
    """If `expr` is `a + b * (1 if c else 0)`, any test of it is a test of `c`. Otherwise this gives None."""
    offset = constant_term(expr)
    variable_summands = expr.summands[1:] if offset else expr.summands
    match variable_summands:
        case [((IfExpr() as choice,), coefficient)] if choice.if_true is ONE and choice.if_false is ZERO:
            when_true = all_of(choice.condition, truth(test(offset + coefficient)))
            when_false = all_of(negate(choice.condition), truth(test(offset)))
            return any_of(when_true, when_false)
    return None
