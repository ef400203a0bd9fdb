"""Simplify an access by what is known of the threads that make it.

Under `if tid < 64`, a compiler may write a sum as an `or`, which for the other threads would be no sum.
"""

from dataclasses import replace

import numpy as np

from oxide_analyzers.prover.properties.swizzles import ThreadTables
from oxide_analyzers.prover.smt.arithmetic import modulo
from oxide_analyzers.prover.smt.expressions import (
    Expr,
    FloorDivExpr,
    IfExpr,
    IsZeroExpr,
    ModuloExpr,
    NotExpr,
    constant,
    polynomial,
    subexpressions,
)
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, conjuncts
from oxide_analyzers.prover.smt.substitution import PartSubstitution
from oxide_analyzers.prover.symbolic.events import SymbolicAccess


def narrowed(access: SymbolicAccess, tables: ThreadTables) -> SymbolicAccess:
    """The same threads make it, at the same offsets."""
    tests_of_ids = {
        test: values for test in conjuncts(access.condition) if (values := tables.values_of(test)) is not None
    }
    if not tests_of_ids:
        return access
    takes_part = np.logical_and.reduce([values != 0 for values in tests_of_ids.values()])
    known: dict[Expr, Expr] = {}
    for part in subexpressions(access.offset, access.condition):
        values = tables.values_of(part) if isinstance(part, (FloorDivExpr, IfExpr)) else None
        if values is not None and len(distinct := set(values[takes_part])) == 1:
            known[part] = constant(int(distinct.pop()))
    with_known = PartSubstitution(known)
    condition = all_of(*tests_of_ids, with_known(access.condition))
    return replace(access, condition=condition, offset=_given(condition, with_known(access.offset)))


def _given(condition: Expr, value: Expr) -> Expr:
    """With the choices made that the condition decides."""
    outcomes = {}
    for test in conjuncts(condition):
        if isinstance(test, NotExpr):
            outcomes[test.operand] = FALSE
        else:
            outcomes[test] = TRUE
    return PartSubstitution(outcomes)(value)


def misalignment(access: SymbolicAccess, facts: Expr) -> Expr:
    """By how many bytes. Terms like `row * k` are left out, where a fact says that `k` is a multiple of enough."""
    excess = modulo(access.offset, access.alignment)
    match excess.summands:
        case [((ModuloExpr() as part,), factor)]:
            return modulo(_without_multiples(part.dividend, part.divisor, facts), part.divisor) * factor
    return excess


def _without_multiples(offset: Expr, unit: int, facts: Expr) -> Expr:
    divisors = {}
    for fact in conjuncts(facts):
        if isinstance(fact, IsZeroExpr) and isinstance(fact.operand, ModuloExpr):
            divisors[fact.operand.dividend] = fact.operand.divisor
    return polynomial(
        (monomial, coefficient)
        for monomial, coefficient in offset.summands
        if all(coefficient * divisors.get(atom, 1) % unit for atom in monomial)
    )
