import copy

import pytest

from oxide_analyzers import emulator
from oxide_analyzers.emulator.in_flight import InFlightOperations
from oxide_lsp.render.async_findings import describe_operation
from tests.analyzers.emulator.asynchronous.programs import LOAD, changed, launch, output, reports, wait

WGMMA = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, %rd1, %rd1, 1, 1, 1, 0, 0;"
WAIT = "wgmma.wait_group.sync.aligned 0;"
# All of A and of B is ones.
PRODUCT = f""".local .align 8 .b8 spilled[8]; mad.lo.u32 %r5, %thread, 16, %tile; mov.b32 %r6, 0x3c003c00;
st.shared.v4.b32 [%r5], {{%r6, %r6, %r6, %r6}}; fence.proxy.async; bar.sync 0;
cvt.u64.u32 %rd1, %tile; shr.u64 %rd1, %rd1, 4; or.b64 %rd1, %rd1, 0x1000080000;
wgmma.fence.sync.aligned; {WGMMA} {WGMMA} wgmma.commit_group.sync.aligned; {WAIT}
cvt.rzi.u32.f32 %r7, %r1; st.global.u32 [%cell], %r7;"""


def before_the_wait(statements):
    return changed(PRODUCT, WAIT, f"{statements} {WAIT}")


def test_products_add_up_without_a_wait_between_them():
    assert output(PRODUCT, threads=128, blocks=2)[:256] == [32] * 256


def test_a_copy_of_an_accumulator_is_no_use_of_it():
    body = before_the_wait("mov.b64 %rd2, {%r0, %r1}; st.local.b64 [spilled], %rd2; ld.local.b32 %r1, [spilled+4];")
    assert output(body, threads=128)[0] == 32


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (changed(PRODUCT, WAIT, ""), "uses an accumulator of a `wgmma` that may still be in flight: no wait has"),
        (changed(PRODUCT, "aligned 0", "aligned 1"), "uses an accumulator"),
        (changed(PRODUCT, "wgmma.commit_group.sync.aligned;", ""), "it has not been committed"),
        (before_the_wait("mov.f32 %r2, 0f00000000;"), "has overwritten an accumulator"),
        (before_the_wait("st.global.b32 [%cell], %r3;"), "uses an accumulator"),
        (before_the_wait("st.local.b32 [spilled], %r3; ld.local.b32 %r8, [spilled]; neg.f32 %r8, %r8;"), "uses an"),
        (before_the_wait(f"mov.b32 %r2, %r6; {WGMMA}"), "has overwritten an accumulator"),
        (changed(PRODUCT, "wgmma.fence.sync.aligned;", ""), "its first `wgmma` with no `wgmma.fence` before it"),
        (changed(PRODUCT, "fence.proxy.async;", ""), "async-proxy-fence: the `wgmma` of thread 0 of block 0 reads"),
        (before_the_wait("bar.sync 0; st.shared.b32 [%r5], 0;"), "writes `tile[0]` while the `wgmma` of thread 0"),
    ],
    ids=range(10),
)
def test_the_mistakes_of_a_wgmma(body, expected):
    found = reports(body, threads=128)
    assert expected in found[0] and len({report.partition(":")[0] for report in found}) == 1


def test_any_threads_wait_covers_the_reads_of_its_whole_warpgroup():
    assert not reports(f"{PRODUCT} st.shared.b32 [%r5], 0;", threads=128)


def test_a_wgmma_needs_a_whole_warpgroup():
    body = changed(PRODUCT, "wgmma.fence", "setp.ge.u32 %p1, %thread, 96; @%p1 exit; wgmma.fence")
    assert reports(body, threads=128) == [
        "sync-divergent-warp: thread 0 of block 0 runs `wgmma` without thread 96 of its warpgroup, and it needs all 128"
    ]


def test_the_lanes_of_a_warp_may_come_to_a_matrix_instruction_apart():
    move = "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %thread; st.global.u32 [%cell], %r0;"
    late = f"""@%first mbarrier.init.shared.b64 [%full], 32; bar.sync 0; @!%first bra go; {wait("%full", 0)}
    go: {move} setp.ge.u32 %p1, %thread, 32; @%p1 mbarrier.arrive.shared.b64 _, [%full];"""
    assert output(late, threads=64) == output(move, threads=64)
    (report,) = reports(f"@%first bra skip; {move} skip: bar.sync 0;")
    assert "thread 1 of block 0 runs `movmatrix` without lane 0 of its warp" in report


def test_what_is_in_flight_is_listed_until_its_wait():
    copies = f"""@%first mbarrier.init.shared.b64 [%full], 1; cp.async.ca.shared.global [%mine+4096], [%cell], 4;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [%full], 16; @%first {LOAD} [%tile+6144], [%out], 16, [%full];"""
    body = f"{copies} {before_the_wait('nanosleep.u32 1;')} cp.async.wait_all; {wait('%full', 0)}"
    operations = InFlightOperations()
    emulation = emulator.Emulation(launch(body, threads=128), [operations])
    emulation.run(until=lambda step: step.instruction.mnemonic.opcode == "nanosleep")
    paused = copy.deepcopy(operations)
    emulation.run()
    assert [describe_operation(operation) for operation in paused.of_lane(0)] == [
        "`cp.async` into `tile[1024]`, not yet committed",
        "bulk copy into `tile[1536]`, in phase 0 of `full[0]`",
        *["`wgmma` from `tile[0]`, committed"] * 2,
    ]
    assert len(paused.of_lane(70)) == 3 and operations.of_lane(0) == []
