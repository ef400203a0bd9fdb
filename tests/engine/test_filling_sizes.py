import pytest

from oxide_lsp.estimating import filling_sizes
from oxide_lsp.launch.default_sizes import SizeConstraints
from tests.markup import PRELUDE, analyse, kernel


@pytest.mark.parametrize(("row", "blocks"), [("i", 16), ("i / 32", 512), ("bid * 8 + tid / 32", 512), ("bid", 4096)])
def test_the_grid_reaches_every_row_of_a_matrix(row, blocks):
    body = f"for col in 0..n {{ *out.get_unchecked_mut(({row}) * n + col) = 0.0; }}"
    (trace,) = analyse(PRELUDE + kernel(body)).traces.values()
    given = SizeConstraints(None, (256, 1, 1), {}, 2**36, 2**36)
    largest = filling_sizes.proposals(trace, [], given)[0]
    assert (largest.side, largest.grid) == (4096, (blocks, 1, 1))
