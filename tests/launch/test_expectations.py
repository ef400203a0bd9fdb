from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.launch.expectations import LengthMismatch, compare, mismatches
from oxide_lsp.render import run_mismatches
from oxide_lsp.workspace.runs import SavedRun
from tests.launch.launches import with_one_buffer

EXPECTED = np.random.default_rng(0).uniform(1, 2, (50, 128)).astype(np.float32)
NOISE = np.random.default_rng(1).uniform(3, 4, EXPECTED.shape).astype(np.float32)
ROWS, COLUMNS = np.indices(EXPECTED.shape)
FLAT = np.arange(EXPECTED.size)


def of_saved_run(element, expected):
    launch = with_one_buffer(element=element, out="zeros:3")
    saved = SavedRun("run", Path(), "k.rs", "kernel", expect={"out": expected}, rtol=0.1)
    return mismatches(saved, launch, {"out": np.array([100, 200, 300], launch.values["out"].dtype)}, {})


def patterns(actual, expected=EXPECTED, **more):
    return "; ".join(run_mismatches.pattern_clauses(compare("out", actual, expected, 1e-5, 0, **more)))


@pytest.mark.parametrize(
    ("element", "expected", "first_wrong"),
    [("f32", [100, 210, 300], []), ("f32", [100, 250, 400], [1]), ("u32", [100, 200, 301], [2])],
)
def test_floats_have_a_tolerance_and_integers_none(element, expected, first_wrong):
    assert [mismatch.first.index for mismatch in of_saved_run(element, expected)] == first_wrong


def test_another_length_is_not_compared():
    assert of_saved_run("u32", [100]) == [LengthMismatch("out", 3, 1)]


def test_a_buffer_that_was_not_written_is_expected_to_keep_its_input():
    saved = SavedRun("run", Path(), "k.rs", "kernel", expect={"out": "range:3"})
    assert mismatches(saved, with_one_buffer(out="[0, 1, 2]"), outputs={}, unwritten={}) == []


def test_the_largest_errors_leave_out_nans_and_a_division_by_zero():
    actual = np.array([[1, 200, 3], [np.nan, 0.5, 7]])
    mismatch = compare("out", actual, np.array([[1, 100, 0], [4, 0.125, 7]]), 0, 0)
    assert run_mismatches.clauses(mismatch) == [
        "`out[1]` is 200.0, not 100.0",
        "4 of 6 differ",
        "they are all in elements 1 to 4",
        "the largest absolute error is 100, at row 0, column 1 (200.0, not 100.0)",
        "the largest relative error is 3, at row 1, column 1 (0.5, not 0.125)",
        "that leaves out 1 with a NaN or an infinity",
    ]


def test_large_integers_keep_their_small_difference():
    mismatch = compare("out", np.uint64([2**63 + 1]), np.uint64([2**63 + 4]), 0, 0)
    assert mismatch.largest_absolute.error == 3


@pytest.mark.parametrize(
    ("is_wrong", "place"),
    [
        (ROWS >= 48, "in the last 2 rows (from 48)"),
        (ROWS == 49, "in the last row"),
        (COLUMNS < 3, "in the first 3 columns"),
        (COLUMNS % 32 == 31, "in every 32nd column, from 31"),
        (COLUMNS % 32 >= 16, "in columns 16 to 31 of every 32"),
        (np.isin(COLUMNS % 16, (0, 15)), "in the last 1 and the first 1 of every 16 columns"),
        ((ROWS % 16 == 0) & (COLUMNS >= 64), "in every 16th row, from 0, and in the last 64 columns (from 64)"),
        (np.isin(ROWS, (3, 40)), "in rows 3, 40"),
        ((ROWS >= 48) | (COLUMNS >= 112), "outside rows 0 to 47 and columns 0 to 111"),
        (np.isin(ROWS, (0, 49)) | np.isin(COLUMNS, (0, 127)), "outside rows 1 to 48 and columns 1 to 126"),
        (ROWS == COLUMNS, "on the diagonal"),
        (ROWS > COLUMNS, "below the diagonal"),
        (FLAT >= 6144, "in the last 256 elements (from 6144)"),
        (FLAT % 100 == 7, "in every 100th element, from 7"),
    ],
)
def test_where_the_wrong_elements_are(is_wrong, place):
    actual = np.where(is_wrong, NOISE.reshape(is_wrong.shape), EXPECTED.reshape(is_wrong.shape))
    assert patterns(actual) == f"they are all {place}"


@pytest.mark.parametrize(
    ("actual", "relation"),
    [
        (EXPECTED.T.reshape(EXPECTED.shape), "it is the transpose of what is expected"),
        (EXPECTED.reshape(128, 50).T, "it is the transpose of what is expected"),
        (np.roll(EXPECTED, 1), "each value comes 1 element too late"),
        (np.roll(EXPECTED, -1, axis=0), "each value comes a row too early"),
        (EXPECTED / 8, "each of them is 0.125 times what is expected"),
        (EXPECTED - 1, "each of them is too small by 1"),
        (np.zeros_like(EXPECTED), "each of them is 0.0"),
    ],
)
def test_what_the_wrong_elements_hold(actual, relation):
    assert patterns(actual) == relation


def test_wrong_elements_that_no_thread_wrote():
    actual = np.where(FLAT < 6000, EXPECTED.ravel(), 0)
    assert patterns(actual, is_unwritten=FLAT >= 6000).endswith("; no thread wrote them")


def test_scattered_errors_have_no_pattern():
    random = np.random.default_rng(2)
    for _ in range(200):
        share = random.choice([0.001, 0.02, 0.3, 0.8, 0.97, 1])
        shape = [EXPECTED.shape, (EXPECTED.size,)][random.integers(2)]
        is_wrong = random.random(EXPECTED.shape) < share
        if np.count_nonzero(is_wrong) > 4:
            rounding = 1 + random.uniform(2e-5, 1e-4, EXPECTED.shape)
            assert not patterns(np.where(is_wrong, EXPECTED * rounding, EXPECTED).reshape(shape)), share
