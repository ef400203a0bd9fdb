"""Seeded properties of the parser of `cfg` conditions."""

import random

import pytest

from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import ALWAYS, NEVER, AllOf, Option
from tests.analyzers.syntax import random_conditions

OPTIONS = [Option("unix"), Option("all"), Option("größe"), Option("feature", "a"), Option("feature", "b, // c)")]
seeded = pytest.mark.parametrize("seed", range(4))


@seeded
def test_a_condition_parses_to_itself_however_it_is_written(seed):
    chance = random.Random(seed)
    for _ in range(100):
        tree = random_conditions.condition(chance, OPTIONS)
        text = random_conditions.written(chance, tree)
        assert conditions.parse(text) == tree, text
        assert conditions.parse(str(tree)) == tree


@seeded
def test_it_holds_as_for_rustc_and_depends_only_on_its_own_options(seed):
    chance = random.Random(seed)
    for _ in range(100):
        first = random_conditions.condition(chance, OPTIONS)
        second = chance.choice([ALWAYS, first, random_conditions.condition(chance, OPTIONS)])
        set_options = set(chance.sample(OPTIONS, chance.randrange(len(OPTIONS))))
        expected = random_conditions.truth(AllOf((first, second)), set_options)

        conjunction = conditions.both(first, second)
        relevant = set_options.intersection(conditions.options_in(conjunction))
        assert conditions.holds(conjunction, relevant.__contains__) is expected, conjunction


@seeded
def test_half_typed_text_never_raises_and_is_left_to_rustc(seed):
    chance = random.Random(seed)
    for _ in range(50):
        text = str(AllOf((random_conditions.condition(chance, OPTIONS[:4]),)))
        for end in range(len("all("), len(text)):
            assert conditions.parse(text[:end]) is ALWAYS, text[:end]


@pytest.mark.parametrize(
    "text", ["", "1", "a b", "feature = a", "not(a, b)", "not()", "neither(a)", "not(" * 1000 + "a" + ")" * 1000]
)
def test_text_that_is_no_condition_counts_as_true(text):
    assert conditions.parse(text) is ALWAYS


def test_the_literals():
    assert (conditions.parse("true"), conditions.parse("false,")) == (ALWAYS, NEVER)
