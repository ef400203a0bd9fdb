from oxide_analyzers.emulator.findings import UninitializedRead
from oxide_analyzers.prover.counterexamples.findings import CertainPanic
from tests.analyzers.prover.kernels import BOUNDS, RACES, TILE, decide, load_data, status, store_at, tile_address

CHECKED = "cvt.u64.u32 %rd1, {0}; setp.ge.u64 %p2, %rd1, %length; @%p2 bra PANIC; ret; PANIC: trap;"
NEXT_ELEMENT = "setp.ge.u32 %p1, %index, %n; @%p1 ret; add.u32 %r1, %index, 1;" + CHECKED.format("%r1")
COVERS_N = "grid.x == (n + 63) / 64"
HALF_A_TILE = f"""
    {tile_address("%thread")} setp.lt.u32 %p1, %thread, 32; @%p1 st.shared.u32 [%rd18], 1;
    bar.sync 0; ld.shared.u32 %r1, [%rd18];
"""


def test_a_check_that_every_launch_fails_is_a_fault():
    constant = decide(BOUNDS, NEXT_ELEMENT, blocks=2, assume=["n == 128", "data.len() == 128"])
    assert isinstance(constant.counterexample.finding, CertainPanic)
    assert constant.counterexample.finding.threads[0].thread == (63, 0, 0)
    assert status(BOUNDS, NEXT_ELEMENT, assume=[COVERS_N, "data.len() == n"]) == "violated"


def test_a_check_that_only_some_sizes_or_data_fail_is_a_precondition():
    assert status(BOUNDS, NEXT_ELEMENT, assume=[COVERS_N]) == "proved"
    assert status(BOUNDS, NEXT_ELEMENT, assume=[COVERS_N, "data.len() >= n"]) == "proved"
    assert status(BOUNDS, CHECKED.format("%index"), assume=[COVERS_N, "data.len() == n"]) == "proved"
    gather = load_data("%r1", "%thread") + CHECKED.format("%r1")
    assert status(BOUNDS, gather, blocks=1, assume=["data.len() == 64"]) == "proved"


def test_unwritten_shared_memory_is_a_fault_if_it_reaches_the_output():
    finding = decide(RACES, HALF_A_TILE + store_at("%index", "%r1"), TILE).counterexample.finding
    assert isinstance(finding, UninitializedRead)
    assert status(RACES, HALF_A_TILE + "@!%p1 ret;" + store_at("%index", "%r1"), TILE) == "proved"
