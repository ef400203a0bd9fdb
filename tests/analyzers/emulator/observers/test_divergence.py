import pytest

from oxide_analyzers.emulator.findings import DivergentBarrier, LaneNotInMask, LaneOutOfStep, MissingLane
from tests.analyzers.emulator.kernels import findings, kernel, output, run, threads

SPLIT = "setp.ge.u32 %p1, %index, 6;"


def test_threads_at_different_barriers_are_an_error_on_each():
    first, second = findings(f"{SPLIT} @%p1 bra other; bar.sync 0; ret;\nother: bar.sync 0;", blocks=2)
    assert isinstance(first, DivergentBarrier) and first.is_error and second.is_error
    assert sorted([threads(first), threads(second)]) == [[(1, 0), (1, 2)], [(1, 2), (1, 0)]]


def test_a_thread_that_has_exited_is_a_warning():
    (finding,) = findings(f"{SPLIT} @%p1 exit; bar.sync 0;", blocks=2)
    assert finding.other_has_exited and not finding.is_error and threads(finding) == [(1, 0), (1, 2)]


def test_an_exit_does_not_hide_a_thread_that_waits_at_another_barrier():
    body = f"setp.eq.u32 %p2, %thread, 0; @%p2 exit; {SPLIT} @%p1 bra other; bar.sync 0; ret;\nother: bar.sync 0;"
    assert [finding.is_error for finding in findings(body, blocks=2)] == [True, True]


def test_to_read_what_an_exited_thread_would_have_written_is_an_error():
    body = f""".shared .b32 TILE[4]; {SPLIT} @%p1 exit;
        mov.u32 %r1, TILE; mad.lo.u32 %r1, %thread, 4, %r1; st.shared.u32 [%r1], 1;
        bar.sync 0; ld.shared.u32 %r2, [TILE+12];"""
    verdicts = [(finding.code, finding.is_error) for finding in findings(body, blocks=2)]
    assert verdicts == [("sync-divergent-barrier", False), ("race-unwritten-shared", True)]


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


def in_two_arms(first, second):
    """Threads 0 and 1 run the first, and 2 and 3 the second. Then they meet at a barrier, and store `%r1`."""
    return f"""setp.ge.u32 %p1, %thread, 2; add.u32 %r2, %thread, 10; add.u32 %r3, %thread, 20; @%p1 bra other;
        {first}; bra join;
        other: {second};
        join: bar.sync 0; st.global.u32 [%cell], %r1;"""


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("shfl.sync.bfly.b32 %r1, %r2, 2, 31, 15", "shfl.sync.bfly.b32 %r1|%p2, %r3, 3, 31, 15", [22, 23, 11, 10]),
        ("vote.sync.ballot.b32 %r1, %p1, 15", "vote.sync.ballot.b32 %r1, %p1, 15", [12] * 4),
        ("redux.sync.add.u32 %r1, %r2, 15", "redux.sync.add.u32 %r1, %r3, 15", [66] * 4),
        ("vote.sync.ballot.b32 %r1, !%p1, 3", "vote.sync.ballot.b32 %r1, %p1, 12", [3, 3, 12, 12]),
    ],
)
def test_operations_with_the_same_qualifiers_and_mask_meet_wherever_they_stand(first, second, expected):
    assert output(run(kernel(in_two_arms(first, second)))) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("shfl.sync.bfly.b32 %r1, %r2, 2, 31, 15", "shfl.sync.idx.b32 %r1, %r3, 2, 31, 15"),
        ("vote.sync.ballot.b32 %r1, %p1, 15", "vote.sync.ballot.b32 %r1, %p1, 14"),
        ("vote.sync.ballot.b32 %r1, %p1, 15", "bar.warp.sync 15"),
        ("bar.warp.sync 15", "mov.u32 %r1, 0"),
    ],
)
def test_other_qualifiers_or_another_mask_never_meet(first, second):
    assert {type(finding) for finding in findings(in_two_arms(first, second))} == {MissingLane}


def test_lanes_that_skip_one_of_two_shuffles_end_up_out_of_step():
    shuffle = "shfl.sync.bfly.b32 %r1, %thread, 2, 31, 15;"
    (finding,) = findings(f"setp.lt.u32 %p1, %thread, 2; @%p1 {shuffle}\n{shuffle}")
    assert isinstance(finding, LaneOutOfStep) and finding.lane_id == 2 and not finding.is_error
