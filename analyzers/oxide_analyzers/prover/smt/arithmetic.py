"""Build the integers that are not polynomials: divisions, choices and minima."""

import math

from oxide_analyzers.prover.smt.expressions import (
    ONE,
    ZERO,
    Expr,
    FloorDivExpr,
    IfExpr,
    MinExpr,
    ModuloExpr,
    NotExpr,
    QuotientExpr,
    RemainderExpr,
    Summand,
    coefficient_gcd,
    divide_exactly,
    interned,
    polynomial,
)
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, at_most


def floor_divide(dividend: Expr, divisor: int) -> Expr:
    """The divisor is positive."""
    whole_part, rest = _split_off_multiples(dividend, divisor)
    quotients = rest.range.floor_divided(divisor)
    if quotients.low == quotients.high:
        return whole_part + quotients.low
    common_factor = math.gcd(divisor, coefficient_gcd(rest))
    if common_factor > 1:
        return whole_part + floor_divide(divide_exactly(rest, common_factor), divisor // common_factor)
    if isinstance(rest, FloorDivExpr):
        return whole_part + floor_divide(rest.dividend, rest.divisor * divisor)
    return whole_part + interned(FloorDivExpr, rest, divisor)


def modulo(dividend: Expr, divisor: int) -> Expr:
    """The divisor is positive, and the result is never negative."""
    _, rest = _split_off_multiples(dividend, divisor)
    quotients = rest.range.floor_divided(divisor)
    if quotients.low == quotients.high:
        return rest - quotients.low * divisor
    common_factor = math.gcd(divisor, coefficient_gcd(rest))
    if common_factor > 1:
        return modulo(divide_exactly(rest, common_factor), divisor // common_factor) * common_factor
    if isinstance(rest, ModuloExpr) and rest.divisor % divisor == 0:
        return modulo(rest.dividend, divisor)
    return interned(ModuloExpr, rest, divisor)


def _split_off_multiples(dividend: Expr, divisor: int) -> tuple[Expr, Expr]:
    """`q` and `r` such that the dividend is `divisor * q + r`, with the plain multiples of the divisor in `q`."""
    multiples: list[Summand] = []
    rest: list[Summand] = []
    for monomial, coefficient in dividend.summands:
        is_constant_term = not monomial
        if is_constant_term or coefficient % divisor == 0:
            multiples.append((monomial, coefficient // divisor))
            rest.append((monomial, coefficient % divisor))
        else:
            rest.append((monomial, coefficient))
    return polynomial(multiples), polynomial(rest)


def quotient(dividend: Expr, divisor: Expr) -> Expr:
    """Of numbers that are not negative. It may be anything where the divisor is zero."""
    if divisor.constant:
        return floor_divide(dividend, divisor.constant)
    return interned(QuotientExpr, dividend, divisor)


def remainder(dividend: Expr, divisor: Expr) -> Expr:
    """What `quotient` leaves over."""
    if divisor.constant:
        return modulo(dividend, divisor.constant)
    return interned(RemainderExpr, dividend, divisor)


def if_then_else(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    """What the arms have in common stays outside the choice, so that a base pointer or a stride is still seen."""
    if condition is TRUE or if_true is if_false:
        return if_true
    if condition is FALSE:
        return if_false
    if isinstance(condition, NotExpr):
        return if_then_else(condition.operand, if_false, if_true)
    common = polynomial(set(if_true.summands).intersection(if_false.summands))
    if common is not ZERO:
        if_true -= common
        if_false -= common
    is_indicator = if_true is ONE and if_false is ZERO
    if if_true.constant is not None and if_false.constant is not None and not is_indicator:
        return common + if_false + indicator(condition) * (if_true - if_false)
    common_factor = math.gcd(coefficient_gcd(if_true), coefficient_gcd(if_false))
    if common_factor > 1:
        if_true = divide_exactly(if_true, common_factor)
        if_false = divide_exactly(if_false, common_factor)
    return common + interned(IfExpr, condition, if_true, if_false) * common_factor


def indicator(condition: Expr) -> Expr:
    """1 where the condition holds, and 0 elsewhere."""
    return if_then_else(condition, ONE, ZERO)


def minimum(left: Expr, right: Expr) -> Expr:
    is_left_smaller = at_most(left, right)
    if is_left_smaller is TRUE:
        return left
    if is_left_smaller is FALSE:
        return right
    return interned(MinExpr, left, right)


def maximum(left: Expr, right: Expr) -> Expr:
    return -minimum(-left, -right)


def absolute(value: Expr) -> Expr:
    if value.range.low >= 0:
        return value
    # The outer minimum changes no value, but it shows in the range that the result is not negative.
    return -minimum(minimum(value, -value), ZERO)
