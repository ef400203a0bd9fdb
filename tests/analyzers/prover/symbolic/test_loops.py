import pytest

from oxide_analyzers.prover.verdicts import Inconclusive, IrreducibleLoop, ModelAssumption
from tests.analyzers.prover.kernels import (
    BARRIERS,
    BOUNDS,
    RACES,
    SECONDS,
    TILE,
    decide,
    kernel,
    load_data,
    status,
    store_at,
    tile_address,
    verifier,
)

STRIDED = f"""
    mov.u32 %r1, %index; mov.u32 %r2, {{blocks}}; mul.lo.u32 %r2, %r2, 64;
    LOOP: setp.ge.u32 %p1, %r1, %n; @%p1 bra END;
    {store_at("%r1")} add.u32 %r1, %r1, %r2; bra LOOP; END:
"""
REDUCTION = f"""
    mov.u32 %r1, 32;
    LOOP: setp.ge.u32 %p1, %thread, %r1; @%p1 bra SKIP;
    add.u32 %r2, %thread, %r1; {tile_address("%r2")} ld.shared.u32 %r3, [%rd18];
    add.u32 %r3, %r3, %r2; {tile_address("%thread")} st.shared.u32 [%rd18], %r3;
    SKIP: {{barrier}} shr.u32 %r1, %r1, 1; setp.ne.u32 %p2, %r1, 0; @%p2 bra LOOP;
"""


def test_a_grid_stride_loop_is_proved_and_a_block_stride_loop_races():
    assert status(RACES, STRIDED.format(blocks="%nctaid.x")) == "proved"
    assert status(RACES, STRIDED.format(blocks=1)) == "violated"


def test_a_halving_loop_is_unrolled():
    assert status(RACES, REDUCTION.format(barrier="bar.sync 0;"), TILE) == "proved"
    assert status(BOUNDS, REDUCTION.format(barrier="bar.sync 0;"), TILE) == "proved"
    assert status(RACES, REDUCTION.format(barrier=""), TILE) == "violated"


def test_a_pointer_that_runs_up_to_an_end_does_not_pass_it():
    body = """
        setp.eq.u64 %p1, %length, 0; @%p1 ret;
        mov.u64 %rd1, %data; mad.lo.u64 %rd2, %length, 4, %data;
        LOOP: ld.global.u32 %r1, [%rd1+{ahead}]; add.u64 %rd1, %rd1, 4; setp.ne.u64 %p1, %rd1, %rd2; @%p1 bra LOOP;
    """
    assert status(BOUNDS, body.format(ahead=0)) == "proved"
    assert status(BOUNDS, body.format(ahead=4)) == "violated"


def test_a_counter_after_its_loop_has_failed_the_test():
    count_up = "mov.u32 %r1, 0; LOOP: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %n; @%p1 bra LOOP;"
    body = count_up + load_data("%r2", "%r1")
    assert status(BOUNDS, body, assume=["n > 0", "data.len() > n"]) == "proved"
    assert status(BOUNDS, body, assume=["n > 0", "data.len() >= n"]) == "violated"


def test_barriers_in_an_inner_loop_order_the_iterations_of_the_outer():
    body = f"""
        mov.u32 %r1, 0; xor.b32 %r4, %thread, 1;
        OUTER: {tile_address("%thread")} add.u32 %r5, %r1, 1; st.shared.u32 [%rd18], %r5; mov.u32 %r2, 0;
        INNER: bar.sync 0; add.u32 %r2, %r2, 1; setp.le.u32 %p1, %r2, %r1; @%p1 bra INNER;
        {tile_address("%r4")} ld.shared.u32 %r3, [%rd18]; {{barrier}}
        add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, %n; @%p2 bra OUTER;
    """
    assert status(BARRIERS, body.format(barrier=""), TILE) == "proved"
    assert status(RACES, body.format(barrier="bar.sync 0;"), TILE) == "proved"
    assert status(RACES, body.format(barrier=""), TILE) == "violated"


def test_an_index_that_moves_by_whole_rows_keeps_its_column():
    body = f"""
        cvt.u64.u32 %rd1, %thread; mov.u32 %r1, 0;
        LOOP: mad.lo.u64 %rd2, %rd1, 4, %out; st.global.u32 [%rd2], %thread;
        {load_data("%r2", "%r1")} cvt.s32.s8 %r2, %r2; mad.wide.s32 %rd1, %r2, {{row}}, %rd1;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %n; @%p1 bra LOOP;
    """
    assert status(RACES, body.format(row=64), blocks=1) == "proved"
    assert status(RACES, body.format(row=32), blocks=1) == "violated"


def test_a_dependence_on_the_thread_is_found_through_a_long_chain_of_registers():
    registers = range(1, 7)
    start = "".join(f"mov.u32 %r{number}, 0;" for number in registers)
    shift = "".join(f"mov.u32 %r{number}, %r{number + 1};" for number in registers)
    body = f"""
        {start} mov.u32 %r7, {{source}}; mov.u32 %r9, 0;
        LOOP: {shift} add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, %n; @%p1 bra LOOP;
        setp.eq.u32 %p2, %r1, 1; @%p2 ret; bar.sync 0;
    """
    assert status(BARRIERS, body.format(source="%block")) == "proved"
    assert status(BARRIERS, body.format(source="%thread")) != "proved"


def test_local_memory_that_a_loop_changes_is_forgotten():
    body = f"""
        .local .align 4 .b8 depot[8]; st.local.u32 [depot], %index; mov.u32 %r1, 0;
        LOOP: ld.local.u32 %r2, [depot]; {store_at("%r2")} st.local.u32 [depot+{{offset}}], 0;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, %n; @%p1 bra LOOP;
    """
    assert status(RACES, body.format(offset=4)) == "proved"
    assert status(RACES, body.format(offset=0)) == "violated"


@pytest.mark.parametrize("step_count", [1, 2])
def test_a_recurrence_that_holds_only_for_small_values_is_not_believed(step_count):
    """The index moves by whole blocks, until it saturates and all threads have the same."""
    body = f"""
        add.u32 %r1, %thread, 0x7fffff00; mov.u32 %r9, 0;
        LOOP: sub.u32 %r2, %r1, 0x7fffff00; {store_at("%r2")}
        rem.u32 %r3, %r9, {step_count}; mad.lo.u32 %r3, %r3, 64, 64;
        add.u32 %r1, %r1, %r3; min.u32 %r1, %r1, 0x7fffffff;
        add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, %n; @%p1 bra LOOP;
    """
    verdict = verifier(kernel(body), blocks=1).decide(RACES, SECONDS, seeks_counterexample=False)
    assert verdict.reason == Inconclusive(RACES)


def test_a_predicate_is_carried_from_one_iteration_to_the_next():
    body = """
        setp.eq.u32 %p2, {source}, 0; mov.u32 %r9, 0;
        LOOP: @%p2 bar.sync 0; not.pred %p2, %p2; add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, %n; @%p1 bra LOOP;
    """
    assert status(BARRIERS, body.format(source="%block")) == "proved"
    assert status(BARRIERS, body.format(source="%thread")) == "violated"


def test_a_fault_that_a_summary_blurs_is_found_in_the_first_iterations():
    body = """
        mov.u32 %r1, 1000; mov.u64 %rd1, 0;
        LOOP: mad.lo.u32 %r1, %r1, 3, 1; setp.eq.u32 %p2, %r1, %n; @%p2 st.global.u32 [%out], %index;
        add.u64 %rd1, %rd1, 1; setp.lt.u64 %p1, %rd1, %length; @%p1 bra LOOP;
    """
    verdict = decide(RACES, body, blocks=1, assume=["n > 3001 && n < 10000"])
    assert verdict.counterexample.scalars["n"] == 9004


def test_a_loop_with_two_entries_is_unknown():
    body = "setp.eq.u32 %p1, %n, 0; @%p1 bra SECOND; FIRST: add.u32 %r1, %r1, 1; SECOND: @%p2 bra FIRST;"
    assert decide(RACES, body).reason == IrreducibleLoop("kernel")


def test_two_buffers_may_swap_roles_in_each_iteration():
    body = """
        mov.u64 %rd1, ping; mov.u64 %rd2, pong; xor.b32 %r2, %thread, 1; mov.u32 %r9, 0;
        LOOP: mad.wide.u32 %rd3, %r2, 4, %rd1; ld.shared.u32 %r1, [%rd3]; add.u32 %r1, %r1, 1;
        mad.wide.u32 %rd4, %thread, 4, %rd2; st.shared.u32 [%rd4], %r1; {barrier}
        mov.u64 %rd5, %rd1; mov.u64 %rd1, %rd2; mov.u64 %rd2, %rd5;
        add.u32 %r9, %r9, 1; setp.lt.u32 %p1, %r9, %n; @%p1 bra LOOP;
    """
    tiles = TILE.replace("tile", "ping") + TILE.replace("tile", "pong")
    assert status(RACES, body.format(barrier="bar.sync 0;"), tiles) == "proved"
    assert status(RACES, body.format(barrier=""), tiles) == "violated"


def test_an_inclusive_range_stops_at_its_end():
    """This is how Rust's `0..=n` is compiled."""
    body = f"""
        mov.u32 %r1, 0; mov.pred %p1, 0;
        LOOP: setp.gt.u32 %p2, %r1, %n; or.pred %p3, %p1, %p2; @%p3 bra END;
        mad.lo.u32 %r3, %r1, 64, %thread; {store_at("%r3")} {load_data("%r4", "%r1")}
        setp.ge.u32 %p1, %r1, %n; setp.lt.u32 %p4, %r1, %n; selp.b32 %r2, 1, 0, %p4; add.u32 %r1, %r1, %r2;
        bra LOOP; END:
    """
    assert decide(RACES, body, blocks=1, assume=["n == 1000"]).assumptions == (ModelAssumption.DISJOINT_BUFFERS,)
    assert status(BOUNDS, body, blocks=1, assume=["n == 100", "data.len() == 101"]) == "proved"
    assert status(BOUNDS, body, blocks=1, assume=["n == 100", "data.len() == 100"]) == "violated"
