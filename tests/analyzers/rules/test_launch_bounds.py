import pytest

from tests.markup import finding, kernel, launch, verdicts

BOUNDED = kernel("", attributes="#[launch_bounds(LIMIT, 2)]", items="const LIMIT: u32 = 4 * 32;")


@pytest.mark.parametrize("block", [256, (16, 16, 1), (256, "rows()", 1)])
def test_more_threads_than_the_bound(block):
    assert finding(BOUNDED + launch(1, block)) == (
        "error launch-bounds: this launch has 256 threads in a block, but `k` allows at most 128"
    )


@pytest.mark.parametrize("block", [128, 64, (16, 8, 1), "threads()"])
def test_blocks_within_the_bound_and_unknown_ones(block):
    assert verdicts(BOUNDED + launch(1, block)) == []


def test_a_bound_that_is_not_known():
    assert verdicts(kernel("", attributes="#[launch_bounds(elsewhere::LIMIT)]") + launch(1, 1024)) == []
