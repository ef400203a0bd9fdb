import pytest

from tests.analyzers.rules.matrices import launch_for_matrix, matrix
from tests.markup import finding, verdicts


def test_with_no_launch_it_is_a_warning():
    report = finding(matrix("true"))
    assert report.startswith("warning stride-row-overlap: nothing keeps the column below `w`")
    assert report.endswith("it is right only if the grid is exactly `w` threads wide")


def test_the_stride_may_be_written_first():
    assert verdicts(matrix("true", "col + w * row")) == ["warning stride-row-overlap"]


def test_a_launch_decides():
    assert verdicts(matrix("true") + launch_for_matrix((4, 2), 64, 32)) == []
    assert verdicts(matrix("true") + launch_for_matrix((4, 2), 60, 32)) == ["error stride-row-overlap"]


@pytest.mark.parametrize(
    "text",
    [
        matrix("col < w"),
        matrix("col < h"),
        matrix("(col < w) & (row < h)", "col * h + row"),
        matrix("col <= row", "row * (row + 1) / 2 + col"),
        matrix("col < w") + launch_for_matrix((4, 2), 60, 32),
    ],
    ids=["guarded", "a pitch", "by columns", "triangular", "guarded and launched"],
)
def test_columns_that_are_kept_in_their_rows(text):
    assert verdicts(text) == []
