import pytest

from oxide_analyzers.model.dialect import Generation
from tests.markup import PRELUDE, finding, fixed, has_fix, kernel, launch, macro_launch, verdicts

GRID_SYNC = kernel("grid::sync();")
NOT_COOPERATIVE = "error launch-cooperative: `k` calls `grid::sync`, but this launch is not cooperative; "


@pytest.mark.parametrize("fields", ["", "cooperative: false,"])
def test_a_launch_macro_that_is_not_cooperative(fields):
    assert finding(GRID_SYNC + macro_launch(fields=fields)) == NOT_COOPERATIVE + "pass `cooperative: true`"


@pytest.mark.parametrize("fields", ["cooperative: true,", "cooperative: is_supported(),"])
def test_a_launch_macro_that_is_cooperative_or_may_be(fields):
    assert verdicts(GRID_SYNC + macro_launch(fields=fields)) == []


def test_a_launch_method_needs_the_attribute():
    assert finding(GRID_SYNC + launch(4, 32)) == NOT_COOPERATIVE + "give the kernel `#[cooperative_launch]`"
    assert verdicts(kernel("grid::sync();", attributes="#[cooperative_launch]") + launch(4, 32)) == []


def test_a_barrier_that_this_launch_does_not_reach():
    assert verdicts(kernel("if n > 5000 { grid::sync(); }") + launch(4, 32)) == []


def test_the_fix_adds_the_attribute_where_there_is_one():
    assert "#[cuda_device::cooperative_launch]" in fixed(PRELUDE + GRID_SYNC + launch(4, 32))
    assert not has_fix(GRID_SYNC + launch(4, 32), Generation.V0_2)
