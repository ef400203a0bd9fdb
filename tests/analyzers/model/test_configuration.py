"""Seeded properties of what is known of `cfg` options."""

import itertools
import random

import pytest

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.syntax.conditions import Option, feature
from tests.analyzers.syntax import random_conditions

FEATURES = [feature("gpu"), feature("fast")]
OF_COMPILER = [Option("unix"), Option("target_os", "cuda")]
OF_BUILD_SCRIPT = [Option("has_nvcc")]
OPTIONS = FEATURES + OF_COMPILER + OF_BUILD_SCRIPT


def subsets(options):
    return [set(subset) for size in range(len(options) + 1) for subset in itertools.combinations(options, size)]


def possible_builds(configuration):
    """Each set of options that rustc may turn out to be given."""
    undecided = []
    if not configuration.knows_compiler:
        undecided += OF_COMPILER
    if configuration.awaits_build_script:
        undecided += OF_BUILD_SCRIPT
    return [configuration.options | more for more in subsets(undecided)]


@pytest.mark.parametrize("seed", range(4))
def test_what_is_said_to_be_known_holds_in_every_build_that_may_follow(seed):
    chance = random.Random(seed)
    answers = set()
    for _ in range(200):
        options = frozenset(chance.choice(subsets(OPTIONS)))
        configuration = Configuration(options, chance.random() < 0.5, chance.random() < 0.5)
        condition = random_conditions.condition(chance, OPTIONS)
        builds = possible_builds(configuration)
        answer = configuration.holds(condition)
        answers.add(answer)
        if answer is None:
            assert len(builds) > 1, (configuration, condition)
        else:
            assert {random_conditions.truth(condition, build) for build in builds} == {answer}, condition
    assert answers == {True, False, None}


def test_a_feature_is_always_known():
    assert Configuration(awaits_build_script=True).holds(feature("gpu")) is False
