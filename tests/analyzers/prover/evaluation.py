"""The value of an expression for given values of its variables, worked out with no help from the prover."""

import math
import operator

from oxide_analyzers.prover.smt import expressions
from oxide_analyzers.prover.symbolic.bitwise import BitwiseAndLabel, PowerOfTwoLabel

FUNCTIONS_OF_CHILDREN = {
    expressions.QuotientExpr: operator.floordiv,
    expressions.RemainderExpr: operator.mod,
    expressions.MinExpr: min,
    expressions.IfExpr: lambda condition, if_true, if_false: if_true if condition else if_false,
    expressions.AtMostZeroExpr: lambda operand: operand <= 0,
    expressions.IsZeroExpr: lambda operand: operand == 0,
    expressions.NotExpr: operator.not_,
    expressions.AndExpr: lambda *conjuncts: all(conjuncts),
}
LABELLED_FUNCTIONS = {
    BitwiseAndLabel: operator.and_,
    expressions.ExclusiveOr: operator.xor,
    PowerOfTwoLabel: lambda exponent: 2**exponent,
}


class UninterpretedError(Exception):
    """The expression applies a function that may be any."""


def evaluate(root, variables):
    """It also checks that each part is within the range that it claims."""
    values = dict(variables)
    for expr in expressions.subexpressions(root):
        if expr not in values:
            values[expr] = int(value_from_children(expr, values))
        assert expr.range.low <= values[expr] <= expr.range.high, type(expr)
    return values[root]


def value_from_children(expr, values):
    children = [values[child] for child in expr.children]
    match expr:
        case expressions.SumExpr():
            return sum(coefficient * math.prod(map(values.get, monomial)) for monomial, coefficient in expr.summands)
        case expressions.FloorDivExpr():
            return children[0] // expr.divisor
        case expressions.ModuloExpr():
            return children[0] % expr.divisor
        case expressions.ApplicationExpr():
            if type(expr.function.label) not in LABELLED_FUNCTIONS:
                raise UninterpretedError
            return LABELLED_FUNCTIONS[type(expr.function.label)](*children)
    return FUNCTIONS_OF_CHILDREN[type(expr)](*children)
