from oxide_analyzers.prover.verdicts import Inconclusive, OutOfTime, ProofObstacle
from tests.analyzers.prover.kernels import BOUNDS, RACES, SECONDS, decide, kernel, store_at, verifier


def test_without_a_search_a_fault_is_only_unknown():
    racy = verifier(kernel(store_at(0)))
    assert racy.decide(RACES, SECONDS, seeks_counterexample=False).reason == Inconclusive(RACES)
    assert racy.decide(RACES, SECONDS).status == "violated"


def test_with_no_time_nothing_is_proved():
    correct = verifier(kernel(store_at("%index")))
    assert correct.decide(RACES, -1).reason == OutOfTime(-1)
    assert correct.decide(BOUNDS, SECONDS).status == "unknown"


def test_contradictory_preconditions_prove_nothing():
    verdict = decide(RACES, store_at("%index"), assume=["n > 4", "n < 3"])
    assert verdict.reason is ProofObstacle.CONTRADICTORY_PRECONDITIONS


def test_a_block_of_any_size_has_at_most_1024_threads():
    body = "rem.u32 %r1, %thread, {0};" + store_at("%r1")
    assert decide(RACES, body.format(1024), threads=None, blocks=1).status == "proved"
    assert decide(RACES, body.format(1000), threads=None, blocks=1).status == "violated"


def test_one_fault_is_found_among_many_accesses():
    reads = "".join(f"ld.global.u32 %r1, [%out+{4 * index}];" for index in range(40))
    body = reads + "add.u32 %r2, %index, {0};" + store_at("%r2")
    assert decide(RACES, body.format(40), assume=["grid.x < 100"]).status == "proved"
    assert decide(RACES, body.format(39), assume=["grid.x < 100"]).status == "violated"
