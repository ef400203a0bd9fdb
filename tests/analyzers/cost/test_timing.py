from dataclasses import replace

import pytest

from oxide_analyzers.cost import gpus, timing
from oxide_analyzers.cost.counters import KernelResources
from oxide_analyzers.cost.estimate import Limiter
from tests.analyzers.cost.launches import TILE, workload

STORE = "st.global.u32 [%cell], %r9;"
WIDE_COPY = """mad.wide.u32 %rd1, %index, 16, %out; ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%rd1];
    st.global.v4.u32 [%rd1], {%r4, %r3, %r2, %r1};"""


def repeated(step, before=""):
    return f"""{before} mov.u32 %r8, 0; AGAIN: {step}
        add.u32 %r8, %r8, 1; setp.lt.u32 %p1, %r8, 1000; @%p1 bra AGAIN; {STORE}"""


def estimate(body, threads=256, blocks=16384, gpu=gpus.DEFAULT):
    return timing.estimate(workload(body, TILE, threads, blocks, length=2**28), gpu)


def in_tile(pitch):
    start = f"mov.u32 %r1, tile; and.b32 %r2, %thread, 31; mad.lo.u32 %r1, %r2, {pitch}, %r1;"
    return repeated("ld.volatile.shared.u32 %r3, [%r1]; add.u32 %r9, %r9, %r3;", start)


CHASE = repeated(
    "mad.wide.u32 %rd1, %r8, 65536, %cell; ld.global.u32 %r3, [%rd1]; add.u32 %r9, %r9, %r3; "
    "setp.eq.u32 %p2, %r3, 7; @%p2 trap;"
)


@pytest.mark.parametrize(
    ("body", "threads", "blocks", "limiter"),
    [
        (STORE, 32, 1, Limiter.LAUNCH),
        (STORE, 32, 500_000, Limiter.BLOCK_SCHEDULING),
        (WIDE_COPY, 256, 65536, Limiter.MEMORY_BANDWIDTH),
        ("mad.wide.u32 %rd1, %index, 128, %out; st.global.u32 [%rd1], %r9;", 256, 16384, Limiter.UNCOALESCED_ACCESS),
        (in_tile(128), 256, 2048, Limiter.BANK_CONFLICTS),
        ("red.global.add.f32 [%out], %f1;", 256, 4096, Limiter.ATOMICS),
        (repeated("div.u32 %r9, %r8, %index; st.shared.u32 [tile], %r9;"), 256, 2048, Limiter.ARITHMETIC),
        (CHASE, 32, 8, Limiter.LATENCY),
    ],
)
def test_the_limiter_is_named(body, threads, blocks, limiter):
    found = estimate(body, threads, blocks)
    assert found.limiter is limiter
    assert 0 <= sum(found.shares.values()) <= 1


def test_no_gpu_copies_faster_than_its_memory_allows():
    moved = 2 * 16 * 256 * 262144
    for gpu in gpus.GPUS.values():
        gigabytes_per_second = moved / estimate(WIDE_COPY, blocks=262144, gpu=gpu).microseconds / 1000
        assert 0.6 * gpu.gigabytes_per_second < gigabytes_per_second < gpu.gigabytes_per_second


def test_time_grows_with_the_conflicts():
    times = [estimate(in_tile(pitch), blocks=2048).microseconds for pitch in (4, 16, 32, 128)]
    assert times == sorted(times)
    assert times[3] == pytest.approx(4 * times[2], rel=0.05)


def test_arithmetic_whose_result_is_unused_costs_nothing():
    step = "mad.lo.u32 %r9, %r9, %r9, 1;"
    with_dead_code = estimate(repeated(step + " div.u32 %r5, %r5, %r8;"))
    assert with_dead_code.microseconds == pytest.approx(estimate(repeated(step)).microseconds)


def test_a_load_that_hits_the_cache_does_not_shorten_the_wait_for_one_that_misses():
    both = CHASE.replace("add.u32 %r9, %r9, %r3;", "ld.global.u32 %r4, [%out]; mad.lo.u32 %r9, %r4, %r3, %r9;")
    assert estimate(both, 32, 8).microseconds >= estimate(CHASE, 32, 8).microseconds


def test_spills_are_charged_to_the_loop():
    plain = workload(in_tile(4), TILE, 256, 2048)
    spilling = timing.estimate(replace(plain, resources=KernelResources(32, 0, 400)), gpus.DEFAULT)
    assert spilling.limiter is Limiter.LOCAL_MEMORY
    assert spilling.spill_share > 0.9


def test_warps_that_take_different_branches_wait_side_by_side():
    other_half = CHASE.replace("AGAIN", "OTHER")
    halves = f"setp.lt.u32 %p2, %thread, 32; @%p2 bra FIRST; {other_half} ret; FIRST: {CHASE}"
    assert estimate(halves, 64, 8).microseconds == pytest.approx(estimate(CHASE, 64, 8).microseconds, rel=0.05)


def test_many_small_bulk_copies_take_longer_than_a_few_large_ones():
    copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r2], [%out], {}, [%r2];"
    by_all = repeated(copy.format(16), "mov.u32 %r2, tile;")
    by_one = repeated("@%p2 " + copy.format(4096), "mov.u32 %r2, tile; setp.eq.u32 %p2, %thread, 0;")
    assert estimate(by_all).microseconds > 5 * estimate(by_one).microseconds
