import pytest

from oxide_analyzers.prover.verdicts import ModelAssumption
from tests.analyzers.prover.kernels import BARRIERS, decide, load_data, status

BRANCH = "setp.lt.u32 %p1, {0}, 4; @%p1 bra END; bar.sync 0; END:"
LOOP = "mov.u32 %r9, 0; LOOP: bar.sync 0; add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, {0}; @%p1 bra LOOP;"


@pytest.mark.parametrize("template", [BRANCH, LOOP])
@pytest.mark.parametrize(("register", "expected"), [("%n", "proved"), ("%block", "proved"), ("%thread", "violated")])
def test_a_block_must_agree_on_the_way_to_a_barrier(template, register, expected):
    assert status(BARRIERS, template.format(register)) == expected


def test_threads_meet_again_after_a_branch():
    assert (
        status(BARRIERS, "setp.lt.u32 %p1, %thread, 4; @%p1 bra JOIN; add.u32 %r1, %n, 1; JOIN: bar.sync 0;")
        == "proved"
    )


def test_a_test_of_the_thread_may_still_be_uniform():
    body = "setp.ge.u32 %p1, %index, %n; @%p1 ret; bar.sync 0;"
    assert status(BARRIERS, body) == "violated"
    assert status(BARRIERS, body, assume=["n % 64 == 0"]) == "proved"


def test_a_branch_on_data_is_uniform_if_the_block_reads_one_address():
    proof = decide(BARRIERS, load_data("%r1", "%block") + BRANCH.format("%r1"))
    assert ModelAssumption.RACE_FREE_BARRIER_CONDITIONS in proof.assumptions
    assert status(BARRIERS, load_data("%r1", "%thread") + BRANCH.format("%r1")) == "violated"


def test_a_volatile_load_may_differ_between_threads():
    body = "st.global.u32 [%cell], 1; ld{0}.global.u32 %r1, [%out];" + BRANCH.format("%r1")
    assert status(BARRIERS, body.format("")) == "proved"
    assert status(BARRIERS, body.format(".volatile")) != "proved"


def test_a_reduction_is_uniform_in_the_block_and_a_vote_is_not():
    test = "setp.lt.u32 %p2, %thread, %n;"
    assert status(BARRIERS, test + "bar.red.popc.u32 %r1, 0, %p2;" + BRANCH.format("%r1")) == "proved"
    assert status(BARRIERS, test + "vote.sync.ballot.b32 %r1, %p2, -1;" + BRANCH.format("%r1")) != "proved"


def test_a_deadlock_goes_before_a_thread_that_only_exits():
    exits = "setp.ge.u32 %p1, %thread, %n; @%p1 ret;\nbar.sync 0;\n"
    assert not decide(BARRIERS, exits).counterexample.finding.is_error
    waits_apart = "setp.eq.u32 %p2, %thread, 40; @%p2 bra APART;\nbar.sync 0; ret;\nAPART: bar.sync 0;"
    assert decide(BARRIERS, exits + waits_apart).counterexample.finding.is_error
