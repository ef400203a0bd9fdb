import itertools
import random

from oxide_analyzers.prover.properties.layouts import when_equal
from oxide_analyzers.prover.smt.arithmetic import quotient, remainder
from oxide_analyzers.prover.smt.expressions import ONE, ZERO, VariableRole, constant, variable
from oxide_analyzers.prover.smt.logic import TRUE
from oxide_analyzers.prover.smt.ranges import IntRange
from oxide_analyzers.prover.smt.substitution import VariableSubstitution
from tests.analyzers.prover.evaluation import evaluate
from tests.analyzers.prover.kernels import RACES, status, store_at

PLANAR_TO_INTERLEAVED = """
    rem.u32 %r1, %index, %n; div.u32 %r2, %index, %n; rem.u32 %r3, %r2, 3; div.u32 %r4, %r2, 3;
    mad.lo.u32 %r5, %r4, %n, %r1; mad.lo.u32 %r5, %r5, {channels}, %r3;
"""


def test_a_change_of_layout_is_proved_and_one_with_a_wrong_stride_is_not():
    body = PLANAR_TO_INTERLEAVED + store_at("%r5")
    assert status(RACES, body.format(channels=3), assume=["n > 0"]) == "proved"
    assert status(RACES, body.format(channels=2), assume=["n > 0"]) == "violated"


def test_the_lemma_is_true_of_any_two_threads_with_one_offset():
    rng = random.Random(3)
    first, second = (variable(VariableRole.THREAD_INDEX, IntRange(0, 17)) for _ in range(2))
    size = variable(VariableRole.UNIFORM, IntRange(1, 3))
    radices = [size, constant(2), constant(3)]
    lemma_count = 0
    for _ in range(60):
        width, height = rng.choices(radices, k=2)
        row = quotient(first, width)
        digits = [remainder(first, width), remainder(row, height), quotient(first, width * rng.choice(radices))]
        offset, weight = ZERO, ONE
        for digit in rng.sample(digits, 3):
            offset += digit * weight
            weight *= rng.choice(radices)
        lemma = when_equal(offset, VariableSubstitution({first: second}))
        lemma_count += lemma is not TRUE
        for size_value in (1, 2, 3):
            offsets = [evaluate(offset, {first: index, size: size_value}) for index in range(18)]
            for one, other in itertools.combinations(range(18), 2):
                if offsets[one] == offsets[other]:
                    assert evaluate(lemma, {first: one, second: other, size: size_value})
    assert lemma_count > 20
