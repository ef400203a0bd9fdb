import pytest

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
