"""Simplify a disjunction of path conditions, so that threads which meet after a branch lose its test again."""

import itertools
from collections.abc import Sequence

from oxide_analyzers.prover.smt.expressions import AndExpr, Expr, NotExpr
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, conjuncts, negate

_MAX_TABLE_TESTS = 10


def simplified_any_of(conditions: Sequence[Expr]) -> Expr:
    """Their disjunction, without the tests that make no difference to it."""
    disjunction = any_of(*conditions)
    tests = _tests_in(disjunction)
    if tests is None:
        return _resolved(conditions)
    table = _TruthTable(tests)
    true_rows = table.rows_where(disjunction)
    if true_rows == table.all_rows:
        return TRUE
    if not true_rows:
        return FALSE
    return _without(disjunction, table.irrelevant_tests(true_rows))


def _tests_in(condition: Expr) -> list[Expr] | None:
    """The comparisons that it is made of, or None if they are too many for a truth table."""
    tests = []
    stack = [condition]
    while stack:
        expr = stack.pop()
        if isinstance(expr, (AndExpr, NotExpr)):
            stack += expr.children
        elif expr not in tests:
            tests.append(expr)
            if len(tests) > _MAX_TABLE_TESTS:
                return None
    return tests


class _TruthTable:
    """A set of rows is an integer with a bit for each. In row `r`, test `i` holds if bit `i` of `r` is set."""

    def __init__(self, tests: Sequence[Expr]) -> None:
        row_count = 1 << len(tests)
        self.all_rows = (1 << row_count) - 1
        self._rows_of_test: dict[Expr, int] = {}
        for index, test in enumerate(tests):
            self._rows_of_test[test] = sum(1 << row for row in range(row_count) if (row >> index) & 1)

    def rows_where(self, condition: Expr) -> int:
        if isinstance(condition, NotExpr):
            return self.all_rows ^ self.rows_where(condition.operand)
        if isinstance(condition, AndExpr):
            rows = self.all_rows
            for conjunct in condition.children:
                rows &= self.rows_where(conjunct)
            return rows
        return self._rows_of_test[condition]

    def irrelevant_tests(self, true_rows: int) -> set[Expr]:
        """Those that can be flipped without changing the result."""
        irrelevant = set()
        for index, (test, rows_of_test) in enumerate(self._rows_of_test.items()):
            where_it_holds = true_rows & rows_of_test
            where_it_fails = true_rows & ~rows_of_test
            distance_of_flipped_rows = 1 << index
            if where_it_holds >> distance_of_flipped_rows == where_it_fails:
                irrelevant.add(test)
        return irrelevant


def _without(condition: Expr, irrelevant: set[Expr]) -> Expr:
    if isinstance(condition, NotExpr):
        return negate(_without(condition.operand, irrelevant))
    if isinstance(condition, AndExpr):
        return all_of(*[_without(conjunct, irrelevant) for conjunct in condition.children])
    return TRUE if condition in irrelevant else condition


def _resolved(conditions: Sequence[Expr]) -> Expr:
    """Replaces `a && c` and `a && !c` by `a`, for as long as there is such a pair."""
    alternatives = [frozenset(conjuncts(condition)) for condition in conditions]
    while pair := _complementary_pair(alternatives):
        first, second = pair
        alternatives = [alternative for alternative in alternatives if alternative not in pair]
        alternatives.append(first & second)
    return any_of(*[all_of(*alternative) for alternative in alternatives])


def _complementary_pair(alternatives: Sequence[frozenset[Expr]]) -> tuple[frozenset[Expr], frozenset[Expr]] | None:
    for first, second in itertools.combinations(alternatives, 2):
        only_first = first - second
        only_second = second - first
        if 1 in (len(only_first), len(only_second)) and all_of(*only_first) is negate(all_of(*only_second)):
            return first, second
    return None
