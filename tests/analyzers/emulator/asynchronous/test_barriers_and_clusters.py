import dataclasses

import pytest

from oxide_analyzers import emulator
from tests.analyzers.emulator import kernels
from tests.analyzers.emulator.asynchronous.programs import CLUSTER_SYNC, LOAD, changed, launch, output, reports, wait

# The second warp hands three rounds of values to the first, through shared and through global memory.
HAND_OVER = """and.b32 %r1, %thread, 31; mad.lo.u32 %r2, %r1, 4, %tile; mad.wide.u32 %rd1, %r1, 4, %out;
setp.lt.u32 %p1, %thread, 32; mov.u32 %i, 0; mov.u32 %r0, 0;
next: add.u32 %i, %i, 1; @%p1 bra take;
st.shared.u32 [%r2], %i; st.global.u32 [%rd1+1024], %i; bar.arrive 1, 64; bar.sync 2, 64; bra done;
take: bar.sync 1, 64; ld.shared.u32 %r3, [%r2]; ld.global.u32 %r4, [%rd1+1024]; bar.arrive 2, 64;
mad.lo.u32 %r0, %r3, %r4, %r0;
done: setp.lt.u32 %p2, %i, 3; @%p2 bra next; st.global.u32 [%cell], %r0;"""


def test_named_barriers_order_what_they_hand_over():
    assert output(HAND_OVER, threads=64)[31:33] == [14, 0]


def test_an_arrival_orders_only_what_came_before_it():
    body = changed(
        HAND_OVER,
        "st.global.u32 [%rd1+1024], %i; bar.arrive 1, 64;",
        "bar.arrive 1, 64; st.global.u32 [%rd1+1024], %i;",
    )
    assert reports(body, threads=64)[0].startswith("race-observed: data race on `out[256]`")


def test_a_named_barrier_that_expects_too_many_is_a_deadlock():
    assert reports(changed(HAND_OVER, "1, 64", "1, 96"), threads=64) == [
        "sync-deadlock: deadlock: thread 0 of block 0 and 31 others wait at barrier 1, which has 64 of its 96 threads; "
        "thread 32 of block 0 and 31 others wait at barrier 2, which has 32 of its 64 threads"
    ]


def test_a_named_barrier_that_expects_too_few_orders_only_some():
    body = "st.shared.u32 [%mine], 1; bar.sync 1, 128; xor.b32 %r1, %mine, 256; ld.shared.u32 %r0, [%r1];"
    assert not reports(body, threads=128)
    assert reports(changed(body, "128", "64"), threads=128)[0].startswith("race-observed")


EXCHANGE = f"""st.shared.u32 [%mine], %index; st.global.u32 [%cell+2048], 1; {CLUSTER_SYNC}
mov.u32 %r1, %cluster_ctarank; xor.b32 %r1, %r1, 1; mapa.shared::cluster.u32 %r2, %mine, %r1;
ld.shared::cluster.u32 %r0, [%r2]; mad.wide.u32 %rd1, %r0, 4, %out; ld.global.u32 %r3, [%rd1+2048];
st.global.u32 [%cell], %r0; barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"""


def test_blocks_read_each_others_shared_memory():
    assert output(EXCHANGE, blocks=4, cluster=2)[:128:32] == [32, 0, 96, 64]


def test_a_block_must_outlive_the_use_of_its_memory():
    assert reports(EXCHANGE.partition("barrier.cluster.arrive.aligned")[0], blocks=2, cluster=2) == [
        "sync-block-exit: thread 0 of block 1 uses `tile[0]` in block 0, which may have exited by then: that block "
        "waits for nothing that follows this"
    ]


def test_a_barrier_of_the_block_does_not_order_the_cluster():
    found = reports(changed(EXCHANGE, CLUSTER_SYNC, "bar.sync 0;"), blocks=2, cluster=2)
    assert found[0].startswith("race-observed: data race on `tile[0]`")
    assert any("may not have started yet" in report for report in found)


def test_a_rank_that_the_cluster_lacks_is_an_illegal_address():
    (report,) = reports(changed(EXCHANGE, "%r1, %r1, 1", "%r1, %r1, 2"), blocks=2, cluster=2)
    assert report.startswith("bounds-invalid-address")


def test_a_cluster_of_unknown_shape_is_refused():
    with pytest.raises(emulator.CannotEmulateError, match="declares their shape"):
        output(EXCHANGE, blocks=2)


MULTICAST = f"""@%first mbarrier.init.shared.b64 [%full], 1; @%first mbarrier.init.shared.b64 [%empty], 64;
{CLUSTER_SYNC} mapa.shared::cluster.u32 %r1, %empty, 0; setp.eq.u32 %p1, %index, 0;
@%first mbarrier.arrive.expect_tx.shared.b64 _, [%full], 128;
@%p1 {LOAD}.multicast::cluster [%tile], [%out+512], 128, [%full], 3; {wait("%full", 0)}
ld.shared.u32 %r0, [%mine]; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r1];
@%first mbarrier.arrive.expect_tx.shared.b64 _, [%full], 128; @!%p1 bra take; {wait("%empty", 0)}
{LOAD}.multicast::cluster [%tile], [%out+1024], 128, [%full], 3;
take: {wait("%full", 1)} ld.shared.u32 %r2, [%mine]; add.u32 %r0, %r0, %r2; st.global.u32 [%cell], %r0;"""


def test_a_multicast_waits_for_the_readers_of_every_block():
    assert output(MULTICAST, blocks=2, cluster=2)[31:33] == [384 + 62, 384]
    found = reports(changed(MULTICAST, "[%empty], 64", "[%empty], 48"), blocks=2, cluster=2)
    assert (
        "async-early-issue: the bulk copy of thread 0 of block 0 writes `tile[16]` while thread 16 of block 1"
        in found[0]
    )


def test_a_block_that_the_mask_leaves_out_waits_for_ever():
    (report,) = reports(changed(MULTICAST, "[%full], 3", "[%full], 1"), blocks=2, cluster=2)
    assert "thread 0 of block 1 and 31 others wait for phase 0 of `full[0]`" in report


@pytest.mark.parametrize(("only_blocks", "ranks"), [(None, [0, 1, 0, 1, 2, 3, 2, 3]), ([6], [0, 1, 0, 1, 4, 5, 2, 3])])
def test_a_cluster_of_two_dimensions_runs_whole(only_blocks, ranks):
    body = f"""mov.u32 %r1, %ctaid.y; mad.lo.u32 %r1, %r1, 4, %block; mad.wide.u32 %cell, %r1, 4, %out; {CLUSTER_SYNC}
    mov.u32 %r0, %cluster_ctarank; st.global.u32 [%cell], %r0;"""
    square = dataclasses.replace(launch(body, threads=1, blocks=4, rows=2, cluster="2, 2"), only_blocks=only_blocks)
    assert kernels.output(emulator.run(square))[:8] == ranks
