import pytest

from oxide_analyzers.prover.counterexamples.findings import OverlappingCopy
from oxide_analyzers.prover.verdicts import ModelAssumption, ProofCaveat, ProofObstacle
from tests.analyzers.prover.kernels import RACES, TILE, decide, load_data, status, store_at, tile_address

EXCHANGE = f"""
    {tile_address("%thread")} st.shared.u32 [%rd18], %index;
    {{between}}
    xor.b32 %r1, %thread, {{distance}}; {tile_address("%r1")} ld.shared.u32 %r2, [%rd18];
"""
CLUSTER_BARRIER = "barrier.cluster.arrive.release; barrier.cluster.wait.acquire;"


def test_an_element_for_each_thread_is_proved_for_any_grid():
    proof = decide(RACES, "st.global.u32 [%cell], %index;")
    assert proof.status == "proved"
    assert len(proof.covered_lines) == 1


def test_an_index_without_the_block_races_only_between_blocks():
    assert status(RACES, store_at("%thread"), blocks=1) == "proved"
    counterexample = decide(RACES, store_at("%thread")).counterexample
    first, second = counterexample.finding.threads
    assert first.thread == second.thread
    assert first.block != second.block


@pytest.mark.parametrize(
    ("between", "distance", "expected"),
    [
        ("", 1, "violated"),
        ("bar.sync 0;", 32, "proved"),
        ("bar.warp.sync -1;", 1, "proved"),
        ("bar.warp.sync -1;", 32, "violated"),
        ("membar.cta;", 32, "violated"),
        (CLUSTER_BARRIER, 32, "proved"),
    ],
)
def test_what_orders_an_exchange_through_shared_memory(between, distance, expected):
    assert status(RACES, EXCHANGE.format(between=between, distance=distance), TILE) == expected


def test_a_barrier_of_half_a_warp_proves_nothing():
    assert status(RACES, EXCHANGE.format(between="bar.warp.sync 0xffff;", distance=16), TILE) != "proved"


def test_an_atomic_is_safe_only_within_its_scope():
    assert status(RACES, "atom.global.add.u32 %r1, [%out], 1;") == "proved"
    assert status(RACES, "atom.cta.global.add.u32 %r1, [%out], 1;", blocks=1) == "proved"
    assert status(RACES, "atom.cta.global.add.u32 %r1, [%out], 1;", blocks=2) != "proved"


def test_an_access_that_is_wider_than_its_stride_races():
    assert status(RACES, "st.global.u32 [%cell], %index; ld.global.u8 %r1, [%cell+3];") == "proved"
    assert status(RACES, "st.global.u32 [%cell], %index; ld.global.u8 %r1, [%cell+4];") == "violated"


def test_writes_of_one_value_are_no_race_and_are_remarked_on():
    assert decide(RACES, store_at(0, "%n")).remarks == (ProofCaveat.SAME_VALUE_WRITES,)


def test_copies_that_overlap_are_a_warning():
    verdict = decide(RACES, load_data("%r1", "%thread") + store_at("%thread", "%r1"))
    assert isinstance(verdict.counterexample.finding, OverlappingCopy)
    assert not verdict.counterexample.finding.is_error


def test_a_race_that_changes_a_value_goes_before_copies_that_overlap():
    copy = load_data("%r1", "%thread") + store_at("%thread", "%r1")
    race = f"\n{tile_address(0)} st.shared.u32 [%rd18], %thread;"
    assert decide(RACES, copy + race, TILE).counterexample.finding.is_error


def test_a_proof_with_two_buffers_assumes_that_they_do_not_overlap():
    assert ModelAssumption.DISJOINT_BUFFERS not in decide(RACES, store_at("%index")).assumptions
    copy = load_data("%r1", "%index") + store_at("%index", "%r1")
    assert ModelAssumption.DISJOINT_BUFFERS in decide(RACES, copy).assumptions


def test_a_write_through_a_loaded_pointer_is_unknown():
    verdict = decide(RACES, "ld.global.u64 %rd1, [%data];\nst.u32 [%rd1], %index;")
    assert verdict.reason is ProofObstacle.UNKNOWN_POINTER
    assert len(verdict.lines) == 1
