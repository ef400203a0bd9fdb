"""Where a NaN or an infinity was made. Line N of each PTX counts as source line N."""

from dataclasses import replace

import pytest

from oxide_lsp.executors import origins
from oxide_lsp.executors.pool import ExecutorPool
from oxide_lsp.render import run_text
from oxide_lsp.render.run_findings import describe_in_launch
from tests.launch.launches import emulate, with_one_buffer

LOAD = "ld.global.b32 %r1, [%cell];"
STORE = "st.global.b32 [%cell], %r2;"
SHARED = ".shared .align 16 .b8 tile[16];"
ONE, MINUS_INFINITY = "0f3F800000", "0fFF800000"


def launch_of(*lines, values="[1, 2, 0, 4]", **more):
    return with_one_buffer("\n".join((LOAD, *lines)), SHARED, element="f32", out=values, **more)


def found_in(launch):
    """Each as the opcodes of its lines, and its sentence."""
    bad = origins.new_bad_values(emulate(launch))
    findings = origins.origins(launch, bad, timeout=60) if bad else []
    return [
        ([str(each.mnemonic) for each in finding.instructions], describe_in_launch(finding, launch.description))
        for finding in findings
    ]


def test_a_nan_names_the_infinity_that_led_to_it():
    launch = launch_of("rcp.rn.f32 %r3, %r1;", f"add.f32 %r4, %r3, {ONE};", "div.rn.f32 %r2, %r4, %r3;", STORE)
    sentence = "thread 2 of block 0 computes 1 / 0 = inf; then it computes inf / inf = NaN, which reaches `out[2]`"
    assert found_in(launch) == [(["rcp.rn.f32", "div.rn.f32"], sentence)]


@pytest.mark.parametrize(
    ("way", "element"),
    [
        (["shfl.sync.bfly.b32 %r2, %r3, 3, 31, 15;"], 1),
        (["mov.b64 %rd1, {%r1, %r3};", "mov.b64 {%r4, %r5}, %rd1;", "xor.b32 %r2, %r5, 0x80000000;"], 2),
        (
            [
                "mov.u32 %r4, tile; mad.lo.u32 %r4, %thread, 4, %r4; st.shared.b32 [%r4], %r3; bar.sync 0;",
                "ld.shared.v4.b32 {%r5, %r6, %r7, %r8}, [tile];",
                "setp.eq.u32 %p1, %thread, 3; selp.b32 %r2, %r7, %r5, %p1;",
            ],
            3,
        ),
        (["red.global.add.f32 [%out+12], %r3; bar.sync 0;", "ld.global.b32 %r2, [%cell]; bar.sync 0;"], 3),
    ],
    ids=["shuffle", "bits", "shared memory", "atomic"],
)
def test_a_value_is_followed_to_the_thread_that_stores_it(way, element):
    launch = launch_of("bar.sync 0;", "div.rn.f32 %r3, %r1, %r1;", *way, STORE)
    assert found_in(launch) == [
        (["div.rn.f32"], f"thread 2 of block 0 computes 0 / 0 = NaN, which reaches `out[{element}]`")
    ]


def test_one_that_is_thrown_away_gets_no_blame():
    launch = launch_of(
        "rcp.rn.f32 %r3, %r1;",
        "setp.eq.f32 %p1, %r1, 0f00000000; selp.b32 %r4, 0fBF800000, %r3, %p1;",
        "sqrt.rn.f32 %r2, %r4;",
        STORE,
    )
    assert found_in(launch) == [
        (["sqrt.rn.f32"], "thread 2 of block 0 computes sqrt(-1) = NaN, which reaches `out[2]`")
    ]


def test_a_constant_infinity_is_a_finding_only_where_it_reaches_an_output():
    start = f"mov.b32 %r3, {MINUS_INFINITY};"
    assert found_in(launch_of(start, "max.f32 %r2, %r3, %r1;", STORE)) == []
    ((_, sentence),) = found_in(launch_of(start, "min.f32 %r2, %r3, %r1;", STORE))
    assert sentence == "thread 0 of block 0 takes the constant -inf, which reaches `out[0]`"
    ((opcodes, _),) = found_in(launch_of(start, "rcp.rn.f32 %r4, %r1;", "max.f32 %r2, %r3, %r4;", STORE))
    assert opcodes == ["rcp.rn.f32"]


def test_a_nan_that_was_given_is_no_finding_unless_it_only_marked_the_output():
    assert found_in(launch_of(f"add.f32 %r2, %r1, {ONE};", STORE, values="[1, nan, 2, 3]")) == []
    overwrites = launch_of("cvt.rn.f32.u32 %r3, %thread;", "div.rn.f32 %r2, %r3, %r3;", STORE, values="fill:4:nan")
    assert [opcodes for opcodes, _ in found_in(overwrites)] == [["div.rn.f32"]]


def test_of_a_large_launch_only_some_blocks_are_traced():
    reversed_store = "sub.u32 %r4, 65535, %index; mad.wide.u32 %rd1, %r4, 4, %out; st.global.b32 [%rd1], %r2;"
    body = ("sub.u32 %r3, %index, 60000; cvt.rn.f32.s32 %r3, %r3;", "rcp.rn.f32 %r2, %r3;", reversed_store)
    launch = with_one_buffer("\n".join(body), element="f32", out="zeros:65536", threads=256)
    launch = replace(launch, description=replace(launch.description, grid=(256, 1, 1)))
    assert found_in(launch) == [
        (["rcp.rn.f32"], "thread 96 of block 234 computes 1 / 0 = inf, which reaches `out[5535]`")
    ]


async def test_a_search_that_is_cut_short_says_so():
    result = emulate(launch_of("rcp.rn.f32 %r2, %r1;", STORE))
    async with ExecutorPool() as executors:
        result = await origins.with_origins(result, executors.cpu, timeout=0)
    (line,) = run_text.finding_lines(result.launch.description, result.outcome.findings)
    assert line.startswith("warning[non-finite]: `out[2]` is inf, which no input has, and the emulator could not")
    assert not result.has_failed


def test_a_value_is_followed_through_tensor_cores():
    """Lane 2 rounds its 70,000 to an infinite `f16`, which is in the first row of A."""
    fragments = "{%r2, %r5, %r6, %r7}, {%r3, %r3}, {%r4}, {%r9, %r9, %r9, %r9}"
    product = f"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {fragments};"
    lines = ("cvt.rn.f16x2.f32 %r3, %r1, %r1;", "mov.b32 %r4, 0x3C003C00; mov.b32 %r9, 0;", product, STORE)
    ((_, sentence),) = found_in(launch_of(*lines, values=str([1, 1, 70000] + [1] * 29), threads=32))
    assert sentence == "thread 2 of block 0 computes 70000 as f16 = inf, which reaches `out[0]`"

    in_bf16 = [line.replace("f16", "bf16").replace("3C003C00", "7F007F00") for line in lines]
    ((_, sentence),) = found_in(launch_of(*in_bf16, values="fill:32:2", threads=32))
    assert sentence == "thread 0 of block 0 gets inf from this `mma`, which reaches `out[0]`"
