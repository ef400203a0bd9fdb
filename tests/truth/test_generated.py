"""A few random programs. `python -m tests.truth.generated` tries more."""

from collections import Counter

from tests.truth import generated, hosts
from tests.truth.programs.writer import program_of
from tests.truth.scoring import Outcome

SEEDS = range(1, 11)


def test_no_false_proof_and_no_false_error(tmp_path):
    judgements = generated.run(generated.product_at(seconds=60), SEEDS, tmp_path)
    assert [str(judgement) for judgement in judgements if judgement.is_wrong] == []
    counts = Counter(outcome for judgement in judgements for outcome in judgement.outcomes)
    assert counts[Outcome.REPORTED] > 2 * counts[Outcome.MISSED]
    assert counts[Outcome.PROVED] > counts[Outcome.UNPROVED]

    # A second run has all its results, and so needs no product.
    assert generated.run(None, SEEDS, tmp_path) == judgements


def test_hosts_run_and_about_half_reach_a_mistake(tmp_path):
    programs = [program_of(seed) for seed in range(60)]
    launches = hosts.launches_of(programs, tmp_path)
    assert all(launches.values())
    planted = [program for program in programs if program.plant]
    faulty = [program for program in planted if any(map(program.plant.is_reached, launches[program.name]))]
    assert 20 <= len(faulty) <= 40
    assert len(faulty) < len(planted)
