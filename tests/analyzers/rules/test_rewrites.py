"""The edits that are proposed for a hint. tests/server/test_estimates.py has their trials."""

from types import SimpleNamespace

import pytest

from oxide_analyzers.rules import axis_swap, row_padding, thread_strides
from tests.markup import PRELUDE, ROOT, analyse, kernel, launch, with_fix

IDS = "let (x, y) = (tid, thread::threadIdx_y() as usize);"


def analysed(body, host="", attributes="", items=""):
    text = PRELUDE + kernel(IDS + body, attributes=attributes, items=f"const W: usize = 32; {items}") + host
    analysis = analyse(text)
    (only_kernel,) = analysis.kernels
    return text, analysis, only_kernel, analysis.traces[only_kernel.key]


def applied(text, fix):
    return fix and with_fix({ROOT: text}, SimpleNamespace(fix=fix))[ROOT]


def padded(array_type, uses):
    text, analysis, k, trace = analysed(f"static mut T: SharedArray<{array_type}> = SharedArray::UNINIT; {uses}")
    return applied(text, row_padding.padded_rows(analysis.program, k, trace, "T", 32))


@pytest.mark.parametrize(
    ("array_type", "uses", "new_type", "new_uses"),
    [
        ("f32, { W * W }", "T[x * W + y] = 0.0;", "f32, { W * (W + 1) }", "T[x * (W + 1) + y] = 0.0;"),
        ("f32, 1024", "T[(y + 32 * x) as usize] = 0.0;", "f32, { 32 * 33 }", "T[(y + 33 * x) as usize] = 0.0;"),
        ("f32, W", "T[x * W] = T[y];", "f32, { W / 32 * 33 }", "T[x * (W + 1)] = T[y + y / 32];"),
        ("[f32; W], 32", "T[x][y] = 0.0;", "[f32; W + 1], 32", "T[x][y] = 0.0;"),
    ],
)
def test_padding(array_type, uses, new_type, new_uses):
    assert f"SharedArray<{new_type}> = SharedArray::UNINIT; {new_uses}" in padded(array_type, uses)


@pytest.mark.parametrize(
    "other_use", ["helper(&mut T);", "let p = &raw mut T[y];", "T[x + y] = 0.0;", "dbg!(T[y]);", "T.as_mut_ptr();"]
)
def test_an_array_with_a_use_that_cannot_follow_is_not_padded(other_use):
    assert padded("f32, 1024", f"T[x * W + y] = 0.0; {other_use}") is None


def test_a_row_that_is_taken_whole_is_not_padded():
    assert padded("[f32; 32], 32", "T[x][y] = 0.0; let row = T[y];") is None


def swapped(grid, block, body="", are_all_launches=True, items=""):
    text, analysis, k, trace = analysed(
        f"*out.get_unchecked_mut(i * n + y) = 0.0; {body}", launch(grid, block), "", items
    )
    return applied(text, axis_swap.swapped_axes(k, trace, analysis.launches[k.key], are_all_launches))


def test_all_ids_are_swapped_in_a_square_launch():
    text = swapped((4, 4, 1), (16, 16, 1))
    assert "tid = thread::threadIdx_y()" in text and "(tid, thread::threadIdx_x()" in text
    assert "bid = thread::blockIdx_y()" in text and "blockDim_y" in text


def test_only_the_threads_of_a_block_are_swapped_in_an_oblong_grid():
    text = swapped((4, 8, 1), (16, 16, 1))
    assert "tid = thread::threadIdx_y()" in text and "bid = thread::blockIdx_x()" in text


def test_nothing_is_swapped_if_that_could_change_the_result():
    square = ((4, 4, 1), (16, 16, 1))
    helper = "#[device] fn own() -> u32 { thread::threadIdx_x() }"
    assert swapped((4, 4, 1), (32, 8, 1)) is None
    assert swapped(*square, are_all_launches=False) is None
    assert swapped(*square, body="warp::shuffle_down_f32(1.0, 1);") is None
    assert swapped(*square, body="own();", items=helper) is None


@pytest.mark.parametrize(
    ("index", "names"), [("i * n + y", ["n"]), ("2 * x * n", ["2 * n"]), ("y * n + x", []), ("x * x * n", [])]
)
def test_a_stride_is_named_as_in_the_source(index, names):
    _, analysis, _, trace = analysed(f"let value = a[{index}];")
    assert list(thread_strides.named_strides(analysis.program, trace).values()) == names
