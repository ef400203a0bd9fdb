import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from oxide_analyzers.prover.smt.arithmetic import floor_divide, if_then_else, indicator, modulo
from oxide_analyzers.prover.smt.disjunctions import simplified_any_of
from oxide_analyzers.prover.smt.expressions import ZERO, UninterpretedFunction, VariableRole, interned, variable
from oxide_analyzers.prover.smt.logic import FALSE, TRUE, all_of, any_of, at_most, equal, less, negate, not_equal
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from tests.analyzers.prover.evaluation import evaluate
from tests.analyzers.prover.smt.random_exprs import ExprWriter


def unknown(high=1000):
    return variable(VariableRole.THREAD_INDEX, IntRange(0, high))


@pytest.mark.parametrize("seed", range(4))
def test_simplifying_keeps_the_value(seed):
    writer = ExprWriter(random.Random(seed))
    for _ in range(150):
        expr, meaning = writer.condition(3) if writer.rng.random() < 0.5 else writer.integer(4)
        for point in (writer.point() for _ in range(4)):
            assert evaluate(expr, point) == meaning(point)


def test_substituting_is_evaluating_at_another_point():
    writer = ExprWriter(random.Random(5))
    first = writer.variables[0]
    mirrored = VariableSubstitution({first: -first + first.range.high})
    for _ in range(200):
        expr, meaning = writer.condition(3)
        point = writer.point()
        assert evaluate(mirrored(expr), point) == meaning(point | {first: first.range.high - point[first]})


def test_equal_expressions_are_one_object():
    row = unknown()
    column = unknown(15)
    assert (row + column) * (row - column) is row * row - column * column
    assert floor_divide(row * 16 + column, 16) is row
    assert modulo(row * 16 + column, 16) is column
    assert less(row, column) is negate(at_most(column * 2, row * 2))
    assert not_equal(indicator(less(row, 5)), 0) is less(row, 5)
    assert equal(row * 2, 7) is FALSE


def test_a_choice_keeps_what_its_arms_share_outside():
    base, left, right = [unknown() for _ in range(3)]
    condition = less(left, right)
    assert if_then_else(condition, base + left * 4, base + right * 4) is base + if_then_else(condition, left, right) * 4


def test_two_threads_that_build_an_expression_at_once_get_one_object():
    both_are_building = threading.Barrier(2)
    function = UninterpretedFunction("some", IntRange(0, 9))

    class SlowExpr(type(function())):
        def __init__(self, *fields):
            try:
                both_are_building.wait(timeout=0.2)
            except threading.BrokenBarrierError:  # the other thread is kept out, as it should be
                both_are_building.abort()
            super().__init__(*fields)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: interned(SlowExpr, function, ()), range(2))
    assert first - second is ZERO


def test_the_arms_of_a_branch_lose_its_test_where_they_meet():
    outer = less(unknown(), 5)
    inner = less(unknown(), 7)
    assert simplified_any_of([all_of(outer, inner), all_of(outer, negate(inner))]) is outer
    assert simplified_any_of([all_of(outer, inner), negate(inner), negate(outer)]) is TRUE
    assert simplified_any_of([all_of(any_of(outer, inner), negate(all_of(outer, inner)), outer, inner)]) is FALSE


def test_so_do_they_with_too_many_tests_for_a_truth_table():
    *outer, inner = [less(unknown(), 5) for _ in range(14)]
    other = less(unknown(), 9)
    arms = [all_of(*outer, inner), other, all_of(*outer, negate(inner))]
    assert simplified_any_of(arms) is any_of(all_of(*outer), other)


def test_simplifying_a_disjunction_keeps_its_value():
    writer = ExprWriter(random.Random(6))
    for _ in range(150):
        tests = [writer.condition(0)[0] for _ in range(3)]
        tests += [negate(test) for test in tests]
        arms = [all_of(*writer.rng.sample(tests, 2)) for _ in range(3)]
        point = writer.point()
        assert evaluate(simplified_any_of(arms), point) == evaluate(any_of(*arms), point)
