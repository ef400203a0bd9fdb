import pytest

from tests.analyzers.rules.counted_kernels import shown
from tests.analyzers.rules.ptx_kernels import hints

CHECK = "@%p1 bra PANIC; // sum += rows[k];"
LOOP = """
    TOP: add.s32 %r1, %r1, 1; // for k in 0..n {{
    {check}
    @%p2 bra TOP; // for k in 0..n {{
    ret;
    PANIC: trap;
"""


@pytest.mark.parametrize("check", [CHECK, "@%p1 trap; // sum += rows[k];"])
def test_a_way_to_a_trap_in_a_loop(check):
    assert hints("cost-bounds-check", LOOP.format(check=check)) == ["sum += rows[k];"]


def test_a_check_before_the_loop_is_cheap():
    assert hints("cost-bounds-check", CHECK + LOOP.format(check="")) == []


@pytest.mark.parametrize("check", ["@%p1 bra PANIC; // assert!(k < 9); // not rows[k]", "@%p1 bra PANIC;"])
def test_a_trap_that_is_from_no_index_of_the_users(check):
    assert hints("cost-bounds-check", LOOP.format(check=check)) == []


def test_a_branch_that_leads_to_no_trap():
    assert hints("cost-bounds-check", LOOP.format(check="@%p1 bra TOP; // if rows[k] == 0 { continue }")) == []


def test_a_check_matters_where_it_keeps_few_warps_from_batching_their_loads():
    loop = """mov.u32 %r2, 0; mov.u32 %r3, 0; TOP: mad.lo.u32 %r4, %r2, 4096, %index; mad.wide.u32 %rd1, %r4, 4, %out;
        setp.ge.u32 %p1, %r4, 0x7000000; @%p1 trap;
        ld.global.u32 %r1, [%rd1]; add.u32 %r3, %r3, %r1; BARRIER
        add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 4096; @%p2 bra TOP; st.global.u32 [%cell], %r3;"""
    (hint,) = shown(loop.replace("BARRIER", ""), blocks=16)
    assert hint.rule == "cost-bounds-check" and hint.share > 0.5
    assert shown(loop.replace("BARRIER", "bar.sync 0;"), blocks=16) == []
    chase = loop.replace("BARRIER", "").replace("%r4, %r2, 4096", "%r4, %r3, 4096")
    assert shown(chase.replace("[%rd1];", "[%rd1];\n"), blocks=16) == []
