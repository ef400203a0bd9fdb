import pytest

from tests.analyzers.rules.matrices import fill
from tests.markup import PRELUDE, check, finding, fixed, has_fix, kernel, launch, verdicts

TWO_WIDTHS = "n: usize, m: usize, mut out: DisjointSlice<f32>"


def test_two_strides_on_one_slice():
    check("""
        #[kernel]
        fn k(mut out: DisjointSlice<f32>) {
            if let Some(at) = thread::index_2d(4) { *out.get_mut(at).unwrap() = 1.0; }
            if let Some(at) = thread::index_2d(8) { *out.get_mut(at).unwrap() = 2.0; }
            //                                 ^ error stride-mismatch: stride 8 here and 4 before
        }
    """)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("n", "n + 1", ["error stride-mismatch"]),
        ("n", "2 * n", ["error stride-mismatch"]),
        ("n", "m", ["warning stride-mismatch"]),
        ("n * 2", "2 * n", []),
        ("n + n", "n << 1", []),
        ("n as u32 as usize", "n", []),
    ],
)
def test_strides_are_compared_by_value(first, second, expected):
    assert verdicts(kernel(fill(first) + fill(second), TWO_WIDTHS)) == expected


def test_launches_decide_between_two_parameters():
    text = kernel(fill("n") + fill("m"), TWO_WIDTHS)
    grid = (4, 4, 1)
    block = (16, 16, 1)
    assert verdicts(text + launch(grid, block, "64, 64, &mut out")) == []
    assert verdicts(text + launch(grid, block, "w, w, &mut out", before="let w = read_width();")) == []
    assert verdicts(text + launch(grid, block, "64, 32, &mut out")) == ["error stride-mismatch"]


def test_strides_of_different_slices_or_exclusive_branches_are_quiet():
    two_slices = "mut out: DisjointSlice<f32>, mut other: DisjointSlice<f32>"
    assert verdicts(kernel(fill("4") + fill("8").replace("out.", "other."), two_slices)) == []
    assert verdicts(kernel(f"if n > 100 {{ {fill('4')} }} else {{ {fill('8')} }}")) == []
    assert verdicts(kernel(f"if tid < 4 {{ {fill('4')} }} else {{ {fill('8')} }}")) == ["error stride-mismatch"]


def test_a_long_stride_is_cut_short_in_the_message():
    assert "+ 0...` here" in finding(kernel(fill("n") + fill("m" + " + 0" * 20), TWO_WIDTHS))


@pytest.mark.parametrize("first", ["8", "n"])
def test_the_fix_copies_a_literal_or_a_parameter(first):
    text = fixed(PRELUDE + kernel(fill(first) + fill("m"), TWO_WIDTHS))
    assert text.count(f"index_2d({first})") == 2


@pytest.mark.parametrize("body", [fill("n + 1") + fill("m"), fill("n") + "let n = 2 * n;" + fill("n")])
def test_there_is_no_fix_where_the_text_may_mean_something_else(body):
    assert not has_fix(kernel(body, TWO_WIDTHS))
