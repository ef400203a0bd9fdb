from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.launch.expectations import LengthMismatch, ValueMismatch, mismatches
from oxide_lsp.workspace.runs import SavedRun
from tests.launch.launches import with_one_buffer


@pytest.mark.parametrize(
    ("element", "expected", "wrong"),
    [
        ("f32", [100, 210, 300], []),
        ("f32", [100, 250, 400], [ValueMismatch("out", 3, 2, 1, 200, 250)]),
        ("u32", [100, 200, 301], [ValueMismatch("out", 3, 1, 2, 300, 301)]),
        ("u32", [100], [LengthMismatch("out", 3, 1)]),
    ],
)
def test_floats_have_a_tolerance_and_integers_none(element, expected, wrong):
    launch = with_one_buffer(element=element, out="zeros:3")
    saved = SavedRun("run", Path(), "k.rs", "kernel", expect={"out": expected}, rtol=0.1)
    assert mismatches(saved, launch, {"out": np.array([100, 200, 300], launch.values["out"].dtype)}) == wrong


def test_a_buffer_that_was_not_written_is_expected_to_keep_its_input():
    saved = SavedRun("run", Path(), "k.rs", "kernel", expect={"out": "range:3"})
    assert mismatches(saved, with_one_buffer(out="[0, 1, 2]"), outputs={}) == []
