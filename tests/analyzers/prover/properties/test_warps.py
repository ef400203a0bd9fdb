import pytest

from tests.analyzers.prover.kernels import BARRIERS, RACES, TILE, decide, load_data, status, store_at, tile_address

EXCHANGE = f"""
    {tile_address("%thread")} st.shared.u32 [%rd18], %index;
    {{between}}
    xor.b32 %r1, %thread, {{distance}}; {tile_address("%r1")} ld.shared.u32 %r2, [%rd18];
"""
EVEN_LANES_SYNC = "and.b32 %r3, %thread, 1; setp.eq.u32 %p1, %r3, 0; @%p1 bar.warp.sync -1;"
HALVES_SYNC = "and.b32 %r3, %thread, 16; shl.b32 %r4, 0xffff, %r3; bar.warp.sync %r4;"
LOOP_OF_BARRIERS = "mov.u32 %r9, 0; LOOP: bar.sync 0; add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, %r1; @%p1 bra LOOP;"


@pytest.mark.parametrize(
    ("between", "distance", "expected"),
    [
        (HALVES_SYNC, 8, "proved"),
        (HALVES_SYNC, 16, "violated"),
        ("shfl.sync.bfly.b32 %r3, %index, 1, 31, -1;", 1, "violated"),
        ("vote.sync.ballot.b32 %r3, 1, -1;", 1, "violated"),
        ("setp.lt.u32 %p1, %thread, 32; @%p1 bar.warp.sync -1;", 1, "violated"),
    ],
)
def test_only_a_warp_barrier_orders_and_only_the_lanes_of_its_mask(between, distance, expected):
    assert status(RACES, EXCHANGE.format(between=between, distance=distance), TILE) == expected


def test_a_warp_barrier_that_some_lanes_skip_orders_nothing_afterwards():
    body = EVEN_LANES_SYNC + "bar.sync 0;" + EXCHANGE.format(between="", distance=1)
    assert status(RACES, body, TILE) == "violated"
    assert status(BARRIERS, body, TILE) == "violated"


def test_a_skipped_barrier_puts_the_next_out_of_step():
    assert status(RACES, EVEN_LANES_SYNC + EXCHANGE.format(between="bar.warp.sync -1;", distance=1), TILE) != "proved"


def test_lanes_that_exit_need_not_come():
    body = "setp.ge.u32 %p1, %thread, %n; @%p1 ret;" + EXCHANGE.format(between="bar.warp.sync -1;", distance=1)
    assert status(BARRIERS, body, TILE) == "proved"
    assert status(RACES, body, TILE) == "proved"


def test_a_lane_must_be_in_its_own_mask():
    assert status(BARRIERS, "bar.warp.sync 0xffff;") == "violated"
    assert status(BARRIERS, "setp.lt.u32 %p1, %thread, 16; @%p1 bar.warp.sync 0xffff; bar.sync 0;") == "proved"


def test_a_ballot_names_the_lanes_that_take_a_branch():
    ballot = "setp.lt.u32 %p1, %thread, %n; vote.sync.ballot.b32 %r5, %p1, -1; @!%p1 bra END;"
    body = ballot + EXCHANGE.format(between="bar.warp.sync %r5;", distance=1) + "END: bar.sync 0;"
    assert status(RACES, body, TILE) == "proved"
    assert status(BARRIERS, body, TILE) == "proved"


def test_each_warp_may_loop_as_often_as_it_likes():
    exchange = EXCHANGE.format(between="bar.warp.sync -1;", distance=1)
    body = f"""
        shr.u32 %r5, %thread, {{shift}}; {load_data("%r6", "%r5")} mov.u32 %r9, 0;
        LOOP: {exchange} bar.warp.sync -1; add.u32 %r9, %r9, 1; setp.lt.u32 %p2, %r9, %r6; @%p2 bra LOOP;
        {exchange} bar.sync 0;
    """
    assert status(RACES, body.format(shift=5), TILE) == "proved"
    assert status(BARRIERS, body.format(shift=5), TILE) == "proved"
    assert status(BARRIERS, body.format(shift=4), TILE) != "proved"


def test_a_broadcast_is_what_its_source_lane_holds():
    first_lane_loads = "mov.u32 %r2, 0; setp.ne.u32 %p2, %laneid, 0; @%p2 bra SHARE;" + load_data("%r2", "%block")
    body = first_lane_loads + "SHARE: shfl.sync.idx.b32 %r1, %r2, {lane}, 31, -1;" + LOOP_OF_BARRIERS
    assert status(BARRIERS, body.format(lane=0)) == "proved"
    assert status(BARRIERS, body.format(lane="%thread")) == "violated"


def test_a_shuffle_that_lanes_reach_apart_gives_any_value():
    body = f"""
        setp.lt.u32 %p1, %thread, 16; xor.b32 %r2, %thread, 16;
        @%p1 shfl.sync.idx.b32 %r1, %thread, %r2, 31, -1; @!%p1 shfl.sync.idx.b32 %r3, 0, %r2, 31, -1;
        @!%p1 ret; {store_at("%r1")}
    """
    assert decide(RACES, body, blocks=1, threads=32).status != "proved"


SHUFFLE = "shfl.sync.bfly.b32 %r3, %index, 1, 31, -1;"


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ("", "proved"),
        (f"@!%p1 {SHUFFLE} bar.sync 0;", "proved"),
        ("bar.sync 0;", "violated"),
        ("bar.warp.sync -1;", "violated"),
        ("@!%p1 vote.sync.ballot.b32 %r4, 1, -1;", "violated"),
        ("@!%p1 bar.warp.sync -1;", "violated"),
        ("@%p1 bar.warp.sync -1; @!%p1 bar.warp.sync -1;", "violated"),
    ],
)
def test_lanes_that_skip_a_shuffle_may_only_exit_or_come_to_another(others, expected):
    assert status(BARRIERS, f"setp.lt.u32 %p1, %thread, 5; @%p1 {SHUFFLE}\n{others}") == expected


def test_lanes_that_name_each_other_must_give_one_mask():
    body = "setp.lt.u32 %p1, %laneid, 16; selp.b32 %r1, -1, 0xffff00ff, %p1; bar.warp.sync %r1;"
    assert status(BARRIERS, body) != "proved"
