"""`cp.async`, `ldmatrix` and `mma`, for any number of iterations."""

import pytest

from tests.analyzers.prover.kernels import BARRIERS, BOUNDS, RACES, status

STAGES = ".shared .align 16 .b8 stages[1024];"
COMMIT = "cp.async.commit_group;"
BARRIER = "bar.sync 0;"
WARP_BARRIER = "bar.warp.sync -1;"
MIRROR = "xor.b32 %r9, %thread, 63;"
MMA = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r1, %r2}, {%r3, %r4}, {%r5}, {%r1, %r2};"


def wait(pending):
    return f"cp.async.wait_group {pending};"


def word(stage, index):
    """Puts the address of a word of one of four stages in `%rd18`."""
    return f"mov.u64 %rd18, stages; mad.wide.u32 %rd18, {stage}, 256, %rd18; mad.wide.u32 %rd18, {index}, 4, %rd18;"


def copy(stage=0, source_size=""):
    return f"{word(stage, '%thread')} cp.async.ca.shared.global [%rd18], [%cell], 4{source_size};"


def read(stage=0, index="%r9"):
    return f"{word(stage, index)} ld.shared.u32 %r8, [%rd18];"


def loop(body):
    """`%r1` counts up to `%n`."""
    return f"mov.u32 %r1, 0; TOP: setp.ge.u32 %p1, %r1, %n; @%p1 bra END; {body} add.u32 %r1, %r1, 1; bra TOP; END:"


def races(*steps):
    return status(RACES, " ".join([MIRROR, *steps]), STAGES)


OWN = read(index="%thread")
NEIGHBOUR = "xor.b32 %r7, %thread, 1;" + read(index="%r7")
CLEAR_SOURCE = "st.global.u32 [%cell], 0;"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ((copy(), COMMIT, wait(0), BARRIER, read()), "proved"),
        ((copy(), "cp.async.wait_all;", OWN, CLEAR_SOURCE), "proved"),
        ((copy(), COMMIT, copy(1), COMMIT, wait(1), BARRIER, read()), "proved"),
        ((copy(), COMMIT, COMMIT, wait(1), wait(2), OWN), "proved"),
        ((copy(), COMMIT, wait(0), WARP_BARRIER, NEIGHBOUR), "proved"),
        ((OWN, copy()), "proved"),
        ((copy(), COMMIT, BARRIER, read()), "violated"),
        ((copy(), wait(0), BARRIER, read()), "violated"),
        ((copy(), COMMIT, BARRIER, wait(0), read()), "violated"),
        ((copy(), COMMIT, BARRIER, BARRIER, wait(0), read()), "violated"),
        ((copy(), COMMIT, WARP_BARRIER, wait(0), NEIGHBOUR), "violated"),
        ((copy(), COMMIT, copy(1), COMMIT, wait(1), BARRIER, read(1)), "violated"),
        ((copy(), COMMIT, OWN), "violated"),
        ((copy(), COMMIT, CLEAR_SOURCE, wait(0)), "violated"),
        ((read(), copy(), COMMIT, wait(0)), "violated"),
    ],
)
def test_a_copy_lasts_until_the_wait_for_its_group(steps, expected):
    assert races(*steps) == expected


def stage_of(ahead, count):
    """Puts `(%r1 + ahead) % count` in `%r2`. A third is computed as a compiler does it."""
    if count == 3:
        third = "mul.hi.u32 %r2, %r3, 0xAAAAAAAB; shr.u32 %r2, %r2, 1;"
        return f"add.u32 %r3, %r1, {ahead}; {third} mad.lo.s32 %r2, %r2, -3, %r3;"
    return f"add.u32 %r3, %r1, {ahead}; rem.u32 %r2, %r3, {count};"


@pytest.mark.parametrize(
    ("count", "pending", "expected"), [(3, 1, "proved"), (4, 0, "proved"), (3, 2, "violated"), (2, 1, "violated")]
)
def test_a_pipeline_that_fetches_two_ahead(count, pending, expected):
    fetch = [stage_of(2, count), copy("%r2"), COMMIT]
    body = " ".join([wait(pending), BARRIER, *fetch, stage_of(0, count), read("%r2")])
    assert races(copy(0), COMMIT, copy(1), COMMIT, loop(body)) == expected


@pytest.mark.parametrize("step", [1, 32])
@pytest.mark.parametrize(("last_pending", "expected"), [(0, "proved"), (1, "violated")])
def test_a_double_buffer_that_commits_nothing_in_its_last_iteration(step, last_pending, expected):
    """Its loop counts tiles, or their elements."""
    is_last = f"mad.lo.u32 %r4, %r1, {step}, {step}; setp.ge.u32 %p2, %r4, %n; @%p2 bra LAST;"
    fetch = f"{stage_of(1, 2)} {copy('%r2')} {COMMIT} {wait(1)} bra USE;"
    body = f"{is_last} {fetch} LAST: {wait(last_pending)} USE: {BARRIER} {stage_of(0, 2)} {read('%r2')} {BARRIER}"
    test = f"mul.lo.u32 %r5, %r1, {step}; setp.ge.u32 %p1, %r5, %n;"
    steps = [MIRROR, copy(0), COMMIT, loop(body).replace("setp.ge.u32 %p1, %r1, %n;", test)]
    assert status(RACES, " ".join(steps), STAGES, assume=["n < 1000000"]) == expected


@pytest.mark.parametrize(("multiple", "expected"), [(4, "proved"), (2, "violated")])
def test_rows_are_aligned_if_their_length_is(multiple, expected):
    row = "mul.wide.u32 %rd1, %thread, %n; mad.lo.u64 %rd1, %rd1, 4, %out;"
    place = "mov.u64 %rd2, stages; mad.wide.u32 %rd2, %thread, 16, %rd2;"
    body = f"{row} {place} cp.async.cg.shared.global [%rd2], [%rd1], 16;"
    assert status(BOUNDS, body, STAGES, assume=[f"n % {multiple} == 0"]) == expected


@pytest.mark.parametrize(("loaders", "expected"), [(32, "proved"), (33, "violated")])
def test_an_or_is_a_sum_for_the_threads_that_load(loaders, expected):
    """`data` has 32 rows of `n` words for each block."""
    row = "mov.u32 %r1, %ctaid.x; mul.wide.u32 %rd1, %r1, 32; cvt.u64.u32 %rd2, %thread; or.b64 %rd1, %rd1, %rd2;"
    start = "cvt.u64.u32 %rd3, %n; mul.lo.u64 %rd1, %rd1, %rd3; mad.lo.u64 %cell, %rd1, 4, %data;"
    body = f"setp.ge.u32 %p1, %thread, {loaders}; @%p1 bra END; {row} {start} {copy()} END:"
    assert status(BOUNDS, body, STAGES, assume=["n > 0 && data.len() == grid.x * 32 * n"]) == expected


@pytest.mark.parametrize(("comparison", "expected"), [("lt", "proved"), ("le", "violated")])
def test_a_copy_reads_only_its_source_size(comparison, expected):
    size = f"cvt.u64.u32 %rd1, %thread; setp.{comparison}.u64 %p1, %rd1, %length; selp.u32 %r1, 4, 0, %p1;"
    body = f"{size} mad.wide.u32 %cell, %thread, 4, %data; {copy(source_size=', %r1')}"
    assert status(BOUNDS, body, STAGES) == expected


def rows(row_bytes, count):
    results = ", ".join(f"%r{number + 1}" for number in range(count))
    address = f"mov.u64 %rd18, stages; mad.wide.u32 %rd18, %thread, {row_bytes}, %rd18;"
    return f"{address} ldmatrix.sync.aligned.m8n8.x{count}.shared.b16 {{{results}}}, [%rd18];"


@pytest.mark.parametrize(
    ("row_bytes", "count", "expected"), [(32, 4, "proved"), (64, 2, "proved"), (64, 4, "violated"), (8, 1, "violated")]
)
def test_only_the_first_lanes_give_ldmatrix_a_row(row_bytes, count, expected):
    assert status(BOUNDS, rows(row_bytes, count), STAGES, threads=32) == expected


@pytest.mark.parametrize(("between", "expected"), [(BARRIER, "proved"), ("", "violated"), (MMA, "violated")])
def test_ldmatrix_reads_its_rows_and_orders_nothing(between, expected):
    assert races(word(0, "%thread"), "st.shared.u32 [%rd18], %r9;", between, rows(16, 1)) == expected


@pytest.mark.parametrize("operation", [MMA, rows(16, 4)])
@pytest.mark.parametrize(
    ("threads", "active", "expected"), [(64, 32, "proved"), (64, 48, "violated"), (48, 48, "violated")]
)
def test_a_whole_warp_must_come(operation, threads, active, expected):
    body = f"setp.ge.u32 %p1, %thread, {active}; @%p1 bra END; {operation} END:"
    assert status(BARRIERS, body, STAGES, threads=threads) == expected


@pytest.mark.parametrize(("row_mask", "expected"), [(7, "proved"), (15, "violated")])
def test_a_swizzle_must_keep_chunks_within_their_row(row_mask, expected):
    """Each thread stores one of the 8 chunks of a row. A wider mask moves some to the next row, and onto others."""
    row = f"shr.u32 %r1, %thread, 3; add.u32 %r4, %r1, 4; and.b32 %r2, %r4, {row_mask}; and.b32 %r3, %thread, 7;"
    place = "xor.b32 %r3, %r3, %r2; mad.lo.u32 %r3, %r1, 8, %r3; and.b32 %r3, %r3, 63;"
    assert races(row, place, word(0, "%r3"), "st.shared.u32 [%rd18], %thread;") == expected
