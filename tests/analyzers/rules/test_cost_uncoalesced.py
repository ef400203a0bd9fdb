from oxide_analyzers.rules.compiled import SwapAxes
from tests.analyzers.rules.counted_kernels import at, only, shown

LOAD, STORE = "ld.global.u32 %r1, [%rd1];", "st.global.u32 [%rd1], %r1;"
SQUARE = (32, 32, 1)
ROW = 4096


def test_rows_on_x_and_columns_on_y():
    hint = only(at(ROW, 4) + LOAD + STORE, block=SQUARE)
    assert hint.message == "32 sectors per request, where 4 would do: " + (
        "neighbouring threads are 1024 elements apart in `out`"
    )
    assert hint.advice.startswith("Swap the axes") and hint.rewrite == SwapAxes()


def test_swapping_would_only_move_the_fault_of_a_transpose():
    hint = only(f"{at(4, 2**20)} {LOAD}\n{at(ROW, 4, start=2**30)} {STORE}", block=SQUARE)
    assert "tile in shared memory" in hint.advice and hint.rewrite is None


def test_one_field_of_each_struct():
    hint = only(at(48) + LOAD + STORE, element_size=48)
    assert "48 bytes apart" in hint.message and hint.advice == "Use a structure of arrays"


def test_all_fields_of_a_small_struct():
    fields = "".join(f"st.global.u32 [%rd1+{offset}], %thread;\n" for offset in (0, 4, 8, 12))
    worst, *_ = shown(at(16) + fields, element_size=16)
    assert worst.hint.advice.startswith("Align")


def test_few_threads_that_walk_along_rows_gain_more_than_coalescing():
    loop = f"mov.u32 %r2, 0; NEXT: {LOAD} add.u32 %r3, %r3, %r1; add.u64 %rd1, %rd1, 4; add.u32 %r2, %r2, 1;"
    loop += "setp.lt.u32 %p1, %r2, 1024; @%p1 bra NEXT;"
    (ranked,) = shown(f"{at(ROW)} {loop} st.global.u32 [%cell], %r3;".replace(";", ";\n"), blocks=4)
    assert ranked.hint.cure.shares_rows and ranked.share > 0.8


def test_a_few_elements_for_each_thread():
    assert "Interleave" in only(at(32) + LOAD + STORE).advice


def test_a_row_for_each_thread():
    assert "a warp for each row" in only(at(ROW) + LOAD + STORE).advice


def test_neighbours_a_broadcast_and_a_shifted_start_are_fine():
    for address in (at(4), at(0), at(4, start=4)):
        assert shown(address + LOAD + at(4, start=2**30) + STORE) == []


def test_addresses_that_made_up_data_decide():
    gather = "ld.global.u32 %r2, [%cell]; add.u32 %r2, %r2, %index; mad.wide.u32 %rd1, %r2, 4096, %out;"
    assert shown(gather + LOAD + "st.global.u32 [%cell], %r1;") == []
