"""The grid of a variant that no launch in the source gives."""

import numpy as np
import pytest

from oxide_lsp.tuning import tiles
from oxide_lsp.tuning.geometry import GeometryFinder
from oxide_lsp.tuning.problems import Problem
from tests.markup import PRELUDE, analyse, kernel
from tests.tuning.test_parts import buffer, number


@pytest.mark.parametrize(
    ("row", "guard", "blocks"), [("bid", "true", 1000), ("i / 32", "true", 250), ("i / 32", "row < rows", 100)]
)
def test_it_covers_the_rows_of_a_matrix_and_not_its_elements(row, guard, blocks):
    body = f"let row = {row}; if {guard} {{ *out.get_unchecked_mut(row * n + tid % 32) = 0.0; }}"
    source = kernel(body, "rows: usize, n: usize, mut out: DisjointSlice<f32>")
    (trace,) = analyse(PRELUDE + source).traces.values()
    parts = (number("rows"), number("n"), buffer("out"))
    problem = Problem(parts, {"rows": 400, "n": 32}, {"out": np.zeros(1000 * 32, np.float32)})
    finder = GeometryFinder(trace, tiles.of_trace(trace), [])
    assert finder.grid_for((128, 1, 1), problem, None) == (blocks, 1, 1)
