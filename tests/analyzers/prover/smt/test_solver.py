import itertools
import random

from oxide_analyzers.prover.smt import solver
from oxide_analyzers.prover.smt.arithmetic import quotient, remainder
from oxide_analyzers.prover.smt.expressions import RunningTotal, UninterpretedFunction, VariableRole, variable
from oxide_analyzers.prover.smt.logic import all_of, equal, less, not_equal
from oxide_analyzers.prover.smt.ranges import IntRange
from tests.analyzers.prover.smt.random_exprs import ExprWriter

MILLISECONDS = 60_000
SIZES = IntRange(0, 2**32)


def indices(count):
    return [variable(VariableRole.THREAD_INDEX, SIZES) for _ in range(count)]


def test_it_agrees_with_trying_every_point():
    writer = ExprWriter(random.Random(1))
    axes = [range(unknown.range.low, unknown.range.high + 1) for unknown in writer.variables]
    points = [dict(zip(writer.variables, values, strict=True)) for values in itertools.product(*axes)]
    answers = set()
    for _ in range(80):
        condition, meaning = writer.condition(2)
        can_hold = any(map(meaning, points))
        assert solver.is_unsatisfiable(condition, MILLISECONDS) != can_hold
        model = solver.find_model(condition, MILLISECONDS)
        assert (model is not None) == can_hold
        if model is not None:
            assert meaning({unknown: model.value_of(unknown) for unknown in writer.variables})
        answers.add(can_hold)
    assert answers == {True, False}


def test_row_major_indices_differ_for_any_width():
    width = variable(VariableRole.UNIFORM, SIZES)
    row, column, other_row, other_column = indices(4)
    collide = all_of(not_equal(row, other_row), equal(row * width + column, other_row * width + other_column))
    assert solver.is_unsatisfiable(all_of(collide, less(column, width), less(other_column, width)), MILLISECONDS)
    assert not solver.is_unsatisfiable(all_of(collide, less(column, width)), MILLISECONDS)


def test_a_quotient_and_a_remainder_give_the_dividend_back():
    dividend, divisor = indices(2)
    rebuilt = quotient(dividend, divisor) * divisor + remainder(dividend, divisor)
    assert solver.is_unsatisfiable(all_of(less(0, divisor), not_equal(rebuilt, dividend)), MILLISECONDS)
    assert not solver.is_unsatisfiable(not_equal(rebuilt, dividend), MILLISECONDS)


def test_only_a_running_total_never_decreases():
    earlier, later = indices(2)
    for label, is_monotonic in ((RunningTotal(), True), ("any", False)):
        function = UninterpretedFunction(label, SIZES)
        decreases = all_of(less(earlier, later), less(function(later), function(earlier)))
        assert solver.is_unsatisfiable(decreases, MILLISECONDS) == is_monotonic
