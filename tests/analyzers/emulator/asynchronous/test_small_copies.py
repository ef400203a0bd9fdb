import random

import pytest

from tests.analyzers.emulator.asynchronous.programs import changed, output, reports, wait

# Two stages of 128 bytes. Each thread adds up the words that its mirror image copied.
DOUBLE_BUFFER = """mov.u32 %r0, 0; mov.u32 %i, 0; xor.b32 %r1, %mine, 124;
cp.async.ca.shared.global [%mine], [%cell], 4; cp.async.commit_group;
next: and.b32 %r2, %i, 1; shl.b32 %r2, %r2, 7; add.u32 %i, %i, 1;
xor.b32 %r3, %r2, 128; add.u32 %r3, %r3, %mine; mad.wide.u32 %rd1, %i, 128, %cell;
cp.async.ca.shared.global [%r3], [%rd1], 4; cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;
add.u32 %r4, %r1, %r2; ld.shared.u32 %r4, [%r4]; add.u32 %r0, %r0, %r4; bar.sync 1;
setp.lt.u32 %p1, %i, 4; @%p1 bra next; st.global.u32 [%cell+2048], %r0;"""


def test_a_double_buffer_is_right_in_every_block():
    assert output(DOUBLE_BUFFER, blocks=3)[512:514] == [4 * 31 + 192, 4 * 30 + 192]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("wait_group 1", "wait_group 2", "no wait has covered its group"),
        ("cp.async.commit_group;", "", "it has not been committed to a group, so no wait has covered it"),
        ("bar.sync 0;", "", "its own thread has waited for it, but no barrier lies between that wait and this"),
        ("cp.async.wait_group 1; bar.sync 0;", "bar.sync 0; cp.async.wait_group 1;", "no barrier lies between"),
    ],
)
def test_a_read_before_the_wait_says_what_is_missing(old, new, reason):
    report = reports(changed(DOUBLE_BUFFER, old, new))[0]
    assert report.startswith(
        "async-in-flight: thread 0 of block 0 reads `tile[31]` while the `cp.async` of thread 31 of block 0 may still"
    )
    assert reason in report


def test_a_stage_that_is_filled_while_others_read_it():
    assert reports(changed(DOUBLE_BUFFER, "bar.sync 1;", "")) == [
        "async-early-issue: the `cp.async` of thread 31 of block 0 writes `tile[31]` while thread 0 of block 0 may "
        "still be reading it, with no barrier between the two"
    ]


def test_a_thread_needs_a_wait_but_no_barrier_for_its_own_copy():
    body = "cp.async.ca.shared.global [%mine], [%cell+128], 4; cp.async.wait_all; ld.shared.u32 %r0, [%mine];"
    assert output(f"{body} st.global.u32 [%cell], %r0;")[:2] == [32, 33]
    (report,) = reports(changed(body, "wait_all", "commit_group"))
    assert "thread 0 of block 0 reads `tile[0]` while the `cp.async` of thread 0 " in report


def test_a_source_may_be_written_only_after_the_wait():
    body = "cp.async.ca.shared.global [%mine], [%cell], 4; cp.async.wait_all; st.global.u32 [%cell], 7;"
    assert output(body, blocks=2)[63] == 7
    (report,) = reports(changed(body, "wait_all", "commit_group"))
    assert "writes `out[0]` while the `cp.async` of thread 0 of block 0 may still be reading it" in report


def test_a_copy_of_no_bytes_may_have_any_source():
    body = "mov.u64 %rd1, 0; cp.async.ca.shared.global [%mine], [%rd1], 4, 0; cp.async.wait_all;"
    assert output(f"{body} ld.shared.u32 %r0, [%mine]; st.global.u32 [%cell], %r0;")[:32] == [0] * 32
    assert reports(changed(body, "4, 0", "4, 5"))[0].startswith("async-invalid-copy: thread 0 of block 0 asks for 5")


def test_an_mbarrier_covers_only_the_copies_that_were_handed_to_it():
    body = f"""@%first mbarrier.init.shared.b64 [%full], 32; bar.sync 0; xor.b32 %r1, %mine, 124;
    cp.async.ca.shared.global [%mine], [%cell], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [%full];
    {wait("%full", 0)} ld.shared.u32 %r0, [%r1]; st.global.u32 [%cell], %r0;"""
    assert output(body)[:2] == [31, 30]
    plain = changed(body, "cp.async.mbarrier.arrive.noinc.shared.b64 [", "mbarrier.arrive.shared.b64 _, [")
    assert reports(plain)[0].startswith("async-in-flight")
    assert "the mbarrier that it arrives on" in reports(changed(body, wait("%full", 0), "bar.sync 0;"))[0]


def test_ldmatrix_reads_each_row_for_the_lane_that_names_it():
    body = """mad.lo.u32 %r1, %thread, 16, %tile; mad.wide.u32 %rd1, %thread, 16, %out; xor.b32 %r2, %r1, 16;
    cp.async.cg.shared.global [%r1], [%rd1], 16; cp.async.wait_all; bar.warp.sync -1;
    ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r2]; st.global.u32 [%cell+2048], %r0;"""
    assert output(body)[512:520] == [4, 5, 6, 7, 0, 1, 2, 3]
    assert reports(changed(body, "bar.warp.sync -1;", ""))[0].startswith("async-in-flight")


def test_an_atomic_flag_may_carry_the_news_of_a_wait():
    body = """@%first st.shared.u32 [%tile+512], 0; bar.sync 0; @!%first bra take;
    cp.async.ca.shared.global [%tile], [%out+36], 4; cp.async.wait_all; st.release.cta.shared.u32 [%tile+512], 1; exit;
    take: ld.acquire.cta.shared.u32 %r1, [%tile+512]; setp.eq.u32 %p1, %r1, 0; @%p1 bra take;
    ld.shared.u32 %r0, [%tile]; st.global.u32 [%cell+512], %r0;"""
    assert output(body, threads=64)[129] == 9


@pytest.mark.parametrize("seed", range(4))
def test_a_random_pipeline_is_reported_exactly_when_it_is_wrong(seed):
    """Each iteration waits, passes one barrier, starts the copy that is some steps ahead, and reads its own stage."""
    chance = random.Random(seed)
    for _ in range(5):
        stages, ahead, pending = chance.randint(2, 4), chance.randint(1, 4), chance.randint(0, 3)
        ahead = min(ahead, stages)

        def copy(step, stages=stages):
            source = f"[%cell+{128 * step}]"
            return f"cp.async.ca.shared.global [%mine+{step % stages * 256}], {source}, 4; cp.async.commit_group;"

        body = "xor.b32 %r1, %mine, 128; " + " ".join(map(copy, range(ahead)))
        for step in range(6):
            body += f" cp.async.wait_group {pending}; bar.sync 0; {copy(step + ahead)}"
            body += f" ld.shared.u32 %r0, [%r1+{step % stages * 256}];"
        is_right = pending < ahead < stages
        assert is_right == (not reports(body, threads=64, blocks=2)), (stages, ahead, pending)
