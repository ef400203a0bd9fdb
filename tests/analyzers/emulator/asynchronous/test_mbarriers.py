import pytest

from tests.analyzers.emulator.asynchronous.programs import LOAD, STORE, changed, output, reports, wait

# Thread 64 fills a ring of two stages of 256 bytes, six times, and two warps add up what comes.
RING = f"""@!%first bra ready;
mbarrier.init.shared.b64 [%full], 1; mbarrier.init.shared.b64 [%full+8], 1;
mbarrier.init.shared.b64 [%empty], 64; mbarrier.init.shared.b64 [%empty+8], 64;
ready: bar.sync 0; setp.gt.u32 %p1, %thread, 64; @%p1 exit; mov.u32 %i, 0; mov.u32 %r0, 0;
next: and.b32 %r1, %i, 1; mad.lo.u32 %r2, %r1, 8, %full; mad.lo.u32 %r3, %r1, 8, %empty; shl.b32 %r4, %r1, 8;
bfe.u32 %r5, %i, 1, 1; xor.b32 %r6, %r5, 1; setp.lt.u32 %p2, %thread, 64; @%p2 bra consume;
{wait("%r3", "%r6")} mbarrier.arrive.expect_tx.shared.b64 _, [%r2], 256;
add.u32 %r4, %r4, %tile; mad.wide.u32 %rd1, %i, 256, %out; {LOAD} [%r4], [%rd1], 256, [%r2]; bra done;
consume: {wait("%r2", "%r5")} add.u32 %r4, %r4, %mine; ld.shared.u32 %r7, [%r4]; mbarrier.arrive.shared.b64 _, [%r3];
add.u32 %r0, %r0, %r7;
done: add.u32 %i, %i, 1; setp.lt.u32 %p3, %i, 6; @%p3 bra next; @%p2 st.global.u32 [%cell+2048], %r0;"""


def ring_reports(old, new):
    return reports(changed(RING, old, new), threads=96)


def test_a_ring_is_right_in_every_block():
    sums = output(RING, threads=96, blocks=3)[512:]
    assert sums[:2] == sums[192:194] == [64 * 15, 64 * 15 + 6]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[%r2], 256;", "[%r2], 512;", "`full[0]`, which has 1 of 1 arrival, and 256 bytes where 512 are expected"),
        ("[%r2], 256;", "[%r2], 128;", "`full[0]`, which has 1 of 1 arrival, and 256 bytes where 128 are expected"),
        ("[%full+8], 1", "[%full+8], 2", "`full[1]`, which has 1 of 2 arrivals"),
        ("[%empty], 64", "[%empty], 96", "thread 64 of block 0 waits for phase 0 of `empty[0]`, which has 64 of 96"),
        ("xor.b32 %r6, %r5, 1", "mov.b32 %r6, %r5", "and 63 others wait for phase 0 of `full[0]`, which has 0 of 1"),
        ("mbarrier.init.shared.b64 [%full+8], 1;", "", "wait on `full[1]`, which is not initialised"),
    ],
)
def test_a_deadlock_says_who_waits_for_what(old, new, expected):
    report = ring_reports(old, new)[-1]
    assert report.startswith("sync-deadlock: deadlock: ") and expected in report


def test_a_consumer_that_does_not_wait_is_told_the_phase():
    body = changed(changed(RING, "bra done", "bar.sync 1, 96; bra done"), wait("%r2", "%r5"), "bar.sync 1, 96;")
    assert reports(body, threads=96)[0] == (
        "async-in-flight: thread 0 of block 0 reads `tile[0]` while the bulk copy of thread 64 of block 0 may still be "
        "writing it: it belongs to phase 0 of `full[0]`, and none of its phases has been waited for here"
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "ld.shared.u32 %r7, [%r4]; mbarrier.arrive.shared.b64 _, [%r3];",
            "mbarrier.arrive.shared.b64 _, [%r3]; ld.shared.u32 %r7, [%r4];",
        ),
        ("[%empty], 64", "[%empty], 48"),
        (wait("%r3", "%r6"), ""),
    ],
)
def test_a_stage_that_is_released_too_early(old, new):
    assert any(report.startswith(("async-early-issue", "async-in-flight")) for report in ring_reports(old, new))


@pytest.mark.parametrize(
    "together", ["shfl.sync.bfly.b32 %r7, %r7, 1, 31, -1;", "movmatrix.sync.aligned.m8n8.trans.b16 %r7, %r7;"]
)
def test_one_lane_may_free_a_stage_after_its_warp_has_run_something_together(together):
    arrival = "mbarrier.arrive.shared.b64 _, [%r3];"
    by_one_lane = f"and.b32 %r8, %thread, 31; setp.eq.u32 %p4, %r8, 0; @%p4 {arrival}"
    body = changed(RING, "], 64;", "], 2;")
    assert not reports(changed(body, arrival, f"{together} {by_one_lane}"), threads=96)
    assert reports(changed(body, arrival, by_one_lane), threads=96)[0].startswith("async-early-issue")


def test_too_many_arrivals_let_a_wait_pass_early():
    body = f"""@%first mbarrier.init.shared.b64 [%full], 96; bar.sync 0;
    mbarrier.arrive.shared.b64 _, [%full]; {wait("%full", 0)}"""
    assert not reports(body, threads=96)
    assert reports(changed(body, "96", "32"), threads=96) == [
        "sync-early-release: early release: thread 0 of block 0 passes this wait after 3 phases of `full[0]`, but "
        "could have passed it after 1; check its parity, and that a phase has just 32 arrivals"
    ]


def test_an_mbarrier_is_initialised_before_a_barrier():
    assert ring_reports("bar.sync 0;", "")[0].startswith("race-observed: data race on `empty[0]`")


def test_a_wait_that_fails_lets_its_thread_go_on():
    body = """mbarrier.init.shared.b64 [%full], 1; mov.u32 %i, 0;
    next: mbarrier.try_wait.parity.shared.b64 %p1, [%full], 0; add.u32 %i, %i, 1;
    setp.eq.u32 %p2, %i, 100; @%p2 mbarrier.arrive.shared.b64 _, [%full]; @!%p1 bra next; st.global.u32 [%cell], %i;"""
    assert output(body, threads=1)[0] == 101


STORED = f"""st.shared.u32 [%mine], 5; fence.proxy.async.shared::cta; bar.sync 0;
@%first {STORE} [%out], [%tile], 128; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 1;
st.shared.u32 [%mine], 6; ld.global.u32 %r0, [%cell];"""
FENCE = "fence.proxy.async.shared::cta;"


@pytest.mark.parametrize("order", [f"{FENCE} bar.sync 0;", f"bar.sync 0; @%first {FENCE}"])
def test_a_proxy_fence_may_be_on_either_side_of_the_barrier(order):
    assert output(changed(STORED, f"{FENCE} bar.sync 0;", order))[31:33] == [5, 32]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (FENCE, "", "async-proxy-fence: the bulk copy of thread 0 of block 0 reads `tile[0]`, and may not see what"),
        (FENCE, f"@%first {FENCE}", "may not see what thread 1 of block 0 stored there"),
        ("bar.sync 0;", "", "async-early-issue: the bulk copy of thread 0 of block 0 reads `tile[1]` while thread 1"),
        ("wait_group 0", "wait_group 1", "writes `tile[0]` while the bulk copy of thread 0 of block 0 may still be"),
        ("wait_group 0", "wait_group.read 0", "the wait for it covers only the reading of its source"),
        ("[%tile], 128", "[%tile], 120", "async-invalid-copy: thread 0 of block 0 copies 120 bytes"),
        ("[%out], [%tile]", "[%out+8], [%tile]", "an address that is 8 past a multiple of 16 bytes"),
    ],
)
def test_the_mistakes_of_a_store(old, new, expected):
    assert expected in reports(changed(STORED, old, new))[0]


def test_a_block_should_not_exit_before_its_store_has_read():
    (report,) = reports(STORED.partition("cp.async.bulk.wait_group")[0])
    assert report.startswith("sync-block-exit: the block exits while the bulk copy of thread 0 of block 0 may still")


def test_a_pointer_that_is_no_tensor_map_is_named():
    (report,) = reports("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%out, {0}], [%tile];")
    assert "where there is no tensor map; pass one for that parameter" in report


def test_a_use_that_may_come_before_the_initialisation_names_the_cure():
    report = ring_reports("ready: bar.sync 0;", "ready:")[0]
    assert report.endswith("a barrier must lie between an mbarrier's `init` or `inval` and its uses")
