from oxide_analyzers.emulator.findings import DivergentBarrier, LaneNotInMask, MissingLane
from tests.analyzers.emulator.kernels import findings, threads

SPLIT = "setp.ge.u32 %p1, %index, 6;"


def test_threads_at_different_barriers_are_an_error_on_each():
    first, second = findings(f"{SPLIT} @%p1 bra other; bar.sync 0; ret;\nother: bar.sync 0;", blocks=2)
    assert isinstance(first, DivergentBarrier) and first.is_error and second.is_error
    assert sorted([threads(first), threads(second)]) == [[(1, 0), (1, 2)], [(1, 2), (1, 0)]]


def test_a_thread_that_has_exited_is_a_warning():
    (finding,) = findings(f"{SPLIT} @%p1 exit; bar.sync 0;", blocks=2)
    assert finding.other_has_exited and not finding.is_error and threads(finding) == [(1, 0), (1, 2)]


def test_blocks_may_differ_from_each_other():
    assert not findings("setp.eq.u32 %p1, %block, 1; @%p1 bar.sync 0; bar.sync 0;", blocks=3)


def test_a_lane_that_its_own_mask_leaves_out():
    (finding,) = findings("shfl.sync.idx.b32 %r1, %thread, 0, 31, 0x7;")
    assert isinstance(finding, LaneNotInMask) and threads(finding) == [(0, 3)]


def test_a_wrong_mask_is_reported_even_if_the_launch_ends_while_its_lane_waits():
    body = """setp.ne.u32 %p1, %thread, 3; @%p1 bra others; bar.warp.sync 0x7;
        others: st.global.u32 [0], 1;"""
    assert [finding.code for finding in findings(body)] == ["sync-divergent-warp", "bounds-invalid-address"]


def test_a_lane_that_waits_elsewhere_is_missing_and_one_that_has_exited_is_not():
    vote = "setp.ne.u32 %p1, %thread, 2; @%p1 vote.sync.any.pred %p2, %p1, 0xF;"
    (finding,) = findings(f"{vote} bar.sync 0;")
    assert isinstance(finding, MissingLane) and finding.lane_id == 2 and threads(finding) == [(0, 0)]
    assert not findings(vote)


def test_lanes_may_meet_at_different_warp_barriers():
    assert not findings(
        "setp.eq.u32 %p1, %thread, 2; @%p1 bra other; bar.warp.sync 0xF; ret; other: bar.warp.sync 0xF;"
    )
