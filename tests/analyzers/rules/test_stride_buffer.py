import pytest

from tests.analyzers.rules.matrices import fill, launch_for_matrix, matrix
from tests.markup import PRELUDE, analyse, kernel, launch, text_at, verdicts


def test_a_width_that_does_not_divide_the_buffer_is_underlined():
    analysis = analyse(PRELUDE + matrix("col < w") + launch_for_matrix((4, 2), 60, 32, length="1900"))
    (diagnostic,) = analysis.diagnostics
    assert (diagnostic.severity, diagnostic.code) == ("warning", "stride-buffer")
    assert diagnostic.message == "`out` has 1900 elements, which is not a whole number of rows of 60"
    assert text_at(analysis, diagnostic.span) == "60"


def test_a_width_that_is_larger_than_the_buffer():
    assert verdicts(matrix("col < w") + launch_for_matrix((4, 2), 60, 32, length="32")) == ["error stride-buffer"]


@pytest.mark.parametrize(("width", "expected"), [(64, []), (60, ["warning stride-buffer"])])
def test_the_row_width_that_the_host_binds(width, expected):
    text = kernel(fill("&out", "thread::index_2d_runtime"), "mut out: DisjointSlice<f32, Runtime2DIndex>")
    host = launch((4, 3, 1), (16, 16, 1), f"RowWidth::new(&mut out, {width})", length="64 * 40")
    assert verdicts(text + host) == expected


def test_rows_with_a_pitch_of_their_own_need_no_whole_last_row():
    assert verdicts(matrix("col < h") + launch_for_matrix((4, 2), 64, 60, length="31 * 64 + 60")) == []


def test_a_length_that_is_unknown():
    assert verdicts(matrix("col < w") + launch_for_matrix((4, 2), 60, 32, length="size()")) == []
