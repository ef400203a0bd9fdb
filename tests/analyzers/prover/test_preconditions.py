import random

import pytest

from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.preconditions import HostUnknown, PreconditionError, equals, fixed_inputs, integer
from oxide_analyzers.prover.smt.expressions import constant
from oxide_analyzers.prover.smt.logic import FALSE, TRUE
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.symbolic.precondition_formulas import PreconditionTranslator, narrowed_range

INPUTS = {"n": 48, "in": 0, "x.len()": 2304, "pair.0": -3, "größe": 5}
TRANSLATOR = PreconditionTranslator(
    {name: constant(value) for name, value in INPUTS.items()},
    grid=[constant(3), constant(2), constant(1)],
    block=[constant(16), constant(4), constant(1)],
)


def conditions(*texts):
    return [parse_precondition(text).condition for text in texts]


def formula(text):
    return TRANSLATOR.condition(parse_precondition(text).condition)


@pytest.mark.parametrize(
    "text",
    [
        "n % 16 == 0 && x.len() >= n * n",
        " grid.x * block.x == n\t",
        "grid.y + block.y != 7",
        "in == 1 || pair.0 == -3",
        "!(n < 48) && !in",
        "n / 5 - größe <= 4",
        "0 < größe < n",
        "min(n, 7) == 7 && max(n, 7) == 48",
        "(n > 1) + (n > 2) == 2",
        "n == 0x30 && x.len() == 2_304",
    ],
)
def test_a_condition_and_its_negation(text):
    assert formula(text) is TRUE
    assert formula(f"!({text})") is FALSE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a condition"),
        ("n ==", "is not a condition"),
        ("n = 4", "is not a condition"),
        ("(" * 500, "is not a condition"),
        ("n > 1.5", "may use only"),
        ("n << 1 > 0", "may use only"),
        ("~n", "may use only"),
        ("pow(n, 2) > 0", "may use only"),
        ("m > 0", "`m` is not an input of the kernel; there is: n, in, .*, grid.x"),
    ],
)
def test_what_cannot_be_read_says_why(text, message):
    with pytest.raises(PreconditionError, match=message):
        formula(text)


def test_any_text_is_a_condition_or_a_clear_error():
    rng = random.Random(3)
    tokens = "n x.len() 4 0 ( ) ( ) + - * / % == < >= && || ! min( , . ' \\ \0 [ é if".split()
    parsed_count = 0
    for _ in range(2000):
        try:
            formula(" ".join(rng.choices(tokens, k=rng.randint(1, 5))))
        except PreconditionError:
            continue
        parsed_count += 1
    assert parsed_count > 50


def test_plain_clauses_narrow_an_input():
    whole = IntRange(0, 255)
    assert narrowed_range("n", whole, conditions("n > 1 && n < 9", "m == 3")) == IntRange(2, 8)
    assert narrowed_range("n", whole, conditions("n >= 1", "n <= 900")) == IntRange(1, 255)
    assert narrowed_range("n", whole, conditions("n == 4")) == IntRange(4, 4)
    assert narrowed_range("n", whole, conditions("n != 4", "n < 3 || n > 5", "!(n < 3)", "n < m")) == whole
    assert narrowed_range("n", whole, conditions("n == 256")) == whole


def test_the_inputs_that_are_fixed():
    assert fixed_inputs(conditions("a==4 && b == -1", "c == d", "e == 1 || e == 2", "f <= 0")) == {"a", "b"}


def test_unknowns_of_the_host_are_equal_only_if_their_indices_are():
    assert TRANSLATOR.condition(equals(HostUnknown(0), HostUnknown(0))) is TRUE
    assert TRANSLATOR.condition(equals(HostUnknown(0), HostUnknown(1))).constant is None
    assert TRANSLATOR.condition(equals(integer(-3), conditions("pair.0")[0])) is TRUE
