"""Ask z3 whether a condition can hold. No other module knows z3.

z3's default context is not thread-safe, so a process proves one thing at a time.
"""

import math
from collections.abc import Sequence

import z3

from oxide_analyzers.prover.smt import smtlib
from oxide_analyzers.prover.smt.expressions import AndExpr, AtMostZeroExpr, Expr, NotExpr, subexpressions
from oxide_analyzers.prover.smt.lemmas import with_lemmas
from oxide_analyzers.prover.smt.logic import FALSE


class SolverModel:
    """Values of the atoms that make a condition true."""

    def __init__(self, model: z3.ModelRef, exprs: Sequence[Expr]) -> None:
        self._model = model
        self.exprs = exprs
        """All the parts of the formula that was solved."""

    def value_of(self, integer: Expr) -> int:
        total = 0
        for monomial, coefficient in integer.summands:
            total += coefficient * math.prod(self._value_of_atom(atom) for atom in monomial)
        return total

    def holds(self, condition: Expr) -> bool:
        if isinstance(condition, AndExpr):
            return all(map(self.holds, condition.children))
        if isinstance(condition, NotExpr):
            return not self.holds(condition.operand)
        value = self.value_of(condition.children[0])
        return value <= 0 if isinstance(condition, AtMostZeroExpr) else value == 0

    def _value_of_atom(self, atom: Expr) -> int:
        """An atom that the formula lacks is as near zero as it can be."""
        value = self._model[z3.Int(smtlib.name_of(atom))]
        return atom.range.nearest_to(0) if value is None else int(value.as_long())


def is_unsatisfiable(condition: Expr, milliseconds: int, tries_products: bool = True) -> bool:
    """True only if the condition can never hold. Running out of time gives False.

    The linear abstraction is tried first, since z3 decides it quickly. The real products are the second try.
    """
    if condition.constant is not None:
        return condition is FALSE
    exprs = list(subexpressions(with_lemmas(condition)))
    answer = _loaded_solver(exprs, milliseconds, abstracts_products=True).check()
    if answer == z3.sat and tries_products and _has_products(exprs):
        answer = _loaded_solver(exprs, milliseconds // 4, abstracts_products=False).check()
    return bool(answer == z3.unsat)


def find_model(condition: Expr, milliseconds: int) -> SolverModel | None:
    """None if the condition cannot hold, or if time ran out."""
    if condition is FALSE:
        return None
    exprs = list(subexpressions(with_lemmas(condition)))
    solver = _loaded_solver(exprs, milliseconds, abstracts_products=False)
    return SolverModel(solver.model(), exprs) if solver.check() == z3.sat else None


def is_always_satisfiable(premise: Expr, condition: Expr, milliseconds: int) -> bool | None:
    """Whether, for all uniform values that meet the premise, some varying ones meet the condition. None if unknown."""
    uniform_parts = [expr for expr in subexpressions(condition) if not expr.varying]
    exprs = list(subexpressions(*uniform_parts, with_lemmas(premise)))
    solver = z3.Solver()
    solver.set("timeout", max(milliseconds, 1))
    solver.from_string(smtlib.script_against_all(exprs, with_lemmas(premise), condition))
    answer = solver.check()
    return None if answer == z3.unknown else bool(answer == z3.unsat)


def _loaded_solver(exprs: Sequence[Expr], milliseconds: int, abstracts_products: bool) -> z3.Solver:
    solver = z3.SimpleSolver()
    solver.set("timeout", max(milliseconds, 1))
    solver.from_string(smtlib.script_of(exprs, abstracts_products))
    return solver


def _has_products(exprs: Sequence[Expr]) -> bool:
    return any(len(monomial) > 1 for expr in exprs for monomial, _ in expr.summands)
