"""Replace variables by expressions: a loop counter by an iteration, or one thread's ids by another's."""

from collections.abc import Callable, Mapping

from oxide_analyzers.prover.smt import arithmetic, logic
from oxide_analyzers.prover.smt.expressions import (
    AndExpr,
    ApplicationExpr,
    AtMostZeroExpr,
    Expr,
    FloorDivExpr,
    IfExpr,
    IsZeroExpr,
    MinExpr,
    ModuloExpr,
    NotExpr,
    QuotientExpr,
    RemainderExpr,
    SumExpr,
    Summand,
    VariableExpr,
    constant,
    polynomial,
    varying_in,
)

# For the kinds that have nothing but children.
_BUILDERS: dict[type[Expr], Callable[..., Expr]] = {
    QuotientExpr: arithmetic.quotient,
    RemainderExpr: arithmetic.remainder,
    IfExpr: arithmetic.if_then_else,
    MinExpr: arithmetic.minimum,
    AtMostZeroExpr: lambda operand: logic.at_most(operand, 0),
    IsZeroExpr: lambda operand: logic.equal(operand, 0),
    NotExpr: logic.negate,
    AndExpr: logic.all_of,
}


class VariableSubstitution:
    """Call it on an expression. It remembers its results, so keep one for many expressions."""

    def __init__(self, replacements: Mapping[VariableExpr, Expr]) -> None:
        """Uniform variables cannot be replaced."""
        self._replaced = frozenset(replacements)
        self._results = dict[Expr, Expr](replacements.items())

    def __call__(self, expr: Expr) -> Expr:
        if expr.varying.isdisjoint(self._replaced):
            return expr
        if expr not in self._results:
            self._results[expr] = self._rebuilt(expr)
        return self._results[expr]

    def _rebuilt(self, expr: Expr) -> Expr:
        children = [self(child) for child in expr.children]
        match expr:
            case VariableExpr():
                return expr
            case SumExpr():
                return self._multiplied_out(expr)
            case ApplicationExpr():
                return expr.function(*children)
            case FloorDivExpr():
                return arithmetic.floor_divide(children[0], expr.divisor)
            case ModuloExpr():
                return arithmetic.modulo(children[0], expr.divisor)
        return _BUILDERS[type(expr)](*children)

    def _multiplied_out(self, expr: SumExpr) -> Expr:
        summands: list[Summand] = []
        for monomial, coefficient in expr.summands:
            product = constant(coefficient)
            for atom in monomial:
                product *= self(atom)
            summands += product.summands
        return polynomial(summands)


class PartSubstitution(VariableSubstitution):
    """Replaces any parts that vary, and not only variables."""

    def __init__(self, replacements: Mapping[Expr, Expr]) -> None:
        self._replaced = varying_in(replacements)
        self._results = dict(replacements)
