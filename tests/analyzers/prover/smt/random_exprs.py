"""Random expressions, each with a Python function that computes what it should be."""

import operator

from oxide_analyzers.prover.smt import arithmetic, logic
from oxide_analyzers.prover.smt.expressions import VariableRole, constant, variable
from oxide_analyzers.prover.smt.ranges import IntRange

RANGES = (IntRange(0, 5), IntRange(-3, 3), IntRange(1, 4))
# Each builder, and its meaning on plain values.
ARITHMETIC = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (arithmetic.minimum, min),
    (arithmetic.maximum, max),
    (lambda a, b: arithmetic.quotient(abs_of(a), abs_of(b) + 1), lambda a, b: abs(a) // (abs(b) + 1)),
    (lambda a, b: arithmetic.remainder(abs_of(a), abs_of(b) + 1), lambda a, b: abs(a) % (abs(b) + 1)),
]
BY_CONSTANT = [
    (operator.mul, operator.mul),
    (arithmetic.floor_divide, operator.floordiv),
    (arithmetic.modulo, operator.mod),
]
COMPARISONS = [(logic.at_most, operator.le), (logic.less, operator.lt), (logic.equal, operator.eq)]
CONNECTIVES = [(logic.all_of, operator.and_), (lambda a, b: logic.any_of(logic.negate(a), b), operator.le)]
abs_of = arithmetic.absolute


class ExprWriter:
    """Its methods give an expression, and a function from the values of `variables` to the expression's value."""

    def __init__(self, rng):
        self.rng = rng
        self.variables = [variable(VariableRole.THREAD_INDEX, values) for values in RANGES]

    def point(self):
        return {unknown: self.rng.randint(*unknown.range) for unknown in self.variables}

    def integer(self, depth):
        kind = self.rng.choice(["binary", "by constant", "by constant", "choice"] if depth else ["leaf"])
        if kind == "binary":
            return self.applied(ARITHMETIC, self.integer(depth - 1), self.integer(depth - 1))
        if kind == "by constant":
            number = self.rng.choice([2, 3, 4, 6, 8])
            return self.applied(BY_CONSTANT, self.integer(depth - 1), (number, lambda point: number))
        if kind == "choice":
            choice = (arithmetic.if_then_else, lambda condition, a, b: a if condition else b)
            return self.applied([choice], self.condition(depth - 1), self.integer(depth - 1), self.integer(0))
        if self.rng.random() < 0.3:
            number = self.rng.randint(-4, 4)
            return constant(number), lambda point: number
        unknown = self.rng.choice(self.variables)
        return unknown, lambda point: point[unknown]

    def condition(self, depth):
        if depth and self.rng.random() < 0.3:
            return self.applied(CONNECTIVES, self.condition(depth - 1), self.condition(depth - 1))
        return self.applied(COMPARISONS, self.integer(depth), self.integer(0))

    def applied(self, table, *operands):
        build, compute = self.rng.choice(table)
        exprs, meanings = zip(*operands, strict=True)
        return build(*exprs), lambda point: compute(*[meaning(point) for meaning in meanings])
