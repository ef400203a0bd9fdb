from oxide_analyzers.prover.verdicts import ProofObstacle, UnsizedBuffers
from tests.analyzers.prover.kernels import BOUNDS, TILE, decide, load_data, status, store_at, tile_address

GUARDED_LOAD = "cvt.u64.u32 %rd1, %index; setp.{test}.u64 %p1, %rd1, %length; @%p1 {leave};" + load_data(
    "%r1", "%index"
)
FILL_TILE = tile_address("%thread") + "st.shared.u32 [%rd18], 0;"
DYNAMIC_TILE = ".extern .shared .align 4 .b8 tile[];"


def test_a_guard_that_is_off_by_one_is_violated():
    assert status(BOUNDS, GUARDED_LOAD.format(test="ge", leave="ret")) == "proved"
    counterexample = decide(BOUNDS, GUARDED_LOAD.format(test="gt", leave="ret")).counterexample
    assert counterexample.finding.location.index == counterexample.relevant_scalars["data.len()"]


def test_a_thread_that_traps_does_not_go_on():
    assert status(BOUNDS, GUARDED_LOAD.format(test="ge", leave="trap")) == "proved"


def test_a_shared_array_has_the_length_that_it_is_declared_with():
    assert status(BOUNDS, FILL_TILE, TILE, threads=64) == "proved"
    verdict = decide(BOUNDS, FILL_TILE, TILE, threads=65, shared_lengths=(("tile", 64),))
    assert verdict.counterexample.finding.location.index == 64


def test_dynamic_shared_memory_has_the_size_that_the_launch_gives():
    assert status(BOUNDS, FILL_TILE, DYNAMIC_TILE, shared_bytes=256) == "proved"
    assert status(BOUNDS, FILL_TILE, DYNAMIC_TILE, shared_bytes=64) == "violated"
    assert decide(BOUNDS, FILL_TILE, DYNAMIC_TILE).remarks == (UnsizedBuffers(frozenset([None])),)


def test_a_raw_pointer_is_left_aside():
    proof = decide(BOUNDS, store_at("%index"))
    assert proof.remarks == (UnsizedBuffers(frozenset(["out"])),)
    assert not proof.covered_lines


def test_a_local_array_ends_where_the_next_variable_of_its_frame_starts():
    body = """
        .local .align 4 .b8 __local_depot0[48]; .reg .b64 %SPL; mov.u64 %SPL, __local_depot0;
        add.u64 %rd1, %SPL, 16; add.u64 %rd2, %SPL, 32;
        mad.wide.u32 %rd1, %n, 4, %rd1; st.local.u32 [%rd1], 0;
    """
    assert status(BOUNDS, body, assume=["n < 4"]) == "proved"
    location = decide(BOUNDS, body, assume=["n < 5"]).counterexample.finding.location
    assert (location.offset, location.buffer_size) == (16, 16)


def test_a_vector_must_be_aligned_as_a_whole():
    body = "mul.lo.u32 %r1, %index, %n; mad.wide.u32 %rd1, %r1, 4, %out; ld.global.v4.u32 {%r2, %r3, %r4, %r5}, [%rd1];"
    assert status(BOUNDS, body, assume=["n % 4 == 0", "n < 100"], blocks=2) == "proved"
    assert decide(BOUNDS, body, assume=["n == 10"], blocks=2).counterexample.finding.size == 16


def test_a_loaded_pointer_is_unknown():
    body = "ld.global.u64 %rd1, [%out]; ld.global.u32 %r1, [%rd1];"
    assert decide(BOUNDS, body).reason is ProofObstacle.UNKNOWN_POINTER
